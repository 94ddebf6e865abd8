"""Starting points for an instructor's own work, written into their course folder."""

import ast
import math
import re
import shutil
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from string import Template
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from autograde.materials import CHECK_SUFFIX, Materials, Outline, rubrics
from autograde.materials.materials import PRIVATE
from autograde.materials.names import require_new_id
from autograde.materials.outline import tagged, tags
from autograde.materials.rubrics import Item
from blocklab.content import catalog
from blocklab.content.files import read_text, read_toml
from blocklab.content.imports import explain
from blocklab.content.manifest import ADDED, ID, MANIFEST, NAME
from blocklab.errors import BlocklabError

TEMPLATES = Path(__file__).with_name("templates")
START = read_toml(TEMPLATES / "assignment.toml")
BLANK_INTRODUCTION = START["introduction"].splitlines()[-1]
PREAMBLE = (ast.Expr, ast.Import, ast.ImportFrom)  # a docstring, and imports


def _fill(template: str, **values: str) -> str:
    return Template(template).substitute(values)


@dataclass
class _Draft:
    """An assignment that is being added to. Nothing is written until all is known to fit."""

    materials: Materials
    folder: Path
    topic: str
    path: Path  # of the lesson
    notebook: Any
    outline: Outline | None  # None for a new one
    texts: dict[Path, str] = field(default_factory=dict)

    @property
    def is_shipped(self) -> bool:
        return bool(self.outline and self.outline.manifest.home != self.folder)

    def text(self, path: Path) -> str:
        return self.texts.get(path) or (read_text(path) if path.exists() else "")

    def private(self, kind: str) -> Path:
        """The course's own file, even where a shipped topic has the same name."""
        assert self.materials.course
        paths = [self.materials.course / name.format(self.topic) for name in PRIVATE[kind]]
        return next((path for path in paths if path.exists()), paths[0])


def new_exercise(
    course: Path, assignment_id: str, exercise_id: str, name: str, points: float, kind: str = ""
) -> list[Path]:
    """Add a small working exercise to be rewritten, and its assignment if there is none.

    Returns the files to edit.
    """
    if not ID.accepts(exercise_id) or exercise_id.startswith("test_"):
        cure = f"use {ID.description}. What students define can differ: see --name"
        raise BlocklabError(f"{exercise_id!r} cannot be an id; {cure}.")
    if not NAME.accepts(name):
        raise BlocklabError(f"{name!r} cannot be the name of a function or a class.")
    if not math.isfinite(points):
        raise BlocklabError("--points should be a number.")
    draft = _open(Materials(course), assignment_id)
    packages = draft.outline.manifest.packages if draft.outline else ()
    kind = kind or ("tensor" if any(p.startswith("torch") for p in packages) else "function")
    exercise_id = f"{draft.topic}_questions" if kind == "questions" else exercise_id
    _require_unused(draft, exercise_id, name, is_code=kind not in ("questions", "written"))
    parts = read_toml(TEMPLATES / f"{kind}.toml")
    if "solution" in parts:
        _add_code(draft, parts, exercise_id, name)
    elif "keys" in parts and not draft.materials.keys_file(draft.topic).exists():
        draft.texts[draft.private("keys")] = parts["keys"]
    elif kind == "written":
        first = [Item(item, points / 2, text) for item, text in parts["rubric"].items()]
        path, content = rubrics.with_rubric(draft.materials, draft.topic, exercise_id, first)
        draft.texts[path] = content
    text = _fill(parts["lesson"], id=exercise_id, name=name).strip()
    _add_cells(draft, kind, exercise_id, text, parts.get("answer", "").strip(), points)
    draft.texts[draft.path] = nbformat.writes(draft.notebook) + "\n"
    for path, content in draft.texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, "utf-8")
    return sorted(draft.texts, key=lambda path: path != draft.path)


