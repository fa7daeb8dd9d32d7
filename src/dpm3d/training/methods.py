"""The nine methods, as rows of data."""

from dataclasses import dataclass
from typing import Literal

MethodName = Literal[
    "hinge", "pose-dpm", "vdpm", "hinge-vp", "mdpm", "voc", "voc-vp", "3d-constraints", "3d2pm"
]


@dataclass(frozen=True)
class Method:
    name: MethodName
    init: Literal["aspect", "viewpoint"]
    """What the positives are clustered by, to initialise the mixture components."""
    pairs: Literal["mirror", "added flips", "none"]
    """Whether the views at a and 360 − a share their filters, mirrored; or each view has its own, and its
    mirror image is added as a second view at 360 − a."""
    views_given: bool
    """Whether a positive must take a view that its label allows. Otherwise its view is latent."""
    gamma: float | None = None
    """The structured loss is gamma × (1 − IoU) + (1 − gamma) × viewpoint loss. None is the hinge loss."""
    parts: Literal["2d", "3d anchors", "3d deformations"] = "2d"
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
        Method("vdpm", "viewpoint", "added flips", views_given=False),
        Method("hinge-vp", "viewpoint", "mirror", views_given=True),
        Method("mdpm", "viewpoint", "none", views_given=True, staged=True),
        Method("voc", "aspect", "mirror", views_given=False, gamma=1.0),
        Method("voc-vp", "viewpoint", "mirror", views_given=True, gamma=0.5),
        Method("3d-constraints", "viewpoint", "mirror", views_given=True, gamma=0.5, parts="3d anchors"),
        Method("3d2pm", "viewpoint", "mirror", views_given=True, gamma=0.5, parts="3d deformations"),
    )
}
