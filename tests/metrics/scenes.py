"""Small truths and results, in which an object is known by its place in a row of boxes."""

from dpm3d.datasets import Dataset, Picture
from dpm3d.structures.objects import Objects


def scene(places, label="car", **columns):
    """One picture with a 50 px box at each place. Boxes at different whole places do not touch."""
    boxes = [[100 * place, 0, 100 * place + 50, 50] for place in places]
    return Dataset((Picture("a", None, Objects(boxes, label, **columns)),))


def found(places, label="car", **columns):
    """The same, with scores that fall in the order given."""
    return scene(places, label, scores=[-rank for rank in range(len(places))], **columns)
