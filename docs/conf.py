"""The site: `make docs` builds it into build/site."""

from importlib.metadata import version as installed
from typing import Any

project, release = "fewlabel", installed("fewlabel")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3

default_role = "literal"  # docstrings quote code between single backticks
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "tuple", "member-order": "bysource"}
napoleon_use_param, napoleon_use_rtype = False, False
napoleon_custom_sections = [("Attributes", "params_style")]


def setup(app: Any) -> None:
    def is_skipped(_app: Any, _what: str, _name: str, member: Any, skip: bool, _options: Any) -> bool:
        """What scikit-learn's base classes add is documented there."""
        return skip or str(getattr(member, "__module__", "")).startswith("sklearn")

    app.connect("autodoc-skip-member", is_skipped)
