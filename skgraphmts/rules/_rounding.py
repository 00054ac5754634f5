"""Rounding of thresholds and weights to short decimals."""

import math

import numpy as np


def find_shortest_decimal(low: float, high: float) -> float:
    """Return the shortest decimal strictly between `low` and `high`; the most central on ties.

    Examples
    --------
    >>> find_shortest_decimal(148.3, 156.0), find_shortest_decimal(-0.02, 3.0)
    (150.0, 0.0)
    >>> find_shortest_decimal(0.01231, 0.01239)
    0.01235
    """
    middle = low / 2 + high / 2
    if low < 0 < high or not low < middle < high:
        return 0.0 if low < 0 < high else low
    first = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(first, max(first - 16, -300), -1):
        for step in (10, 5):
            number = float(f"{round(middle / 10.0 ** (exponent - 1) / step) * step}e{exponent - 1}")
            if low < number < high:
                return number
    return middle


def format_number(value: float) -> str:
    """Return the shortest string that parses back to `value`."""
    return repr(float(value)).removesuffix(".0")


def round_weights(weights: np.ndarray) -> np.ndarray:
    """Round `weights` to three significant digits and at most six decimals, without -0."""
    return np.array([float(f"{weight:.3g}") for weight in weights]).round(6) + 0.0
