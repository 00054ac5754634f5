"""The benchmark runner, its result files and its report.

Import `run_benchmark` and `load_results` from `skgraphmts`, which loads each on first use.
"""
