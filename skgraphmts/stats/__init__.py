"""Robust scales, normalisation, covariances and statistics of cases."""
