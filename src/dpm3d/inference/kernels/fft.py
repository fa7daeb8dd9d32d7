"""A 16-point Fourier transform of one signal in each lane. A complex vector is a (real, imaginary) pair."""

import cmath

from dpm3d.runtime.jit import inlined, subroutine
from dpm3d.runtime.simd import Cursor, Vector, fma, load, store

POINTS = 16

type Complex = tuple[Vector, Vector]
type Four = tuple[Complex, Complex, Complex, Complex]

_TURN_1, _TURN_2, _TURN_3, _TURN_6, _TURN_9 = (
    cmath.exp(-2j * cmath.pi * k / POINTS) for k in (1, 2, 3, 6, 9)
)


@subroutine
def fft(real: Cursor, imag: Cursor, stride: int, out_real: Cursor, out_imag: Cursor, out_stride: int) -> None:
    """Transform by two passes of four. It may work in place. Swapping real and imaginary inverts it."""
    a0, a1, a2, a3 = _transform_four(_every_fourth(real, imag, stride, 0))
    b0, b1, b2, b3 = _transform_four(_every_fourth(real, imag, stride, 1))
    c0, c1, c2, c3 = _transform_four(_every_fourth(real, imag, stride, 2))
    d0, d1, d2, d3 = _transform_four(_every_fourth(real, imag, stride, 3))
    out = out_real, out_imag, out_stride
    _finish((a0, b0, c0, d0), out, 0)
    _finish((a1, _turned(b1, _TURN_1), _turned(c1, _TURN_2), _turned(d1, _TURN_3)), out, 1)
    _finish((a2, _turned(b2, _TURN_2), (c2[1], 0 - c2[0]), _turned(d2, _TURN_6)), out, 2)
    _finish((a3, _turned(b3, _TURN_3), _turned(c3, _TURN_6), _turned(d3, _TURN_9)), out, 3)


@inlined
def _every_fourth(real: Cursor, imag: Cursor, stride: int, first: int) -> Four:
    real, imag, step = real + first * stride, imag + first * stride, 4 * stride
    return (
        (load(real), load(imag)),
        (load(real + step), load(imag + step)),
        (load(real + 2 * step), load(imag + 2 * step)),
        (load(real + 3 * step), load(imag + 3 * step)),
    )


@inlined
def _transform_four(points: Four) -> Four:
    even_sum, even_difference = _butterfly(points[0], points[2])
    odd_sum, (real, imag) = _butterfly(points[1], points[3])
    first, third = _butterfly(even_sum, odd_sum)
    second = even_difference[0] + imag, even_difference[1] - real
    fourth = even_difference[0] - imag, even_difference[1] + real
    return first, second, third, fourth


@inlined
def _butterfly(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _turned(value: Complex, turn: complex) -> Complex:
    real, imag = value
    return fma(real, turn.real, imag * -turn.imag), fma(real, turn.imag, imag * turn.real)


@inlined
def _finish(points: Four, out: tuple[Cursor, Cursor, int], first: int) -> None:
    real, imag, stride = out
    results = _transform_four(points)
    for index in range(4):
        store(real + (first + 4 * index) * stride, results[index][0])
        store(imag + (first + 4 * index) * stride, results[index][1])
