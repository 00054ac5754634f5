"""Readers of tables, recordings and MNE objects."""
