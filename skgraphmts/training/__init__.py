"""Targets, cross-validation splits, and chunks of cases."""
