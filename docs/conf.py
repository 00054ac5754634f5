"""Sphinx settings. `make docs` builds the manual into docs/_build, without any download."""

import skgraphmts

project = "skgraphmts"
release = skgraphmts.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates", "examples"]
templates_path = ["_templates"]
default_role = "py:obj"
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"skgraphmts {release}"
html_show_copyright = False

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
}


def _skip_inherited(app, what, name, member, skip, options):
    source = getattr(getattr(member, "fget", member), "__module__", None) or ""
    is_foreign = not source.startswith("skgraphmts")
    return True if what != "module" and is_foreign else None


def setup(app):
    """Leave out the members that come from other libraries."""
    app.connect("autodoc-skip-member", _skip_inherited)
