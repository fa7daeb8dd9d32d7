"""What a detector finds in one picture."""

from dataclasses import dataclass, field

import numpy as np

from dpm3d.arrays import Floats, Mask, Pixels
from dpm3d.objects import Objects, column


@dataclass(frozen=True, eq=False)
class Detections(Objects):
    """Detected objects with their parts. Index it like an array: `found[found.scores > 0.5]`."""

    parts: Floats = column(np.nan, float, (0, 4))
    """(N, P, 4) part boxes, NaN where a view does not show the part. In a 3D model, index p is one place
    on the object in every view."""
    parts_3d: Floats = column(np.nan, float, (0, 3))
    """(N, P, 3) part centres in the object frame, in units of the object's largest extent. 3D models only."""
    cuboids: Floats = column(np.nan, float, (0, 2))
    """(N, 8, 2) projected corners of the 3D box, in the order of `itertools.product((-1, 1), repeat=3)`
    over x, y and z. 3D models only."""
    image: Pixels | None = field(default=None, repr=False)
    """The picture that was searched, for drawing."""

    @property
    def parts_visible(self) -> Mask:
        """(N, P): whether the detection's view shows each part."""
        visible: Mask = np.isfinite(self.parts[..., 0])
        return visible
