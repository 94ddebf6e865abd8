"""Lets `pytest`, in an assignment's folder, run the visible checks on the saved notebook.

pytest loads this in every project of the environment, so it imports NumPy only once it has found
an assignment's notebook.
"""

from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import pytest

from blocklab.checking.report import HIDDEN_TESTS, Report
from blocklab.content.manifest import Exercise, Manifest
from blocklab.errors import BlocklabError
from blocklab.notebook.submission import Submission, read_submission
from blocklab.notebook.whose import manifest_of

NOT_STARTED = "not started"
NOTEBOOKS = pytest.StashKey[list[Submission]]()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "Notebook | None":
    if file_path.suffix.lower() != ".ipynb":
        return None
    found: Submission | BlocklabError
    paths = [file_path]
    try:
        if not (manifest := manifest_of(file_path)):
            return None
        # As in the grader, one notebook of a folder counts, unless another is asked for by name.
        if not parent.session.isinitpath(file_path):
            beside = (p for p in file_path.parent.iterdir() if p.suffix.lower() == ".ipynb")
            paths = sorted(path for path in beside if _is_for(manifest, path))
        found = read_submission(manifest, {path.name: path.read_bytes() for path in paths})
        if found.rivals:
            from blocklab.student.self_check import better_notebook

            found = better_notebook(found)
    except BlocklabError as fault:
        found = fault
    if file_path.name != (found.file if isinstance(found, Submission) else paths[0].name):
        return None
    return Notebook.from_parent(parent, path=file_path, found=found)


def _is_for(manifest: Manifest, path: Path) -> bool:
    with suppress(BlocklabError):
        return manifest_of(path) == manifest
    return False


class Notebook(pytest.File):
    def __init__(self, *, found: Submission | BlocklabError, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.found = found
        self.reports: dict[str, Report] = {}
        self.told_by: dict[str, str] = {}  # for each exercise, the test that shows its message

    def collect(self) -> Iterator["VisibleCheck"]:
        if isinstance(self.found, BlocklabError):
            raise self.CollectError(str(self.found))
        from blocklab.checking.checks import checks_for

        self.config.stash.setdefault(NOTEBOOKS, []).append(self.found)
        for exercise in self.found.answers.manifest.exercises:
            try:
                with chdir(self.path.parent):
                    checks = exercise.questions or [c.name for c in checks_for(exercise)]
            except BlocklabError as fault:
                raise self.CollectError(str(fault)) from None
            for check in checks:
                name = f"{exercise.id}[{check}]"
                yield VisibleCheck.from_parent(self, name=name, exercise=exercise, check=check)

    def report(self, exercise: Exercise) -> Report:
        from blocklab.student.self_check import check_saved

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
        problems = {verdict.name: verdict.problem for verdict in report.verdicts if verdict.problem}
        if report.verdicts and self.check not in problems:
            return
        if report.verdicts and self.exercise.questions:
            raise BlocklabError(problems[self.check])
        if (first := self.parent.told_by.setdefault(self.exercise.id, self.name)) != self.name:
            raise BlocklabError(f"See {first}.")
        raise BlocklabError(f"{report.message}\n{report.diagram()}".strip())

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
    if NOTEBOOKS not in config.stash:
        return
    waiting = terminalreporter.stats.get(NOT_STARTED, [])
    exercises = dict.fromkeys(dict(report.user_properties)[NOT_STARTED] for report in waiting)
    to_do = [f"Not started: {', '.join(exercises)}."] if exercises else []
    notices = (
        n for found in config.stash[NOTEBOOKS] for n in found.notices + found.answers.notices
    )
    for line in [*dict.fromkeys(notices), *to_do, HIDDEN_TESTS]:
        terminalreporter.write_line(line)
