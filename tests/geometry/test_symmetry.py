import numpy as np
import pytest
import trimesh
from trimesh.creation import box, cylinder

from dpm3d.geometry.symmetry import Symmetry, find_symmetry
from dpm3d.structures.viewpoints import ROUND


def block(*bounds):
    return box(bounds=[bounds[:3], bounds[3:]])


def prism(sides):
    return cylinder(0.5, 0.4, sections=sides)


SHAPES = {
    "brick": ([box((1, 0.5, 0.3))], Symmetry(True, 2)),
    "triangular prism off its axis": ([prism(3).apply_translation([-0.125, 0, 0])], Symmetry(True, 3)),
    "cube": ([box()], Symmetry(True, 4)),
    "nut": ([prism(6)], Symmetry(True, 6)),
    "cylinder": ([prism(64)], Symmetry(True, ROUND)),
    "cup": ([cylinder(0.35, 1), block(0.35, -0.04, -0.2, 0.5, 0.04, 0.2)], Symmetry(True, 1)),
    "bracket": (
        [block(-0.5, -0.25, -0.1, 0.5, -0.05, 0.1), block(0.3, -0.05, -0.1, 0.5, 0.25, 0.1)],
        Symmetry(False, 1),
    ),
    "zigzag": (
        [block(-0.5, -0.2, -0.1, 0.1, 0, 0.1), block(-0.1, 0, -0.1, 0.5, 0.2, 0.1)],
        Symmetry(False, 2),
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes_of_known_symmetry(mesh_of, name):
    pieces, expected = SHAPES[name]
    assert find_symmetry([mesh_of(*pieces)]) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [(("nut", "zigzag"), Symmetry(False, 2)), (("cylinder", "cube"), Symmetry(True, 4))],
)
def test_several_meshes_have_the_symmetry_that_they_share(mesh_of, names, expected):
    assert find_symmetry([mesh_of(*SHAPES[name][0]) for name in names]) == expected


@pytest.mark.parametrize("kind", ["car", "bicycle", "motorbike", "chair"])
def test_small_details_do_not_spoil_real_mirror_symmetry(shared_meshes, kind):
    assert find_symmetry(shared_meshes[kind]) == Symmetry(True, 1)


def test_colours_can_tell_the_ends_of_a_box_apart(mesh_of):
    shape = trimesh.creation.box((1, 0.5, 0.3))
    painted = mesh_of(shape, vertex_colours=np.where(shape.vertices[:, :1] > 0, (1.0, 0, 0), 1.0))
    assert find_symmetry([painted]) == find_symmetry([mesh_of(shape)], with_colours=True) == Symmetry(True, 2)
    assert find_symmetry([painted], with_colours=True) == Symmetry(True, 1)
