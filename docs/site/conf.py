"""Sphinx's settings. build.py gathers the pages."""

from importlib import metadata

project = "Sfumato"
release = metadata.version("sfumato")

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
smartquotes = False  # It would turn --set into a dash.
highlight_language = "text"

autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "member-order": "bysource",
    # scikit-learn puts these on each estimator, with links into its own manual.
    "exclude-members": "set_fit_request, set_score_request",
}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"Sfumato {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
