"""Lets `pytest`, in an assignment's folder, run the visible checks on the saved notebook.

pytest loads this in every project of the environment, so it imports torch only once it has found
a notebook of this course.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from blocklab import catalog
from blocklab.catalog import Assignment, Exercise
from blocklab.errors import BlocklabError
from blocklab.notebook.files import Unreadable, read_cells
from blocklab.notebook.submission import Submission, guess_assignment, read_submission
from blocklab.report import HIDDEN_TESTS, Report

NOT_STARTED = "not started"
NOTICES = pytest.StashKey[list[str]]()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "Notebook | None":
    if file_path.suffix.lower() != ".ipynb" or not (assignment := _assignment_of(file_path)):
        return None
    assignment = catalog.with_added(assignment, file_path.parent)
    # As in the grader, one notebook of a folder counts, unless another is asked for by name.
    named = parent.session.isinitpath(file_path)
    paths = (
        [file_path]
        if named
        else sorted(
            p
            for p in file_path.parent.iterdir()
            if p.suffix.lower() == ".ipynb" and _assignment_of(p) == _assignment_of(file_path)
        )
    )
    found: Submission | Unreadable
    try:
        found = read_submission(assignment, {path.name: path.read_bytes() for path in paths})
    except Unreadable as fault:
        found = fault
    if file_path.name != (found.file if isinstance(found, Submission) else paths[0].name):
        return None
    return Notebook.from_parent(parent, path=file_path, found=found)


def _assignment_of(path: Path) -> Assignment | None:
    if assignment := catalog.built_in().get(path.parent.name):
        return assignment
    try:
        return guess_assignment(read_cells(path.name, path.read_bytes()).cells)
    except (Unreadable, OSError):
        return next((a for a in catalog.built_in().values() if a.notebook == path.name), None)


class Notebook(pytest.File):
    def __init__(self, *, found: Submission | Unreadable, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.found = found
        self.reports: dict[str, Report] = {}

    def collect(self) -> Iterator["VisibleCheck"]:
        if isinstance(self.found, Unreadable):
            raise self.CollectError(str(self.found))
        from blocklab.checks import checks_for

        self.config.stash.setdefault(NOTICES, []).extend(self.found.notices)
        for exercise in self.found.answers.assignment.exercises:
            for check in exercise.questions or [check.name for check in checks_for(exercise)]:
                name = f"{exercise.id}[{check}]"
                yield VisibleCheck.from_parent(self, name=name, exercise=exercise, check=check)

    def report(self, exercise: Exercise) -> Report:
        from blocklab.visible import check_saved

        assert isinstance(self.found, Submission)
        return check_saved(self.found.answers, exercise, self.reports)


class VisibleCheck(pytest.Item):
    parent: Notebook

    def __init__(self, *, exercise: Exercise, check: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.exercise, self.check = exercise, check

    def runtest(self) -> None:
        report = self.parent.report(self.exercise)
        if report.status == "missing":
            self.user_properties.append((NOT_STARTED, self.exercise.id))
            raise BlocklabError(f"Not started. {report.message}")
        if not report.verdicts:
            raise BlocklabError(report.message)
        problems = {verdict.name: verdict.problem for verdict in report.verdicts if verdict.problem}
        if self.check not in problems:
            return
        if self.check == next(iter(problems)) and not self.exercise.questions:
            raise BlocklabError(f"{report.message}\n{report.diagram()}".strip())
        if report.mistake:  # what the later checks see follows from it, and would mislead
            raise BlocklabError(f"Mend {self.exercise.id}[{next(iter(problems))}] first.")
        raise BlocklabError(problems[self.check])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, BlocklabError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"{self.exercise.id}: {self.check.replace('_', ' ')}"


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, Any] | None:
    """Not started is a failure, so the exit status says so, but it is counted and shown apart."""
    if report.failed and NOT_STARTED in dict(getattr(report, "user_properties", ())):
        return NOT_STARTED, "_", (NOT_STARTED.upper(), {"yellow": True})
    return None


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if NOTICES not in config.stash:
        return
    waiting = terminalreporter.stats.get(NOT_STARTED, [])
    exercises = dict.fromkeys(dict(report.user_properties)[NOT_STARTED] for report in waiting)
    to_do = [f"Not started: {', '.join(exercises)}."] if exercises else []
    for line in [*config.stash[NOTICES], *to_do, HIDDEN_TESTS]:
        terminalreporter.write_line(line)
