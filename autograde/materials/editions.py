"""Recording the edition that a release replaces, so that a correction can reach students."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from blocklab.content.files import files_under
from blocklab.content.writing import write_whole
from blocklab.notebook.editions import (
    Edition,
    Json,
    digest,
    earlier_editions,
    is_notebook,
    parse,
    prints,
    serialise,
    with_editions,
)
from blocklab.notebook.files import Unreadable


@dataclass
class _Release:
    notebooks: dict[str, Json]
    files: dict[str, str]

    def edition(self, name: str) -> Edition:
        return Edition(prints(self.notebooks[name]) if name in self.notebooks else [], self.files)


def keep_released(course: Path, assignment_id: str) -> Path:
    """A copy of the assignment's release or, if that has been deleted, of the last one kept."""
    release, kept = (course / top / assignment_id for top in ("release", ".blocklab/released"))
    if any(release.glob("*.ipynb")):
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(release, kept)
    return kept


def stamp(source: Path, before: Path, after: Path) -> None:
    """If the release `after` differs from `before`, record that one in `after` and `source`."""
    old, new = _read(before), _read(after)
    # The source alone would not do: an editor that was open during a build saves the record away.
    histories = {
        name: max(map(earlier_editions, [old.notebooks.get(name, {}), notebook]), key=len)
        for name, notebook in new.notebooks.items()
    }
    longest = max([*histories.values(), *map(earlier_editions, old.notebooks.values())], key=len)
    is_changed = bool(old.notebooks) and any(old.edition(n) != new.edition(n) for n in histories)
    for name, own in histories.items():
        # A notebook that joins later is empty in the editions before, so that all count alike.
        history = own + [Edition([], edition.files) for edition in longest[len(own) :]]
        history += [old.edition(name)] if is_changed else []
        for path in filter(Path.exists, [source / name, after / name]):
            notebook = parse(str(path), path.read_bytes())
            if earlier_editions(notebook) != history:
                mode = path.stat().st_mode
                write_whole(path, serialise(with_editions(notebook, history)))
                path.chmod(mode)


def _read(folder: Path) -> _Release:
    release = _Release({}, {})
    for path in files_under(folder):
        name = path.relative_to(folder).as_posix()
        if is_notebook(name):
            with suppress(Unreadable):  # a build is the way to mend a damaged release
                release.notebooks[name] = parse(name, path.read_bytes())
        else:
            release.files[name] = digest(path.read_bytes())
    return release
