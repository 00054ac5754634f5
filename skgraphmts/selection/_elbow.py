"""The elbow of a curve of scores."""

import numpy as np


def find_elbow_index(descending: np.ndarray) -> int:
    """Return the index of the point of `descending` farthest from its chord; first on ties."""
    chord = np.linspace(descending[0], descending[-1], len(descending))
    # The vertical distance is the perpendicular one times a constant.
    distance = np.abs(descending - chord)
    return int(np.argmax(distance >= distance.max() - 1e-12 * abs(descending[0])))


def mask_above_elbow(scores: np.ndarray) -> np.ndarray:
    """Return the mask of `scores` strictly above the elbow; all True if none is above it.

    Examples
    --------
    >>> mask_above_elbow(np.array([1.0, 9.0, 0.5, 8.0, 0.7]))
    array([False,  True, False,  True, False])
    """
    descending = np.sort(scores)[::-1]
    is_above = scores > descending[find_elbow_index(descending)]
    return is_above if is_above.any() else np.ones_like(is_above)
