"""Sphinx configuration. The source directory is the repository, so relative links also work on GitHub."""

import re
from importlib import metadata
from pathlib import Path

from docutils import nodes
from sphinx import addnodes

project, release = "recsim", metadata.version("recsim-longterm")
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "data/README.md", "data/results/README.md"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]

default_role = "code"
smartquotes = False  # docstrings quote string values
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_attr_annotations = napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", f"recsim {release}"
html_copy_source = html_show_copyright = False

# These functions share their name with a column, an option or a function of `coldstart`.
AMBIGUOUS_NAMES = {"gini", "load", "sample", "split"}


def escape_docstring(app, kind, name, value, options, lines):
    """Escape absolute values such as |x|, which reStructuredText parses as substitutions."""
    lines[:] = [line if "`" in line else line.replace("|", r"\|") for line in lines]


def link_api_names(app, doctree):
    """Link inline code that names a public object, such as `recsim.load` or `ARL(300)`, to the reference."""
    for literal in list(doctree.findall(nodes.literal)):
        match = re.fullmatch(r"([\w.]+)(\(.*\))?", literal.astext())
        if match and match[1] not in AMBIGUOUS_NAMES and type(literal.parent) is nodes.paragraph:
            target = f"recsim.{match[1].removeprefix('recsim.')}"
            link = addnodes.pending_xref("", literal.deepcopy(), refdomain="py", reftype="obj", reftarget=target)
            literal.replace_self(link)


def unlink_directories(app, doctree):
    """Replace a link to a directory of the repository with its text, because the site has no page for it."""
    page_directory = Path(app.env.doc2path(app.env.docname)).parent
    for link in list(doctree.findall(addnodes.pending_xref)):
        if link["reftype"] == "myst" and (page_directory / link["reftarget"]).is_dir():
            link.replace_self(link.children)


def setup(app):
    app.connect("autodoc-process-docstring", escape_docstring)
    app.connect("doctree-read", link_api_names)
    app.connect("doctree-read", unlink_directories)
