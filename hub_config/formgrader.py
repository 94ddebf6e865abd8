"""Formgrader as a server extension in which a student's words stay text.

Left alone, its marking page runs any script in an answer, an output or a name as the instructor,
and loads MathJax from a CDN, without which its keyboard shortcuts fail.
"""

import re
from html import escape
from typing import Any

from nbconvert.exporters import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from nbgrader.server_extensions import formgrader

INERT_OUTPUTS = ("text/plain", "image/png", "image/jpeg")
MATHJAX = re.compile(r'<script src="https://[^"]*mathjax[^"]*">\s*</script>')
# Formgrader waits for MathJax to say that it has finished.
NO_MATHJAX = "<script>MathJax = {Hub: {Startup: {signal: {Interest: f => f('End')}}}}</script>"


class MarkingPage(HTMLExporter):
    def markdown2html(self, source: str) -> str:
        renderer = IPythonRenderer(escape=True, exclude_anchor_links=True)
        return str(MarkdownWithMath(renderer=renderer).render(source))

    def from_notebook_node(self, nb: NotebookNode, resources: Any = None, **kw: Any) -> Any:
        for cell in nb.cells:
            _make_inert(cell)
        nb.metadata = NotebookNode()
        for key in ("student", "first_name", "last_name", "notebook_path"):
            resources[key] = escape(resources[key] or "")
        page, resources = super().from_notebook_node(nb, resources, **kw)
        return MATHJAX.sub(NO_MATHJAX, page), resources


def _make_inert(cell: NotebookNode) -> None:
    if cell.cell_type == "raw":
        cell.cell_type = "markdown"
    tags = cell.metadata.get("nbgrader")
    cell.metadata = NotebookNode({"nbgrader": tags} if tags else {})
    if tags:
        tags["grade_id"] = escape(str(tags.get("grade_id", "")))
    cell.pop("attachments", None)
    for output in cell.get("outputs", ()):
        if "data" in output:
            output.metadata = NotebookNode()
            output.data = NotebookNode({k: v for k, v in output.data.items() if k in INERT_OUTPUTS})


def _load_jupyter_server_extension(server: Any) -> None:
    formgrader.load_jupyter_server_extension(server)
    settings = server.web_app.settings
    config = settings["nbgrader_exporter"].config
    settings["nbgrader_exporter"] = MarkingPage(config=config)  # type: ignore[no-untyped-call]
