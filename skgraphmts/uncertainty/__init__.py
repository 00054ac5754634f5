"""Calibration, prediction intervals, and distance from the training data."""
