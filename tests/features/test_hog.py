import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.errors import InputError
from dpm3d.features.hog import CELLS, Hog
from dpm3d.features.patches import mirrored
from dpm3d.features.planar_image import PlanarImage
from dpm3d.io.images import read_image
from support import oracles
from support.fences import FencedScratch
from support.samples import noise, seeds


def grids(pixels, cell):
    return Hog(cell).fine_and_coarse_grids(PlanarImage.of(pixels), FencedScratch())


@given(seeds, st.sampled_from([4, 8, 8, 12]), st.floats(3, 40), st.floats(3, 7))
def test_both_grids_match_the_definition(seed, cell, columns, rows):
    pixels = noise(seed, round(columns * cell), round(rows * cell))
    fine, coarse = grids(pixels, cell)
    np.testing.assert_allclose(fine, oracles.hog(pixels, cell // 2), atol=1e-5)
    np.testing.assert_allclose(coarse, oracles.hog(pixels, cell), atol=1e-5)


@pytest.mark.parametrize("cell", CELLS)
def test_a_grid_may_overhang_the_picture_by_half_a_cell(cell):
    pixels = noise(cell, cell * 7 // 2, cell * 5 // 2)
    cells = Hog(cell).grid(PlanarImage.of(pixels), FencedScratch())
    np.testing.assert_allclose(cells, oracles.hog(pixels, cell), atol=1e-5)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (2, 90), (90, 2), (19, 40)])
def test_a_picture_under_three_cells_has_none(width, height):
    assert grids(noise(0, width, height), 8)[1].size == 0


def test_a_blank_picture_is_all_zero():
    assert not grids(np.full((40, 40, 3), 200, np.uint8), 8)[1].any()


def test_the_mirror_rule_gives_the_mirrored_picture():
    # Columns two apart always differ: a vertical gradient lies between two directions, and breaks the tie.
    pixels = noise(0, 64, 48) // 2 * 2 + (np.arange(64, dtype=np.uint8) // 2 % 2)[:, None]
    np.testing.assert_allclose(
        mirrored(grids(pixels, 8)[1], Hog.mirror_order), grids(pixels[:, ::-1], 8)[1], atol=1e-5
    )


@pytest.mark.parametrize("cell", [0, 6, 36, -8])
def test_other_cell_sizes_are_refused(cell):
    with pytest.raises(InputError, match="multiple of 4"):
        Hog(cell)


@pytest.mark.parametrize("photo", ["000034", "000061", "000084"])
def test_real_photos_agree_with_voc_release5(shared_data, photo):
    reference = np.load(shared_data / f"voc-release5/features/{photo}.npz")
    ours = grids(read_image(shared_data / f"voc-release5/images/{photo}.png"), 8)
    for cells, name in zip(ours, ("hog_sbin4", "hog_sbin8"), strict=True):
        assert np.mean(np.abs(cells - reference[name]) < 1e-4) >= 0.999
