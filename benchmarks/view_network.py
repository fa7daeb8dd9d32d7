"""A small Faster R-CNN from torchvision whose classes are views, set up to learn quickly on a CPU."""

import math
import time
from collections import OrderedDict
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.ops import (
    FeaturePyramidNetwork,
    FrozenBatchNorm2d,
    MultiScaleRoIAlign,
    clip_boxes_to_image,
    nms,
)

from dpm3d import Dataset, Objects
from dpm3d.arrays import Pixels
from dpm3d.io.images import read_image
from dpm3d.metrics.kitti_levels import NEIGHBOURS
from dpm3d.structures import boxes, viewpoints

WEIGHTS = "timm/resnet18.a1_in1k"
_CHANNELS, _HIDDEN = 96, 512
_CROP = np.array([320, 192])
_BATCH = 2
_ZOOMS = (0.75, 1.33)
_AT_AN_OBJECT = 0.85
"""The fraction of crops that are taken around an object. The others lie anywhere."""
_LEAST_HEIGHT, _LEAST_SHOWN = 18, 0.5
_RATE, _BACKBONE_RATE, _WARM_UP_CROPS = 1e-3, 3e-4, 100
_GREY = 115


class Frame(NamedTuple):
    image: Image.Image
    objects: Objects


class Backbone(nn.Module):
    """ResNet-18 to stride 16, under a feature pyramid. Its first stage is frozen."""

    out_channels = _CHANNELS

    def __init__(self, bfloat16: bool) -> None:
        super().__init__()
        net = resnet18(norm_layer=FrozenBatchNorm2d)
        net.load_state_dict(load_file(hf_hub_download(WEIGHTS, "model.safetensors")))
        self.stem = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1).requires_grad_(False)
        self.stages = nn.ModuleList([net.layer2, net.layer3])
        self.pyramid = FeaturePyramidNetwork([128, 256], _CHANNELS)
        self.bfloat16 = bfloat16

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        with torch.autocast("cpu", enabled=self.bfloat16):
            fine = self.stages[0](self.stem(images.contiguous(memory_format=torch.channels_last)))
            levels = self.pyramid(OrderedDict(fine=fine, coarse=self.stages[1](fine)))
        return {name: level.float() for name, level in levels.items()}


class ViewPredictor(nn.Module):
    """All views share one box regressor, so that rare views get good boxes too."""

    def __init__(self, views: int) -> None:
        super().__init__()
        self.classes, self.box = nn.Linear(_HIDDEN, 1 + views), nn.Linear(_HIDDEN, 4)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.classes(features), self.box(features).repeat(1, self.classes.out_features)


