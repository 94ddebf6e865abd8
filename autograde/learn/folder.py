"""A learner's own copy of the lessons, kept up to date without harm to their work."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat

from autograde.materials import BUNDLED
from autograde.materials.editions import stamp
from blocklab.content import catalog
from blocklab.content.files import files_under
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError
from blocklab.exchange.folder import receive
from blocklab.notebook import editions

DEFAULT, START = "my-lessons", "start.ipynb"
STATE = ".blocklab-learn"
WELCOME = Path(__file__).with_name("welcome.md")


def chosen(folder: Path | None) -> Path:
    if folder is None:
        folder = next((p for p in (Path.cwd(), Path.cwd().parent) if (p / STATE).is_dir()), None)
    folder = (folder or Path(DEFAULT)).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise BlocklabError(f"{folder} is a file. Name a folder for your copy of the lessons.")
    courses = [BUNDLED, *(p for p in (folder, *folder.parents) if (p / "course.toml").exists())]
    is_inside = (folder.is_relative_to(c / top) for c in courses for top in ("source", "release"))
    if folder in courses or any(is_inside):
        raise BlocklabError(
            f"{folder} holds a course's own files. Name another, such as {DEFAULT}."
        )
    return folder


def update(folder: Path, release: Path = BUNDLED / "release") -> Iterator[str]:
    """Bring in new lessons and corrections, and say what happened. A fault holds up only one."""
    (folder / STATE).mkdir(parents=True, exist_ok=True)
    lessons, new = sorted(release.glob("[!.]*/")), []
    for lesson in lessons:
        own = folder / lesson.name
        new += [lesson.name] * (not own.exists())
        try:
            if changes := receive(own, _as_edition(lesson, folder / STATE / "given" / lesson.name)):
                yield "\n  ".join([f"{lesson.name} was corrected.", *changes])
        except (BlocklabError, OSError) as fault:
            yield f"{lesson.name} was not updated. {fault}"
    if new:
        yield f"New: {', '.join(new)}."
    try:
        _welcome(folder / START, lessons)
    except BlocklabError as fault:
        yield f"{fault} Delete it to get a new one."


def _as_edition(lesson: Path, given: Path) -> dict[str, bytes]:
    """The lesson's files, with a record of the editions that this learner was given before.

    The shipped lessons carry no such record, and a merge needs it to tell whose a change is.
    """
    with tempfile.TemporaryDirectory() as scratch:
        new = Path(shutil.copytree(lesson, Path(scratch, "new"), copy_function=shutil.copyfile))
        stamp(new, given, new)
        files = {path.relative_to(new).as_posix(): path.read_bytes() for path in files_under(new)}
    for name, content in files.items():
        write_whole(given / name, content)
    for path in files_under(given):
        if path.relative_to(given).as_posix() not in files:
            path.unlink()
    return files


def _welcome(path: Path, lessons: list[Path]) -> None:
    """Only the first cell is ours to rewrite."""
    links = [
        f"- [{lesson.name}]({lesson.name}/{manifest.notebook}): {manifest.title}"
        for lesson in lessons
        if (manifest := catalog.built_in().get(lesson.name))
    ]
    text = WELCOME.read_text("utf-8").replace("$lessons", "\n".join(links))
    if path.exists():
        notebook = editions.parse(path.name, path.read_bytes())
    else:
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [
            nbformat.v4.new_markdown_cell(id="welcome"),
            nbformat.v4.new_code_cell("progress()"),
        ]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    for cell in notebook["cells"]:
        if cell.get("id") == "welcome" and "".join(cell["source"]) != text:
            cell["source"] = text
            write_whole(path, editions.serialise(notebook))
