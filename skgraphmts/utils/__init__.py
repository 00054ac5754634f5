"""Helpers that do not depend on time series: kernels, threads, files and parameter checks."""
