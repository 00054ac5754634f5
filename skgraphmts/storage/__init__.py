"""Saving and loading models."""

from ._archive import load, save

__all__ = ["load", "save"]
