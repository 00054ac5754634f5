"""`Pipeline` and the aeon adapter. Import them from `skgraphmts`, which loads them lazily."""
