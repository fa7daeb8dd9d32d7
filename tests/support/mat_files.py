"""A 2D model as voc-release5 would hold it."""

import numpy as np
import scipy.io


def release5_struct(model):
    """MATLAB counts from 1. Each view's root, and each of its parts, is a filter and its cost."""
    blocks, labels, filters, symbols, rules = [], {}, [], [{"type": "N", "filter": []}], [[]]

    def block(name, values):
        if name not in labels:
            blocks.append({"w": np.ravel(values, order="F").astype(float)})
            labels[name] = len(blocks)
        return {"blocklabel": labels[name]}

    def movable(name, cells, deformation, flip):
        filters.append({**block(f"{name} filter", cells), "size": cells.shape[:2], "flip": int(flip)})
        symbols.extend([{"type": "T", "filter": len(filters)}, {"type": "N", "filter": []}])
        moves = {
            "type": "D",
            "rhs": len(symbols) - 1,
            "def": {**block(f"{name} deformation", deformation), "flip": int(flip)},
        }
        rules.extend(
            [[], [{**moves, "offset": block("no offset", [0]), "loc": block("no prior", [0, 0, 0])}]]
        )
        return len(symbols)

    weights = model.weights
    for view in model.views:
        root, (bias, prior) = weights.roots[view.root], weights.biases[view.root]
        children = [movable(f"root {view.root}", root, [1000, 0, 1000, 0], view.mirrored)]
        for part in view.parts:
            u, v, uu, vv = weights.deformations[part.deformation]
            children.append(
                movable(part.filter, weights.filters[part.filter], [uu, -u, vv, -v], view.mirrored)
            )
        rules[0].append(
            {
                "type": "S",
                "rhs": children,
                "anchor": [(0, 0, 0), *((*part.anchor, 1) for part in view.parts)],
                "offset": block(f"offset {view.root}", [bias / 10]),
                "loc": block(f"prior {view.root}", [0, prior, 0]),
                "detwindow": root.shape[:2],
                "shiftwindow": (0, 0),
            }
        )
    settings = {"class": model.label, "type": "M", "sbin": 8, "thresh": -1.0, "features": {"bias": 10}}
    return {**settings, "start": 1, "blocks": blocks, "filters": filters, "symbols": symbols, "rules": rules}


def save_mat(struct, path, compressed=True):
    rules = np.fromiter(struct["rules"], object)
    scipy.io.savemat(path, {"model": {**struct, "rules": rules}}, do_compression=compressed)
    return path
