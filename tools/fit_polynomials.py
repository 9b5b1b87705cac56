"""Prints the coefficients of src/kernels/simd/math.h, highest degree first."""

import math

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    angles = (np.arange(2000) + 0.5) * np.pi / 2000
    return np.asarray((low + high) / 2 - (high - low) / 2 * np.cos(angles))


def powers(x: Array, count: int) -> Array:
    return np.vander(x, count)


def minimax(basis: Array, target: Array, weight: Array) -> tuple[Array, float]:
    """Minimises the largest weighted error, by Lawson's reweighted least squares."""
    basis, target = basis * weight[:, None], target * weight
    scale = np.abs(basis).max(axis=0)
    emphasis = np.ones_like(target)
    for _ in range(200):
        root = np.sqrt(emphasis / emphasis.sum())
        solution = np.linalg.lstsq(basis / scale * root[:, None], target * root)[0] / scale
        error = np.abs(basis @ solution - target)
        emphasis = root**2 * error
    return solution, float(error.max())


def show(name: str, coefficients: Array, error: float) -> None:
    print(f"{name} (error {error:.1e}):", ", ".join(f"{c:.8e}f" for c in coefficients))


def show_odd_rational(name: str, x: Array, y: Array, degree: int, slope: float = 1) -> None:
    """Fits y = x (slope + x^2 P(x^2)) / (1 + x^2 Q(x^2)), weighting by the last denominator."""
    ratio = y / x
    terms = powers(x * x, degree) * (x * x)[:, None]
    basis = np.hstack([terms, -terms * ratio[:, None]])
    denominator = np.ones_like(x)
    for _ in range(6):
        both, error = minimax(basis, ratio - slope, 1 / (ratio * denominator))
        denominator = 1 + terms @ both[degree:]
    show(f"{name}: P", both[:degree], error)
    show(f"{name}: Q", both[degree:], error)


def main() -> None:
    r = nodes(-math.log(2) / 2, math.log(2) / 2)
    show("exp(r) = 1 + r P(r)", *minimax(powers(r, 5) * r[:, None], np.expm1(r), np.exp(-r)))

    f = nodes(-0.5, 0.5)
    show("2^f = 1 + f P(f)", *minimax(powers(f, 5) * f[:, None], 2**f - 1, 2**-f))

    x = nodes(0, 9.1)
    show_odd_rational("tanh", x, np.tanh(x), 4)

    x = nodes(0, 3.95)
    show_odd_rational("erf", x, np.vectorize(math.erf)(x), 5, slope=2 / math.sqrt(math.pi))


if __name__ == "__main__":
    main()
