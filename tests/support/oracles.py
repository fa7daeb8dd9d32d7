"""Each kernel in plain NumPy and double precision."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpm3d.model.compiled import MAX_DISPLACEMENT
from dpm3d.structures import boxes

DV, DU = np.mgrid[-MAX_DISPLACEMENT : MAX_DISPLACEMENT + 1, -MAX_DISPLACEMENT : MAX_DISPLACEMENT + 1]


def resampled(pixels, box, width, height):
    """Each output is the mean over its own extent, or over one pixel if that is more. Edges repeat."""

    def shares(start, stop, available, count):
        step = (stop - start) / count
        centres, half = start + (np.arange(count)[:, None] + 0.5) * step, max(abs(step), 1) / 2
        edges = np.r_[-np.inf, 1:available, np.inf]
        return np.diff(np.clip(edges, centres - half, centres + half)) / (2 * half)

    down = shares(box[1], box[3], pixels.shape[0], height)
    across = shares(box[0], box[2], pixels.shape[1], width)
    return np.einsum("yh,hwc,xw->yxc", down, pixels, across, optimize=True)


def hog(pixels, cell):
    """voc-release5's features, for a picture of at least three cells each way."""
    counts = _orientation_counts(pixels.astype(float), cell)
    unsigned = counts[..., :9] + counts[..., 9:]
    groups = 1 / np.sqrt(sliding_window_view((unsigned**2).sum(axis=2), (2, 2)).sum(axis=(2, 3)) + 1e-4)
    factors = np.stack([groups[1:, 1:], groups[:-1, 1:], groups[1:, :-1], groups[:-1, :-1]], axis=2)
    clipped = np.minimum(np.dstack([counts, unsigned])[1:-1, 1:-1, :, None] * factors[:, :, None], 0.2)
    texture = 0.2357 * clipped[:, :, :18].sum(axis=2)
    return np.dstack([clipped.sum(axis=3) / 2, texture, np.zeros(texture.shape[:2])])


def _orientation_counts(picture, cell):
    height, width, _ = picture.shape
    rows, columns = int(height / cell + 0.5), int(width / cell + 0.5)
    y, x = np.mgrid[1 : rows * cell - 1, 1 : columns * cell - 1].reshape(2, -1)
    at_y, at_x, each = np.minimum(y, height - 2), np.minimum(x, width - 2), np.arange(len(x))
    gx = picture[at_y, at_x + 1] - picture[at_y, at_x - 1]
    gy = picture[at_y + 1, at_x] - picture[at_y - 1, at_x]
    colour = (gx**2 + gy**2).argmax(axis=1)
    gx, gy, angles = gx[each, colour], gy[each, colour], np.radians(20 * np.arange(9))
    dots = gx[:, None] * np.cos(angles).round(4) + gy[:, None] * np.sin(angles).round(4)
    nearest = np.abs(dots).argmax(axis=1)
    direction = nearest + 9 * (dots[each, nearest] <= 0)
    (top, down), (left, right) = (np.divmod((at + 0.5) / cell + 0.5, 1) for at in (y, x))
    counts = np.zeros((rows + 2, columns + 2, 18))
    for dy, dx in np.ndindex(2, 2):
        share = (down if dy else 1 - down) * (right if dx else 1 - right)
        np.add.at(counts, (top.astype(int) + dy, left.astype(int) + dx, direction), share * np.hypot(gx, gy))
    return counts[1:-1, 1:-1]


def patch(grid, x, y, width, height):
    rows, columns, depth = grid.cells.shape
    down, across = np.mgrid[y - grid.y : y - grid.y + height, x - grid.x : x - grid.x + width]
    inside = (down >= 0) & (down < rows) & (across >= 0) & (across < columns)
    cells = np.tile(np.eye(depth)[-1], (height, width, 1))
    cells[inside] = grid.cells[down[inside], across[inside]]
    return cells


def responses(grid, weights, x, y, width, height):
    """(height, width): a filter's response with its corner on each cell from (x, y) on."""
    rows, columns, _ = weights.shape
    products = np.tensordot(weights, patch(grid, x, y, width + columns - 1, height + rows - 1), (2, 2))
    return sum(products[dy, dx, dy : dy + height, dx : dx + width] for dy, dx in np.ndindex(rows, columns))


def displacement_scores(grid, weights, anchor, costs, window):
    """(height, width, 9, 9): a part's response minus its cost, by position and displacement."""
    x, y, width, height = window
    corner = 2 * x + anchor[0] - MAX_DISPLACEMENT, 2 * y + anchor[1] - MAX_DISPLACEMENT
    around = responses(
        grid, weights, *corner, 2 * (width + MAX_DISPLACEMENT) - 1, 2 * (height + MAX_DISPLACEMENT) - 1
    )
    return sliding_window_view(around, DU.shape)[::2, ::2] - costs


def displacement_costs(coefficients):
    """(9, 9), from the costs of du, dv, du², dv² and, if given, du·dv."""
    return np.tensordot(coefficients, [DU, DV, DU**2, DV**2, DU * DV][: len(coefficients)], 1)


def root_scores(compiled, component, level, window):
    x, y, width, height = window
    own = compiled.components[component]
    return own["bias"][int(level.is_first_octave)] + sum(
        term["weight"]
        * responses(
            level.root_features,
            compiled.root_blocks[term["filter"]],
            x + term["x"],
            y + term["y"],
            width,
            height,
        )
        for term in compiled.terms[slice(*own["terms"])]
    )


def part_scores(compiled, part, level, window):
    """`displacement_scores` of one part of a component."""
    terms = compiled.terms[slice(*part["terms"])]
    weights = np.tensordot(terms["weight"], compiled.part_filters[terms["filter"]], 1)
    return displacement_scores(
        level.part_features, weights, (part["x"], part["y"]), displacement_costs(part["deformation"]), window
    )


def component_scores(compiled, component, level, window):
    parts = (
        part_scores(compiled, part, level, window).max(axis=(2, 3)) for part in compiled.parts_of(component)
    )
    return root_scores(compiled, component, level, window) + sum(parts)


def placement_score(compiled, hit, level):
    """A hit's score with its parts where it says they are."""
    window = hit["x"], hit["y"], 1, 1
    score = root_scores(compiled, hit["component"], level, window).item()
    for part in compiled.parts_of(hit["component"]):
        du, dv = hit["displacements"][part["part_id"]]
        score += part_scores(compiled, part, level, window)[
            0, 0, dv + MAX_DISPLACEMENT, du + MAX_DISPLACEMENT
        ]
    return score


def peaks(scores, min_score):
    """Component, row and column of each score that is a local maximum above `min_score`."""
    best = np.pad(scores.max(axis=0), 1, constant_values=-np.inf).astype(float)
    around = sliding_window_view(best, (3, 3)).max(axis=(2, 3))
    return np.argwhere((scores.astype(float) > min_score) & (scores >= around))


def survivors(found, scores, rule):
    beaten = (boxes.pairwise_iou(found, found) > rule.iou) | (boxes.pairwise_ioa(found, found) > rule.ioa)
    kept = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if boxes.sizes(found[index]).min() > 0 and not beaten[index, kept].any():
            kept.append(index)
    return kept
