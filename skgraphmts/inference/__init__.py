"""Applying a fitted model to a continuous recording."""
