"""One pytest session that stays open, so that the suite is collected once for a whole class."""

import os
import queue
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from autograde.hidden import fixtures
from autograde.hidden.answer import Answer
from blocklab.errors import BlocklabError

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


class Suite:
    """pytest wants to own the loop, so it runs in a thread of its own and is handed the work."""

    def __init__(self, files: Collection[Path]) -> None:
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._work = queue.SimpleQueue()
        self._collected: Future[None] = Future()
        self._items: dict[str, list[pytest.Item]] = {}
        self._raised: BaseException | None = None
        for name, module in list(sys.modules.items()):  # an edited file must be read again
            if getattr(module, "__dict__", {}).get("__file__") in [str(file) for file in files]:
                del sys.modules[name]
        self._thread = threading.Thread(target=self._session, args=(files,), daemon=True)
        with pytest.MonkeyPatch.context() as environment:
            for habit in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # a -k there would drop tests
                environment.delenv(habit, raising=False)
            self._thread.start()
            self._collected.result()

    def run(
        self, exercise_id: str, answer: Answer, seed: str, until_failure: bool = False
    ) -> list[Outcome]:
        """Run an exercise's tests. Raises whatever is not a test's failure."""
        items = self._items.get(exercise_id)
        if not items:
            raise BlocklabError(f"The hidden suite has no test for {exercise_id}.")
        done: Future[list[Outcome]] = Future()
        self._work.put((lambda: self._run(items, answer, seed, until_failure), done))
        return done.result()

    def close(self) -> None:
        self._work.put(None)
        self._thread.join(5)

    def _session(self, files: Collection[Path]) -> None:
        options = ["-c", os.devnull, "--rootdir=/", "--noconftest", "--assert=plain"]
        options += ["--disable-plugin-autoload", "--import-mode=importlib"]
        options += [f"-pno:{plugin}" for plugin in _UNUSED.split()]
        try:
            pytest.main([*options, *map(str, files)], plugins=[fixtures, self])
        finally:
            self._refuse("pytest could not start")

    def _refuse(self, cause: str) -> None:
        if not self._collected.done():
            self._collected.set_exception(BlocklabError(f"The hidden suite is broken: {cause}"))

    def _run(
        self, items: list[pytest.Item], answer: Answer, seed: str, until_failure: bool
    ) -> list[Outcome]:
        items[0].config.stash[fixtures.CURRENT] = (answer, seed)
        outcomes = []
        for item in items:
            self._raised = None
            runtestprotocol(item, log=False, nextitem=None)
            raised: BaseException | None = self._raised
            if raised is not None and not isinstance(raised, AssertionError):
                raise raised
            share = item.get_closest_marker("points")
            title = " ".join((item.function.__doc__ or item.name).split())  # type: ignore[attr-defined]
            required = item.get_closest_marker("required") is not None
            outcomes.append(
                Outcome(item.nodeid, title, share.args[0] if share else 0, required, raised)
            )
            if raised and until_failure:
                break
        return outcomes

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._refuse(f"/{report.nodeid}: {report.longreprtext.splitlines()[-1]}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            if mark := item.get_closest_marker("exercise"):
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
            is_fail = isinstance(error, pytest.fail.Exception)
            self._raised = AssertionError(str(error)) if is_fail else error
        outcome: Any = "failed" if call.excinfo else "passed"
        when: Any = call.when
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, when)
