"""Which assignment a saved notebook is for."""

from contextlib import suppress
from pathlib import Path

from blocklab.content import catalog
from blocklab.content.manifest import Manifest, with_added
from blocklab.content.paper import paper_in
from blocklab.errors import BlocklabError
from blocklab.notebook.files import Unreadable, read_cells
from blocklab.notebook.submission import guess_assignment


def manifest_of(path: Path) -> Manifest | None:
    with suppress(OSError):
        if paper_in(path.read_bytes()):  # the homework's checks would fail its right answers
            raise BlocklabError(f"{path.name} is an exam paper. Run its own check cells instead.")
    if own := catalog.own(path.parent):
        return catalog.as_built(own)
    shipped = catalog.built_in()
    try:
        found = shipped.get(path.parent.name)
        found = found or guess_assignment(read_cells(path.name, path.read_bytes()).cells)
    except (Unreadable, OSError):
        found = next((m for m in shipped.values() if m.notebook == path.name), None)
    return found and catalog.as_built(with_added(found, path.parent))