class ViewNetwork:
    def __init__(self, label: str, views: int, bfloat16: bool) -> None:
        torch.manual_seed(0)
        self.label, self.views = label, views
        self.net = FasterRCNN(
            Backbone(bfloat16),
            rpn_anchor_generator=AnchorGenerator(((28, 42, 64), (96, 144, 216)), ((0.4, 0.8),) * 2),
            rpn_pre_nms_top_n_train=300,
            rpn_post_nms_top_n_train=100,
            rpn_pre_nms_top_n_test=500,
            rpn_post_nms_top_n_test=150,
            box_roi_pool=MultiScaleRoIAlign(["fine"], 7, 1),
            box_head=TwoMLPHead(_CHANNELS * 7 * 7, _HIDDEN),
            box_predictor=ViewPredictor(views),
            box_batch_size_per_image=48,
            box_positive_fraction=0.5,
        )
        self.net.transform.resize = lambda image, target: (image, target)  # KITTI's cars are small already

    def train(self, data: Dataset, seconds: float) -> int:
        """Learn for so long by the wall clock, decoding included. Returns the number of crops seen."""
        start, rng, crops = time.perf_counter(), np.random.default_rng(0), 0
        frames = [self._frame(read_image(picture.path), picture.objects) for picture in data]
        counts = np.array([len(frame.objects) + 0.5 for frame in frames])
        pretrained = set(self.net.backbone.stages.parameters())
        groups = [
            {"params": list(self.net.backbone.stages.parameters()), "peak": _BACKBONE_RATE},
            {"params": [each for each in self.net.parameters() if each not in pretrained], "peak": _RATE},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        self.net.train()
        while (done := (time.perf_counter() - start) / seconds) < 1:
            for group in optimiser.param_groups:
                group["lr"] = (
                    group["peak"] * min((crops + 1) / _WARM_UP_CROPS, 1) * math.cos(done * math.pi / 2) ** 2
                )
            chosen = rng.choice(len(frames), _BATCH, p=counts / counts.sum())
            images, targets = zip(*(self._crop(frames[index], rng) for index in chosen), strict=True)
            optimiser.zero_grad()
            sum(self.net(list(images), list(targets)).values()).backward()
            nn.utils.clip_grad_norm_(self.net.parameters(), 5.0)
            optimiser.step()
            crops += _BATCH
        self.net.eval()
        return crops

    @torch.inference_mode()
    def detect(self, pixels: Pixels) -> Objects:
        """A box scores the sum of its views' probabilities, and views suppress each other."""
        images, heads = self.net.transform([_tensor(pixels)])[0], self.net.roi_heads
        features = self.net.backbone(images.tensors)
        proposals = self.net.rpn(images, features)[0]
        logits, moves = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, proposals, images.image_sizes))
        )
        found = clip_boxes_to_image(heads.box_coder.decode(moves, proposals)[:, 0], pixels.shape[:2])
        probabilities = logits.softmax(dim=1)[:, 1:]
        kept = nms(found, probabilities.sum(dim=1), heads.nms_thresh)
        scores, azimuths = (
            probabilities[kept].sum(dim=1),
            probabilities[kept].argmax(dim=1) * 360 / self.views,
        )
        return Objects(found[kept].numpy(), self.label, scores.numpy(), azimuths.numpy())

    def _frame(self, pixels: Pixels, objects: Objects) -> Frame:
        """Torchvision knows no neutral regions, so they are painted over."""
        own = objects.labelled(self.label)
        learned = own & (boxes.sizes(objects.boxes)[:, 1] >= _LEAST_HEIGHT) & np.isfinite(objects.azimuths)
        neutral = own | objects.crowd | objects.labelled(NEIGHBOURS.get(self.label.casefold(), self.label))
        hidden = np.zeros(pixels.shape[:2], bool)
        for chosen, value in ((neutral, True), (learned, False)):
            for x1, y1, x2, y2 in objects.boxes[chosen].round().astype(int).clip(0):
                hidden[y1:y2, x1:x2] = value
        painted = pixels.copy()
        painted[hidden] = _GREY
        return Frame(Image.fromarray(painted), objects[learned])

    def _crop(self, frame: Frame, rng: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        """Most of a street frame is empty, so crops teach more in the same time."""
        zoom = math.exp(rng.uniform(*np.log(_ZOOMS)))
        span, size = _CROP / zoom, np.array(frame.image.size)
        centre = rng.uniform(0, size)
        if len(frame.objects) and rng.random() < _AT_AN_OBJECT:
            centre = rng.choice(boxes.centres(frame.objects.boxes)) + rng.uniform(-0.3, 0.3, 2) * span
        corner = np.clip(centre - span / 2, 0, size - span)
        pixels = np.asarray(
            frame.image.resize(tuple(_CROP), Image.Resampling.BILINEAR, (*corner, *corner + span - 1e-3))
        )
        whole = (frame.objects.boxes - np.tile(corner, 2)) * zoom
        shown = boxes.pairwise_ioa(whole, np.array([[0, 0, *_CROP]]))[:, 0] > _LEAST_SHOWN
        inside, azimuths = boxes.clip(whole[shown], *_CROP), frame.objects.azimuths[shown]
        if rng.random() < 0.5:
            pixels, azimuths = pixels[:, ::-1], viewpoints.mirror(azimuths)
            inside = boxes.mirror(inside, _CROP[0])
        classes = 1 + viewpoints.bin_of(azimuths, self.views)
        target = {"boxes": torch.tensor(inside, dtype=torch.float32), "labels": torch.tensor(classes)}
        return _tensor(pixels) * rng.uniform(0.7, 1.3), target


def _tensor(pixels: Pixels) -> Tensor:
    return torch.from_numpy(pixels.copy()).permute(2, 0, 1) / 255
