"""The estimator bases, their declared state, and the protocols for explanations."""
