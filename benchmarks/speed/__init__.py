"""The timings in docs/speed.md: ``python -m benchmarks.speed``.

These modules use only the documented API, so they also run against other releases.
"""
