"""Every choice that shapes a trained model, with nothing left open."""

from dataclasses import dataclass

from dpm3d.model.model import Appearance
from dpm3d.training.methods import Method


@dataclass(frozen=True)
class TrainConfig:
    label: str
    method: Method
    views: int
    parts: int
    """In each view of a 2D model, or on the whole object in 3D."""
    mirror: bool = True
    symmetry: int = 1
    appearance: Appearance = "discrete"
    elevation: float = 0.0
    """What a 3D model projects at."""
    seed: int = 0
    copies: int = 1
    """Of each photographed object that is learned: itself, and slightly distorted ones."""
    height_spread: float = 0.0
    """The share by which a rendering may be made lower or taller."""
    rivals: int = 10
    """The most hypotheses that compete with each positive under a structured loss."""
    negative_bytes: int = 300_000_000
    """The room for hard negatives."""
