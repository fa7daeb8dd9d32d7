"""The nine methods, as rows of data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    name: str
    start: Literal["aspect", "viewpoint"]
    """What the first views are told apart by."""
    pairs: Literal["mirror", "same azimuth", "none"]
    """Whether a view lends its mirror image to a second view, and which azimuth that one reports."""
    views_given: bool
    """Whether a positive must take a view that its label allows. Otherwise its view is latent."""
    gamma: float | None = None
    """The share of overlap in the structured loss, the rest being the view's. None is the hinge loss."""
    parts: Literal["2d", "3d anchors", "3d springs"] = "2d"
    staged: bool = False
    """Whether opposite views are merged in stages (López §3.2)."""

    @property
    def is_3d(self) -> bool:
        return self.parts != "2d"


METHODS = {
    method.name: method
    for method in (
        Method("hinge", "aspect", "mirror", views_given=False),
        Method("pose-dpm", "viewpoint", "none", views_given=False),
        Method("vdpm", "viewpoint", "same azimuth", views_given=False),
        Method("hinge-vp", "viewpoint", "mirror", views_given=True),
        Method("mdpm", "viewpoint", "none", views_given=True, staged=True),
        Method("voc", "aspect", "mirror", views_given=False, gamma=1.0),
        Method("voc-vp", "viewpoint", "mirror", views_given=True, gamma=0.5),
        Method("3d-constraints", "viewpoint", "mirror", views_given=True, gamma=0.5, parts="3d anchors"),
        Method("3d2pm", "viewpoint", "mirror", views_given=True, gamma=0.5, parts="3d springs"),
    )
}
