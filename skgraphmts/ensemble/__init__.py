"""The votes of views, the automatic models, and the pipeline recipes."""
