"""Z-Time: symbols, patterns, their selection, and its estimators."""
