from itertools import product

import numpy as np
import pytest

from dpm3d.inference import joint_placement
from dpm3d.inference.hits import no_hits
from dpm3d.model.compiled import REACH, SIDE
from dpm3d.model.compiler import assemble
from dpm3d.model.interpolation import blends_of, is_continuous
from dpm3d.structures.viewpoints import camera_axes
from support import oracles
from support.models import random_3d_model
from support.samples import random_level

KINDS = {
    "3d-constraints": {"springs_are_3d": False},
    "discrete": {"appearance": "discrete"},
    "linear": {"appearance": "linear"},
    "exp": {"appearance": "exp"},
}


class Views:
    """One object in a few views of a random model, each on a level of its own."""

    def __init__(self, kind, seed, twins, count=3):
        self.model, rng = random_3d_model(seed, twins=twins, **KINDS[kind]), np.random.default_rng(seed)
        self.blends = blends_of(self.model, 40 if is_continuous(self.model) else None)
        self.stars = assemble(self.model, self.blends)
        self.levels, self.hits = [random_level(seed + at) for at in range(count)], no_hits(count)
        self.hits["star"] = rng.choice(len(self.blends), count, replace=False)
        self.hits["x"], self.hits["y"] = rng.integers(3, 10, (2, count))

    def place(self):
        return joint_placement.place_jointly(self.model, self.blends, self.levels, list(self.hits))

    def shifts(self, hit, identity, moves):
        """How far a part's cell in the picture moves when the part moves on the object."""
        shape, blend = self.model.shape, self.blends[hit["star"]]
        axes = camera_axes(blend.azimuth, shape.elevation)[:2]
        corner = shape.centres[identity] @ axes.T + blend.mix(shape.origins) - SIDE / 2
        return (np.rint(corner + moves @ axes.T) - np.rint(corner)).astype(int)

    def merits(self, identity, moves):
        """A part's share of eq. 8 or 11 for each move, or None if no view shows it."""
        in_3d, shares = self.model.weights.springs_are_3d, []
        for level, hit in zip(self.levels, self.hits, strict=True):
            parts = self.stars.parts_of(hit["star"])
            for part in parts[parts["identity"] == identity]:
                part["spring"] *= not in_3d
                [[scores]] = oracles.part_scores(self.stars, part, level, (hit["x"], hit["y"], 1, 1))
                du, dv = self.shifts(hit, identity, moves).T + 2 * REACH
                shares.append(np.pad(scores, REACH, constant_values=-np.inf)[dv, du])
        if not shares:
            return None
        if in_3d:
            own_frame = moves * (1, -1 if identity % 2 else 1, 1)
            shares.append(-np.hstack([own_frame, own_frame**2]) @ self.model.weights.springs[identity // 2])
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
    for identity, move in enumerate(views.place()):
        merits = views.merits(identity, np.vstack([move, joint_placement.MOVES]))
        assert not move.any() if merits is None else merits[0] == pytest.approx(merits.max(), abs=1e-4)
        for hit in views.hits:
            if identity in views.stars.parts_of(hit["star"])["identity"]:
                np.testing.assert_equal(hit["shifts"][identity], views.shifts(hit, identity, move))
