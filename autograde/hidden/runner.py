"""One pytest session that stays open, so that the suite is collected once for a whole class."""

import math
import os
import queue
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from autograde.hidden import fixtures
from autograde.hidden.slips import Slip
from autograde.sandbox.forks import SandboxFault
from blocklab.checking.answer import Answer
from blocklab.content.imports import explain, load_file
from blocklab.errors import BlocklabError
from blocklab.running.observation import Stopped

# These would take over the process's streams, signals and warnings, or only cost time.
_UNUSED = "cacheprovider capture debugging faulthandler logging terminal threadexception"
_UNUSED += " unraisableexception warnings junitxml stepwise doctest unittest subtests"


@dataclass(frozen=True)
class Outcome:
    test: str
    title: str
    points: float
    required: bool
    failure: AssertionError | None
    file: Path
    cost: float = 0.0  # the share of the score that failing it takes away
    exact: bool = False
    slips: frozenset[Slip] = frozenset()  # without which it would have passed

    @property
    def is_unfinished(self) -> bool:
        return getattr(self.failure, "mistake", None) == "unfinished"


class Suite:
    """pytest wants to own the loop, so it runs in a thread of its own and is handed the work."""

    def __init__(
        self, files: Collection[Path], load: Callable[[Path], ModuleType] = load_file
    ) -> None:
        self._modules = {file.resolve(): load(file) for file in files}
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._work = queue.SimpleQueue()
        self._collected: Future[None] = Future()
        self._items: dict[str, list[pytest.Item]] = {}
        self._raised: BaseException | None = None
        self._thread = threading.Thread(target=self._session, daemon=True)
        with pytest.MonkeyPatch.context() as environment, chdir("/"):
            for habit in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # a -k there would drop tests
                environment.delenv(habit, raising=False)
            self._thread.start()
            self._collected.result()

    def run(
        self, exercise_id: str, answer: Answer, seed: str, until_failure: bool = False
    ) -> list[Outcome]:
        """Run an exercise's tests. Raises whatever is not a test's failure."""
        items = self._items.get(exercise_id, [])
        if not (outcomes := self._hand_over(items, answer, seed, until_failure)):
            files = " or ".join(map(str, self._modules))
            raise BlocklabError(f'{files} has no test with @exercise("{exercise_id}") that runs.')
        return outcomes

    def passes(self, exercise_id: str, test: str, answer: Answer, seed: str) -> bool:
        """Run one of its tests again."""
        items = [item for item in self._items[exercise_id] if item.nodeid == test]
        return not any(outcome.failure for outcome in self._hand_over(items, answer, seed, False))

    def _hand_over(
        self, items: list[pytest.Item], answer: Answer, seed: str, until_failure: bool
    ) -> list[Outcome]:
        done: Future[list[Outcome]] = Future()
        self._work.put((lambda: self._run(items, answer, seed, until_failure), done))
        return done.result()

    def close(self) -> None:
        with chdir("/"):  # pytest ends by going back to where it started
            self._work.put(None)
            self._thread.join(5)

    def _session(self) -> None:
        options = ["-c", os.devnull, "--rootdir=/", "--noconftest", "--assert=plain"]
        options += ["--disable-plugin-autoload", "--import-mode=importlib"]
        options += [f"-pno:{plugin}" for plugin in _UNUSED.split()]
        try:
            pytest.main([*options, *map(str, self._modules)], plugins=[fixtures, self])
        finally:
            self._refuse("pytest could not start")

    def _refuse(self, cause: str) -> None:
        if not self._collected.done():
            self._collected.set_exception(BlocklabError(f"The hidden suite is broken: {cause}"))

    def _run(
        self, items: list[pytest.Item], answer: Answer, seed: str, until_failure: bool
    ) -> list[Outcome]:
        outcomes = []
        for item in items:
            self._raised = None
            item.config.stash[fixtures.CURRENT] = (answer, seed)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            raised: BaseException | None = self._raised
            is_excused = raised is not None and item.get_closest_marker("xfail") is not None
            if is_excused or isinstance(raised, pytest.skip.Exception | pytest.xfail.Exception):
                continue
            if isinstance(raised, Stopped | SandboxFault):
                raise raised
            if raised is not None and not isinstance(raised, AssertionError):
                raise BlocklabError(_slip(item, raised))
            outcomes.append(_outcome(item, raised))
            if raised and until_failure:
                break
        return outcomes

    @pytest.hookimpl(tryfirst=True)
    def pytest_collect_directory(self, path: Path, parent: pytest.Collector) -> pytest.Dir:
        """Never a package, whose __init__.py pytest would look up again before each test."""
        return pytest.Dir.from_parent(parent, path=path)

    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        """The file as it was loaded here, where it can import the course's other files."""
        if (module := self._modules.get(module_path)) is None:
            return None  # pytest passes by the files beside those that it was given
        collector = pytest.Module.from_parent(parent, path=module_path)
        collector.obj = module
        marks = getattr(module, "pytestmark", [])
        for mark in marks if isinstance(marks, list) else [marks]:
            collector.add_marker(mark)
        return collector

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._refuse(f"/{report.nodeid}: {report.longreprtext.splitlines()[-1]}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            if (mark := item.get_closest_marker("exercise")) and mark.args:
                self._items.setdefault(mark.args[0], []).append(item)
        if not self._collected.done():
            self._collected.set_result(None)
            while job := self._work.get():
                try:
                    job[1].set_result(job[0]())
                except BaseException as error:
                    job[1].set_exception(error)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        """Keep the exception itself: rendering a traceback costs more than the test did."""
        if call.excinfo and self._raised is None:
            error = call.excinfo.value
            is_fail = type(error) is pytest.fail.Exception
            self._raised = AssertionError(str(error)) if is_fail else error
        outcome: Any = "failed" if call.excinfo else "passed"
        when: Any = call.when
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, when)


def _outcome(item: pytest.Item, failure: AssertionError | None) -> Outcome:
    title = " ".join((item.function.__doc__ or item.name).split())  # type: ignore[attr-defined]
    required, exact = (item.get_closest_marker(name) is not None for name in ("required", "exact"))
    points, cost = _share(item, "points", math.inf), _share(item, "costs", 1)
    return Outcome(item.nodeid, title, points, required, failure, item.path, cost, exact)


def _share(item: pytest.Item, name: str, most: float) -> float:
    if (mark := item.get_closest_marker(name)) is None:
        return 0
    share = mark.args[0] if mark.args else None
    if not isinstance(share, int | float) or not 0 <= share <= most:
        wanted = {"points": ", as in @points(1)", "costs": " from 0 to 1, as in @costs(0.5)"}[name]
        raise BlocklabError(f"{item.path}: {item.name} should have a number{wanted}.")
    return share


def _slip(item: pytest.Item, error: BaseException) -> str:
    if isinstance(error, BlocklabError):
        return f"{item.path}: in {item.name}, {error}"
    if isinstance(error, pytest.FixtureLookupError):
        return f"{item.path}: {item.name} asks for {error.argname}; it can have answer and draw."
    return explain(error, item.path)
