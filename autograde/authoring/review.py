"""Reading an assignment's files for slips that nothing would show until a class met them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from autograde.authoring.fill import BLANK
from autograde.authoring.mistakes import all_mistakes
from autograde.authoring.needs import uses_torch
from autograde.authoring.problems import template_slips
from autograde.authoring.scaffold import BLANK_INTRODUCTION
from autograde.grading.workspace import MAX_SUPPORTING_BYTES, fitting
from autograde.materials import CHECK_SUFFIX, Materials, Outline, rubrics
from autograde.materials.outline import tagged, tags, text_of
from blocklab.checking.checks import Check, checks_for
from blocklab.checking.recording import recording_for
from blocklab.content import asides, catalog
from blocklab.content.files import read_text
from blocklab.content.imports import builtins_for, load_again, load_file
from blocklab.content.manifest import (
    ADDED,
    HINTS,
    MANIFEST,
    PREDICTIONS,
    PROBLEMS,
    STAND_INS,
    Manifest,
    with_added,
)
from blocklab.notebook.files import MAX_FILES
from blocklab.notebook.statements import statements
from blocklab.running.bans import Rules, banned_function
from blocklab.running.program import stand_ins
from blocklab.running.values import as_numpy, identical, is_array, leaves, plain
from blocklab.trials import Trial, unwrapped

Marks = dict[str, tuple[Any, ...]]  # of a hidden test, each with its arguments
ROUNDING = 1e-12  # a smaller result is taken for a zero
_PREDICTION = re.compile(r"""^predict\(\s*["'](\w+)\.([\w-]+)["']""", re.MULTILINE)
# Calls that do nothing but give a value: a trial, or a verdict.
_ONLY_A_VALUE = re.compile(
    r"(call|instance|build|script|all|any|isinstance|\w+\.(allclose|isclose|array_equal|equal))\("
    r"|answer\.\w+$"
)
_TESTED = re.compile(r"""^\s*@exercise\(\s*["'](\w+)["']""", re.MULTILINE)


def slips(materials: Materials, lesson: Outline) -> Iterator[str]:
    """Each names its file and its cause. Raises BlocklabError for a file that cannot be read."""
    manifest, listed = lesson.manifest, _listed(lesson)
    yield from _lesson_slips(lesson)
    rubrics.read(materials, lesson)  # raises for a slip in the file
    for name in set(manifest.given) - stand_ins(manifest.setting, lesson.folder).keys():
        yield f"{manifest.home / MANIFEST}: {name} is given, but {STAND_INS} does not define it."
    for name in asides.hints(manifest).keys() - listed:
        yield f"{manifest.files(HINTS)[0]}: there is no exercise called {name}."
    for path in manifest.files(PROBLEMS):
        yield from (*_defined_twice(path), *template_slips(path))
    own = [exercise for exercise in manifest.coding if not exercise.is_shipped]
    for exercise in own:
        rules = Rules(exercise.name, exercise.banned, (), manifest.setting.ban_groups)
        added = lesson.folder / f"{exercise.id}{ADDED}"
        entry = added if added.exists() else manifest.home / MANIFEST
        yield from (f"{entry}: {fault}" for fault in _ban_slips(rules, materials, lesson))
    for topic, checks in {exercise.topic: exercise.checks_file for exercise in own}.items():
        suite = materials.file("suite", topic)
        materials.load(suite, lesson.folder)
        found = [check for check in vars(load_file(checks)).values() if isinstance(check, Check)]
        mistakes = all_mistakes(materials, topic, lesson.folder)
        mentioned = {
            checks: {name for check in found for name in check.exercises},
            suite: set(_TESTED.findall(read_text(suite))),
            materials.file("mistakes", topic): {name for m in mistakes for name in m.exercises},
        }
        for path, names in mentioned.items():
            yield from (f"{path}: there is no exercise called {name!r}." for name in names - listed)
        for path in (checks, suite):
            yield from (*_defined_twice(path), *_idle_lines(path))
        yield from _unseeded(checks, found)


def notes(materials: Materials, lesson: Outline) -> Iterator[str]:
    """What may be meant, and is worth a word. Of the lesson as it is before it is filled in."""
    cells = tagged(lesson.notebook)
    for name in sorted(_listed(lesson) - lesson.points.keys() - {lesson.manifest.sheet_id}):
        yield f"{name} is left out, since the lesson has no cell with the id {name}{CHECK_SUFFIX}."
    for sheet in (e for e in lesson.manifest.exercises if e.questions and e.id in cells):
        blanks = set(BLANK.findall(text_of(cells[sheet.id])))
        for question in sorted(blanks - set(sheet.questions)):
            yield f"{question} has no key, and is taken off the sheet. Is its text gone too?"
        for question in sorted(set(sheet.questions) - blanks):
            yield f"{question} has a key, and is put on the sheet. Does the lesson ask it?"
    for topic in sorted({e.topic for e in lesson.manifest.coding if not e.is_shipped}):
        suite = materials.file("suite", topic)
        for name in _unpaid(materials.load(suite, lesson.folder)):
            yield f"{name} has no @points(...), so an answer that fails it loses nothing."
    if any(BLANK_INTRODUCTION in text_of(cell) for cell in lesson.notebook["cells"]):
        yield f"{lesson.path.name} still has the text that `blocklab new` wrote. Make it your own."
    yield from rubrics.misfits(materials, lesson)
    yield from _stops(lesson)
    for path in sorted(set(lesson.folder.glob("[!.]*.ipynb")) - {lesson.path}):
        yield f"{path.name} is released too, but only {lesson.path.name} is the lesson."
    files = materials.supporting_files(lesson)
    for path in sorted(set(files) - set(fitting(files))):
        limit = MAX_SUPPORTING_BYTES >> 20
        yield f"Graded answers cannot read {path.name}: they get {limit} MB of files in all."
    if (count := len(materials.source_files(lesson.id))) > MAX_FILES * 3 // 4:
        yield f"It has {count} files, and a folder that is handed in may hold {MAX_FILES}."


def faint_results(lesson: Outline) -> Iterator[str]:
    """Of an assignment that has been recorded: the checks whose tolerance swallows a result."""
    for exercise in (exercise for exercise in lesson.manifest.coding if not exercise.is_shipped):
        expected = recording_for(exercise).expected
        for check in checks_for(exercise):
            if any(_is_faint(expected[key].output, t.tolerance) for key, t in check.trials.items()):
                yield f"In {check.name}, a result is so small that 0 would pass. Use .within(...)."


def _is_faint(output: Any, tolerance: float) -> bool:
    arrays = (as_numpy(leaf) for leaf in leaves(output) if is_array(leaf) or type(leaf) is float)
    sizes = (abs(array).max() for array in arrays if array.size and array.dtype.kind in "fc")
    return any(ROUNDING < size <= tolerance for size in sizes)


def _listed(lesson: Outline) -> set[str]:
    """The ids of its exercises, with any that this course has dropped."""
    homes = {shipped.home: shipped for shipped in catalog.built_in().values()}
    whole: Manifest = catalog.own(lesson.folder) or with_added(
        homes[lesson.manifest.home], lesson.folder
    )
    return {whole.sheet_id, *(exercise.id for exercise in whole.exercises)}


def _lesson_slips(lesson: Outline) -> Iterator[str]:
    cells = lesson.notebook["cells"]
    ids = Counter(tags(cell).get("grade_id") for cell in cells if any(tags(cell).values()))
    for name in (name for name, count in ids.items() if name and count > 1):
        yield f"{lesson.path}: two cells have the id {name}."
    for name in lesson.manual:
        if re.match(r"check\(", text_of(tagged(lesson.notebook)[name])):
            yield f"{lesson.path}: the cell {name} checks no exercise that {MANIFEST} lists."
    code = "\n".join(text_of(cell) for cell in cells if cell["cell_type"] == "code")
    known = {
        m.topic: asides.predictions(m) for m in (*catalog.built_in().values(), lesson.manifest)
    }
    for topic, name in _PREDICTION.findall(code):
        if name not in known.get(topic, ()):
            yield (
                f'{lesson.path}: predict("{topic}.{name}") should start with '
                f'"{lesson.manifest.topic}." and end with an entry of {PREDICTIONS}.'
            )


def _stops(lesson: Outline) -> Iterator[str]:
    """What would stop Run All: the lesson's own cells are parsed, and their imports tried."""
    for number, cell in enumerate(lesson.notebook["cells"], 1):
        if cell["cell_type"] != "code" or tags(cell).get("solution"):
            continue
        where = f"Cell {number} of {lesson.path.name}"
        for statement in statements(text_of(cell)):
            if statement.error:
                yield f"{where} is not valid Python: {statement.source.splitlines()[0]:.60}"
            elif statement.source.startswith(("import ", "from ")):
                try:
                    exec(statement.source, {"__builtins__": builtins_for(lesson.folder)})
                except Exception as error:
                    missing = getattr(error, "name", None)
                    if not (missing and (lesson.folder / missing).is_dir()):  # a kernel finds that
                        yield f"{where} will fail at `{statement.source:.60}`: {error}"


def _ban_slips(rules: Rules, materials: Materials, lesson: Outline) -> Iterator[str]:
    if rules.words and not uses_torch(materials, lesson):
        example = "numpy.linalg.qr or builtins.sorted"
        yield f"the ban on {rules.words[0]} needs the function's full name, such as {example}."
    for path in rules.functions:
        try:
            banned_function(path)
        except ValueError as error:
            yield f"{path} cannot be banned: {error}."


def _defined_twice(path: Path) -> Iterator[str]:
    """The second would take the place of the first in silence."""
    module = ast.parse(read_text(path))
    for body in (module.body, *(n.body for n in module.body if isinstance(n, ast.ClassDef))):
        names = Counter(n.name for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef))
        yield from (f"{path}: {name} is defined twice." for name in names if names[name] > 1)


def _idle_lines(path: Path) -> Iterator[str]:
    """A comparison without its `assert`, or a trial that is never run, passes every answer."""
    waiting: list[ast.AST] = [ast.parse(read_text(path))]
    for node in waiting:
        match node:
            case ast.Try() | ast.With():  # which may be there to see what a line raises
                pass
            case ast.Assert(test=ast.Tuple()):
                yield f"{path}, line {node.lineno}: an assert of (test, message) never fails."
            case ast.Expr(value=value):
                text = ast.unparse(value)
                if isinstance(value, ast.Compare | ast.BoolOp) or _ONLY_A_VALUE.match(text):
                    cure = "It may lack an assert, a yield, answer.agrees(...) or its brackets."
                    yield f"{path}, line {node.lineno}: `{text:.60}` has no effect. {cure}"
            case _:
                waiting += ast.iter_child_nodes(node)


def _unseeded(path: Path, checks: list[Check]) -> Iterator[str]:
    """A student's trial must be the one that was recorded, or every right answer would fail."""
    again = {c.name: c for c in vars(load_again(path)).values() if isinstance(c, Check)}
    for check in checks:
        one, other = ([*map(_inputs, c.trials.values())] for c in (check, again[check.name]))
        if not identical(one, other):
            yield f"{path}: {check.name} has other inputs at each run. Take them from Draw(1)."


def _inputs(trial: Trial) -> Any:
    steps = (action.arguments for action in trial.actions or ())
    calls = () if trial.judge else (trial.construction, trial.earlier, trial.arguments, *steps)
    return plain([[*map(unwrapped, arguments.values())] for arguments in calls if arguments])


def _unpaid(suite: ModuleType) -> list[str]:
    """Where none of an exercise's tests has a share, they share alike."""
    tests = dict(_tests(vars(suite), {}))
    shared = {marks.get("exercise") for marks in tests.values() if "points" in marks}
    return [
        name
        for name, marks in tests.items()
        if marks.get("exercise") in shared
        and marks.keys().isdisjoint({"points", "costs", "required", "skip", "xfail"})
    ]


def _tests(members: Mapping[str, Any], inherited: Marks) -> Iterator[tuple[str, Marks]]:
    for name, member in members.items():
        if name.startswith(("Test", "test")) and callable(member):
            marks = inherited | {mark.name: mark.args for mark in getattr(member, "pytestmark", ())}
            if isinstance(member, type):
                yield from _tests(vars(member), marks)
            else:
                yield member.__qualname__, marks