def copy_suite(course: Path, assignment_id: str) -> list[Path]:
    """Give the course its own copy of an assignment's hidden tests and keys, unless it has one."""
    materials = Materials(course)
    topic, files = materials.lesson(assignment_id).manifest.topic, []
    for kind in ("suite", "keys"):
        if (path := materials.file(kind, topic)).exists():
            if not materials.is_own(path):
                copy = course / PRIVATE[kind][-1].format(topic)
                copy.parent.mkdir(parents=True, exist_ok=True)
                path = shutil.copyfile(path, copy)
            files.append(path)
    return files


def _open(materials: Materials, assignment_id: str) -> _Draft:
    folder = materials.source / assignment_id
    if assignment_id in materials.assignments():
        if (outline := materials.outline(assignment_id)).is_plain or outline.exam:
            kind = "an exam" if outline.exam else "a plain nbgrader assignment"
            raise BlocklabError(f"{assignment_id} is {kind}; name a new one.")
        notebook = nbformat.reads(read_text(outline.path), as_version=4)
        return _Draft(materials, folder, outline.manifest.topic, outline.path, notebook, outline)
    require_new_id(assignment_id, materials.assignments())
    if (folder / MANIFEST).exists():
        raise BlocklabError(f"{folder} has an {MANIFEST} but no notebook; nothing was written.")
    words = re.findall("[A-Za-z][A-Za-z0-9]*", assignment_id)
    words = words or ["lesson", *re.findall(r"\d+", assignment_id)]
    topic = _free_topic(materials, "_".join(words).lower()[:30])
    title = " ".join(words).capitalize()
    cells = [
        new_markdown_cell(_fill(START["introduction"], title=title), id="title"),
        new_code_cell(START["setup"], id="setup", metadata=_tags("setup", locked=True)),
    ]
    notebook = new_notebook(cells=cells, metadata={"kernelspec": START["kernel"]})
    draft = _Draft(materials, folder, topic, folder / f"{topic}.ipynb", notebook, None)
    draft.texts[folder / MANIFEST] = _fill(START["manifest"], title=title, topic=topic)
    return draft


def _free_topic(materials: Materials, wanted: str) -> str:
    topics = (wanted if n == 1 else f"{wanted}_{n}" for n in count(1))
    taken = {lesson.manifest.topic for lesson in materials.lessons()}
    return next(
        topic
        for topic in topics
        if topic not in taken and not any(materials.file(kind, topic).exists() for kind in PRIVATE)
    )


def _require_unused(draft: _Draft, exercise_id: str, name: str, is_code: bool) -> None:
    used = {*tagged(draft.notebook), *(cell.get("id") for cell in draft.notebook.cells)}
    names = {"check", "hint", "predict", "when_ready", "np"}
    if draft.outline:
        whole = catalog.own(draft.folder) or draft.outline.manifest
        used |= {exercise.id for exercise in whole.coding}
        names |= {*whole.given, *(exercise.name for exercise in whole.coding)}
    if draft.is_shipped and is_code:  # its id is then also the topic that names its files
        own = (lesson.manifest for lesson in draft.materials.lessons())
        everywhere = [*catalog.built_in().values(), *own]
        used |= {word for m in everywhere for e in m.exercises for word in (e.id, e.topic)}
    if exercise_id in used:
        raise BlocklabError(f"The course already uses the id {exercise_id}.")
    if is_code and name in names:
        raise BlocklabError(f"{draft.folder.name} already defines {name}.")


