"""Train on features of your own: python examples/own_features.py DATA LABEL"""

import sys

import numpy as np

import dpm3d


class EdgesAndColour:
    """Six directions of edge, and two opponent colours."""

    name = "edges and colour"
    cell = 8
    channels = 8
    mirror = (0, 5, 4, 3, 2, 1, 6, 7)
    """A mirror turns the direction θ into 180° − θ, and leaves colours alone."""

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        rgb = picture.astype(np.float32) / 255
        down, across = np.gradient(rgb.mean(axis=2))
        angles = np.radians(np.arange(0, 180, 30, dtype=np.float32))
        edges = np.abs(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles))
        colours = rgb[..., :2] - rgb[..., 1:]
        edges, colours = self._cell_means(edges), self._cell_means(colours)
        return np.dstack([edges / (np.linalg.norm(edges, axis=2, keepdims=True) + 0.02), colours])

    def _cell_means(self, values: np.ndarray) -> np.ndarray:
        rows, columns = (side // self.cell for side in values.shape[:2])
        whole_cells = values[: rows * self.cell, : columns * self.cell]
        return whole_cells.reshape(rows, self.cell, columns, self.cell, -1).mean(axis=(1, 3))


if __name__ == "__main__":
    data, label = sys.argv[1:]
    detector = dpm3d.train(data, label=label, features=EdgesAndColour(), output=f"{label}.safetensors")
    print(detector.card["held_out"])
    # The file names its features and holds no code, so it opens only beside them.
    dpm3d.load(f"{label}.safetensors", features=EdgesAndColour())
