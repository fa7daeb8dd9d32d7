from itertools import product

import numpy as np
import pytest

from dpm3d.inference import joint_placement
from dpm3d.inference.hits import no_hits
from dpm3d.model.compiled import MAX_DISPLACEMENT, PART_SIZE
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views, is_continuous
from dpm3d.structures.viewpoints import camera_axes
from support import oracles
from support.models import random_3d_model
from support.samples import random_level

KINDS = {
    "3d-constraints": {"deformations_are_3d": False},
    "discrete": {"appearance": "discrete"},
    "linear": {"appearance": "linear"},
    "exp": {"appearance": "exp"},
}


class Views:
    """One object in a few views of a random model, each on a level of its own."""

    def __init__(self, kind, seed, twins, count=3):
        self.model, rng = random_3d_model(seed, twins=twins, **KINDS[kind]), np.random.default_rng(seed)
        self.blends = interpolated_views(self.model, 40 if is_continuous(self.model) else None)
        self.compiled = compile_model(self.model, self.blends)
        self.levels, self.hits = [random_level(seed + at) for at in range(count)], no_hits(count)
        self.hits["component"] = rng.choice(len(self.blends), count, replace=False)
        self.hits["x"], self.hits["y"] = rng.integers(3, 10, (2, count))

    def place(self):
        return joint_placement.place_jointly(self.model, self.blends, self.levels, list(self.hits))

    def shifts(self, hit, part_id, moves):
        """How far a part's cell in the picture moves when the part moves on the object."""
        geometry, blend = self.model.geometry, self.blends[hit["component"]]
        axes = camera_axes(blend.azimuth, geometry.elevation)[:2]
        corner = geometry.centres[part_id] @ axes.T + blend.mix(geometry.origins) - PART_SIZE / 2
        return (np.rint(corner + moves @ axes.T) - np.rint(corner)).astype(int)

    def merits(self, part_id, moves):
        """A part's share of eq. 8 or 11 for each move, or None if no view shows it."""
        in_3d, shares = self.model.weights.deformations_are_3d, []
        for level, hit in zip(self.levels, self.hits, strict=True):
            parts = self.compiled.parts_of(hit["component"])
            for part in parts[parts["part_id"] == part_id]:
                part["deformation"] *= not in_3d
                [[scores]] = oracles.part_scores(self.compiled, part, level, (hit["x"], hit["y"], 1, 1))
                du, dv = self.shifts(hit, part_id, moves).T + 2 * MAX_DISPLACEMENT
                shares.append(np.pad(scores, MAX_DISPLACEMENT, constant_values=-np.inf)[dv, du])
        if not shares:
            return None
        if in_3d:
            own_frame = moves * (1, -1 if part_id % 2 else 1, 1)
            shares.append(
                -np.hstack([own_frame, own_frame**2]) @ self.model.weights.deformations[part_id // 2]
            )
        return sum(shares)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_joint_placement_is_the_best_of_all_configurations_on_a_small_grid(kind, seed, monkeypatch):
    moves = np.array(list(product((-1, 0, 1), repeat=3)))
    monkeypatch.setattr(joint_placement, "MOVES", moves)
    views = Views(kind, seed, twins=1, count=5)
    first, second = views.merits(0, moves), views.merits(1, moves)
    totals = {
        (*moves[one], *moves[other]): first[one] + second[other]
        for one, other in product(range(27), repeat=2)
    }
    assert totals[tuple(views.place().ravel())] == pytest.approx(max(totals.values()), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 2, 4])
def test_each_part_makes_its_best_move_and_every_view_shows_that_one(kind, count):
    views = Views(kind, count, twins=3, count=count)
    for part_id, move in enumerate(views.place()):
        merits = views.merits(part_id, np.vstack([move, joint_placement.MOVES]))
        assert not move.any() if merits is None else merits[0] == pytest.approx(merits.max(), abs=1e-4)
        for hit in views.hits:
            if part_id in views.compiled.parts_of(hit["component"])["part_id"]:
                np.testing.assert_equal(hit["displacements"][part_id], views.shifts(hit, part_id, move))