def _add_code(draft: _Draft, parts: dict[str, str], exercise_id: str, name: str) -> None:
    entry = _fill(START["entry"], name=name)
    if draft.is_shipped:  # whose own files are not the course's to add to
        course, subject = draft.folder.parents[1], exercise_id
        kinds = {"solution": "solutions", "suite": "suite", "mistakes": "mistakes"}
        paths = {part: course / PRIVATE[kind][-1].format(subject) for part, kind in kinds.items()}
        paths["checks"] = draft.folder / f"{exercise_id}_checks.py"
        draft.texts[draft.folder / f"{exercise_id}{ADDED}"] = entry
        if taken := [path for path in (*paths.values(), *draft.texts) if path.exists()]:
            raise BlocklabError(f"{taken[0]} exists already; nothing was written.")
    else:
        subject, manifest = draft.folder.name, draft.folder / MANIFEST
        paths = {part: draft.private(part) for part in ("suite", "mistakes")}
        paths |= {"solution": draft.private("solutions"), "checks": draft.folder / "checks.py"}
        draft.texts[manifest] = (
            f"{draft.text(manifest).rstrip()}\n\n[exercises.{exercise_id}]\n{entry}"
        )
    for part, path in paths.items():
        docstring = _fill(START["docstrings"][part], subject=subject)
        earlier = draft.text(path) or f'"""{docstring}"""\n'
        text = _fill(
            parts[part],
            id=exercise_id,
            name=name,
            Name=exercise_id.title().replace("_", ""),
            prefix="" if draft.is_shipped else f"{exercise_id}_",
            checks=paths["checks"].stem,
            assign="+=" if "MISTAKES" in earlier else "=",
        )
        try:
            draft.texts[path] = _joined(earlier, text)
        except SyntaxError as error:
            raise BlocklabError(explain(error, path)) from None


def _joined(module: str, addition: str) -> str:
    """The addition's imports join the module's own, and the rest goes at its end."""
    head, rest = re.split(r"^(?!import |from |\n)", addition, maxsplit=1, flags=re.MULTILINE)
    for line in filter(None, head.splitlines()):
        start, _, names = line.partition(" import ")
        if same := re.search(rf"^{re.escape(start)} import ([\w, ]+)$", module, re.MULTILINE):
            both = sorted({*same[1].split(", "), *names.split(", ")})
            module = module.replace(same[0], f"{start} import {', '.join(both)}")
        elif line not in (lines := module.splitlines()):
            preamble = takewhile(lambda node: isinstance(node, PREAMBLE), ast.parse(module).body)
            end = max((node.end_lineno or 0 for node in preamble), default=0)
            is_same_kind = end and lines[end - 1].split(" ")[0] == line.split(" ")[0]
            module = "\n".join([*lines[:end], *([] if is_same_kind else [""]), line, *lines[end:]])
    return f"{module.rstrip()}\n\n\n{rest}"


def _tags(grade_id: str, **tags: Any) -> dict[str, Any]:
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    return {"nbgrader": {**plain, **tags, "grade_id": grade_id, "schema_version": 3}}


def _add_cells(draft: _Draft, kind: str, name: str, text: str, answer: str, points: float) -> None:
    """Code goes before the section with the questions, and those before any written answer's."""
    added = [new_markdown_cell(text, id=f"{name}_text")]
    if kind == "written":
        marked = _tags(name, grade=True, solution=True, points=points)
        added.append(new_markdown_cell(answer, id=name, metadata=marked))
    else:
        check = _tags(name + CHECK_SUFFIX, grade=True, locked=True, points=points)
        added.append(new_code_cell(answer, id=name, metadata=_tags(name, solution=True)))
        added.append(new_code_cell(id=name + CHECK_SUFFIX, metadata=check))
    cells = draft.notebook.cells
    last = max((n for n, cell in enumerate(cells) if _is_code_check(cell, draft)), default=0)
    later = (n for n, cell in enumerate(cells) if n > last and tags(cell).get("solution"))
    place = len(cells) if kind == "written" else min(later, default=len(cells))
    if place < len(cells):
        headings = (n for n in range(last + 1, place) if cells[n].source.startswith("## "))
        place = max(headings, default=place)
    cells[place:place] = added


def _is_code_check(cell: Any, draft: _Draft) -> bool:
    name = tags(cell).get("grade_id", "")
    return name.endswith(CHECK_SUFFIX) and name != f"{draft.topic}_questions{CHECK_SUFFIX}"
