"""The measurements in the manual. Run each as ``python -m benchmarks.NAME --help``."""
