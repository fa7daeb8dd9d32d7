from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import safetensors.numpy

from dpm3d.io.images import read_image
from dpm3d.networks import dinov2, resnet
from dpm3d.networks.graph import Graph, quantise
from dpm3d.networks.session import open_session

PHOTO = read_image(Path(__file__).parents[2] / "examples" / "forest.jpg")


def shrunk(width, height):
    return cv2.resize(PHOTO, (width, height), interpolation=cv2.INTER_AREA)


def cosines(first, second):
    return (first * second).sum(axis=-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def test_the_largest_products_of_quantised_weights_are_exact_on_this_cpu():
    """Without VNNI, weights of ±127 fail this."""
    levels, _ = quantise(np.float32([[1] * 64, [-1] * 64] * 8))
    graph, inputs = Graph(), np.full((8, 64), 255, np.uint8)
    output = graph.op("Cast", graph.op("MatMulInteger", "x", levels.T), to=onnx.TensorProto.FLOAT)
    [sums] = open_session(graph.serialise({"x": np.uint8}, [output])).run(None, {"x": inputs})
    np.testing.assert_array_equal(sums, inputs.astype(int) @ levels.T.astype(int))


@pytest.mark.parametrize("network", [resnet.NETWORK, dinov2.NETWORKS["int8"]], ids=lambda each: each.name)
def test_no_two_products_of_a_network_can_overflow_16_bits(networks, network):
    constants = onnx.load_from_string(network.build()).graph.initializer
    weights = [
        onnx.numpy_helper.to_array(each) for each in constants if each.data_type == onnx.TensorProto.INT8
    ]
    assert sum(each.size for each in weights) > 20e6
    assert 2 * 255 * max(max(int(each.max()), -int(each.min())) for each in weights) < 2**15


def test_int8_tokens_are_near_the_float32_ones(networks):
    tokens = (dinov2.tokens_of(shrunk(112, 84), precision) for precision in ("int8", "float32"))
    assert cosines(*tokens).mean() > 0.95


def test_a_mirror_keeps_the_even_channels_and_negates_the_odd_ones(networks):
    pixels, calibration = shrunk(193, 129), safetensors.numpy.load_file(resnet.CALIBRATION)
    upright, flipped = resnet.stage_maps(pixels), resnet.stage_maps(pixels[:, ::-1])
    for stride, cells, others in zip(resnet.STRIDES, upright, flipped, strict=True):
        odd, others = calibration[f"{stride}.odd"], others[:, ::-1]
        assert cosines(cells[..., ~odd], others[..., ~odd]).mean() > 0.8
        assert cosines(cells[..., odd], others[..., odd]).mean() < -0.2


def test_tiles_give_nearly_the_map_of_the_whole_image(networks, monkeypatch):
    whole = resnet.stage_maps(pixels := shrunk(500, 60))
    monkeypatch.setattr(resnet, "_TILE", 256)
    for cells, tiled in zip(whole, resnet.stage_maps(pixels), strict=True):
        assert cosines(cells, tiled).min() > 0.95


def test_only_a_whole_picture_shows_the_network_its_edges(networks):
    plain = np.full((256, 256, 3), 200, np.uint8)
    for whole, excerpt in zip(
        resnet.stage_maps(plain), resnet.stage_maps(plain, is_excerpt=True), strict=True
    ):
        assert np.ptp(excerpt, axis=(0, 1)).max() < 1e-6 < 0.05 < np.ptp(whole, axis=(0, 1)).max()
