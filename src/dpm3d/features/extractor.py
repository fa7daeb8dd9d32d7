"""The interface of a feature extractor."""

from abc import ABC, abstractmethod

from dpm3d.arrays import Floats, Ints
from dpm3d.features.input_image import InputImage
from dpm3d.features.planar_image import PlanarImage
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import boxes


class Extractor(ABC):
    name: str
    cell: int
    """Pixels along the side of a root cell."""
    mirror_order: Ints
    """Channel c of a mirrored image is channel `mirror_order[c]` of the original."""

    @property
    def depth(self) -> int:
        """Channels: a multiple of the widest SIMD vector. The last marks cells outside the image."""
        return len(self.mirror_order)

    @abstractmethod
    def warped(self, image: InputImage, box: Floats, columns: int, rows: int, scratch: Scratch) -> Floats:
        """(rows, columns, depth): the cells of a box that is stretched to this grid."""

    def describe(self) -> dict[str, object]:
        """What a model file stores."""
        return {"name": self.name, "cell": self.cell, "depth": self.depth}


class LocalExtractor(Extractor):
    """Features whose cells see only their neighbours' pixels. They are computed anew at every scale."""

    @abstractmethod
    def grid(self, planar: PlanarImage, scratch: Scratch) -> Floats:
        """(rows - 2, columns - 2, depth) float32: every cell but the outermost ones."""

    def fine_and_coarse_grids(self, planar: PlanarImage, scratch: Scratch) -> tuple[Floats, Floats]:
        """The grids at half the cell size and at the full one."""
        return self.grid(planar.scaled(2), scratch), self.grid(planar, scratch)

    def warped(self, image: InputImage, box: Floats, columns: int, rows: int, scratch: Scratch) -> Floats:
        padded = boxes.from_centres(
            boxes.centres(box), boxes.sizes(box) * (columns + 2, rows + 2) / (columns, rows)
        )
        return self.grid(
            image.planar.resampled(padded, (columns + 2) * self.cell, (rows + 2) * self.cell), scratch
        )
