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
        self.component_views = interpolated_views(self.model, 40 if is_continuous(self.model) else None)
        self.compiled = compile_model(self.model, self.component_views)
        self.levels, self.hits = [random_level(seed + at) for at in range(count)], no_hits(count)
        self.hits["component"] = rng.choice(len(self.component_views), count, replace=False)
        self.hits["x"], self.hits["y"] = rng.integers(3, 10, (2, count))

    def place(self):
        return joint_placement.place_jointly(self.model, self.component_views, self.levels, list(self.hits))

    def projected(self, hit, part_id, moves):
        """How far a part's cell in the picture moves when the part moves on the object."""
        geometry, view = self.model.geometry, self.component_views[hit["component"]]
        axes = camera_axes(view.azimuth, view.elevation)[:2]
        corner = geometry.centres[part_id] @ axes.T + view.mix(geometry.origins) - PART_SIZE / 2
        return (np.rint(corner + moves @ axes.T) - np.rint(corner)).astype(int)

    def part_scores(self, part_id, moves):
        """A part's share of eq. 8 or 11 for each move, or None if no view shows it."""
        in_3d, terms = self.model.weights.deformations_are_3d, []
        for level, hit in zip(self.levels, self.hits, strict=True):
            parts = self.compiled.parts_of(hit["component"])
            for part in parts[parts["part_id"] == part_id]:
                part["deformation"] *= not in_3d
                [[scores]] = oracles.part_scores(self.compiled, part, level, (hit["x"], hit["y"], 1, 1))
                du, dv = self.projected(hit, part_id, moves).T + 2 * MAX_DISPLACEMENT
                terms.append(np.pad(scores, MAX_DISPLACEMENT, constant_values=-np.inf)[dv, du])
        if not terms:
            return None
        if in_3d:
            own_frame = moves * (1, -1 if part_id % 2 else 1, 1)
            terms.append(
                -np.hstack([own_frame, own_frame**2]) @ self.model.weights.deformations[part_id // 2]
            )
        return sum(terms)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_joint_placement_is_the_best_of_all_configurations_on_a_small_grid(kind, seed, monkeypatch):
    moves = np.array(list(product((-1, 0, 1), repeat=3)))
    monkeypatch.setattr(joint_placement, "DISPLACEMENTS_3D", moves)
    views = Views(kind, seed, twins=1, count=5)
    first, second = views.part_scores(0, moves), views.part_scores(1, moves)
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
        part_scores = views.part_scores(part_id, np.vstack([move, joint_placement.DISPLACEMENTS_3D]))
        assert (
            not move.any()
            if part_scores is None
            else part_scores[0] == pytest.approx(part_scores.max(), abs=1e-4)
        )
        for hit in views.hits:
            if part_id in views.compiled.parts_of(hit["component"])["part_id"]:
                np.testing.assert_equal(hit["displacements"][part_id], views.projected(hit, part_id, move))
