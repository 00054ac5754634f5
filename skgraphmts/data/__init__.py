"""The containers, and conversion from arrays, xarray and MNE."""

from ._series import map_cases

__all__ = ["map_cases"]
