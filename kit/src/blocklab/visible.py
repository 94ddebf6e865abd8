"""Checking a student's work where they work: in a live notebook, or in a saved one."""

import _thread
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from blocklab import catalog, standins
from blocklab.bans import Rules
from blocklab.catalog import Assignment, Exercise
from blocklab.errors import BlocklabError
from blocklab.examine import examine, not_started
from blocklab.lesson import SWAPPED
from blocklab.loading import load
from blocklab.notebook.answers import Answers
from blocklab.notebook.programs import Program, judge_answer
from blocklab.observation import Stopped
from blocklab.observe import LocalSubject
from blocklab.report import Report, Verdict

SECONDS = 20  # for one exercise of a saved notebook


def check_namespace(exercise_id: str, namespace: dict[str, Any]) -> Report:
    """Check what a running notebook has defined, on the stand-ins that the grader will use."""
    swapped = [
        name for name, own in namespace.get(SWAPPED, {}).items() if namespace.get(name) is own
    ]
    with _replaced(namespace, {name: getattr(standins, name) for name in swapped}):
        return _check_namespace(exercise_id, namespace)


def _check_namespace(exercise_id: str, namespace: dict[str, Any]) -> Report:
    assignment = _assignment_with(exercise_id)
    exercise = assignment.exercise(exercise_id)
    if exercise.questions:
        answered = {q for q in exercise.questions if not _is_blank(namespace.get(q))}
        return _sheet_report(exercise, answered)
    given = assignment.given_to(exercise)
    report = _check_live(exercise, namespace, given)
    if report.passed:
        return report
    # An earlier answer may be to blame, and a mistake should be reported once.
    replaceable = [e for e in assignment.before(exercise) if e.name in standins.__all__]
    broken = [e.name for e in replaceable if not _check_live(e, namespace, given).passed]
    if not broken:
        return report
    with _replaced(namespace, {name: getattr(standins, name) for name in broken}):
        second = _check_live(exercise, namespace, given)
    return second if second.score >= report.score else report


def check_saved(answers: Answers, exercise: Exercise, done: dict[str, Report]) -> Report:
    """Check an answer in a saved notebook. `done` keeps the reports, for later exercises."""
    if exercise.id in done:
        return done[exercise.id]
    if exercise.questions:
        report = _sheet_report(exercise, set(answers.replies))
    elif not answers.started(exercise):
        report = not_started(exercise)
    else:
        earlier = answers.assignment.before(exercise)
        passed = [other.id for other in earlier if check_saved(answers, other, done).passed]
        report = judge_answer(answers, exercise, passed, partial(check_program, exercise))
    return done.setdefault(exercise.id, report)


def _assignment_with(exercise_id: str) -> Assignment:
    here = Path.cwd()
    known = sorted(catalog.built_in().values(), key=lambda a: not (here / a.notebook).exists())
    for assignment in (catalog.with_added(assignment, here) for assignment in known):
        if any(exercise.id == exercise_id for exercise in assignment.exercises):
            return assignment
    raise BlocklabError(f"There is no exercise called {exercise_id!r}.")


def _is_blank(reply: object) -> bool:
    return reply is None or reply is ...


def _sheet_report(exercise: Exercise, answered: set[str]) -> Report:
    if not answered.intersection(exercise.questions):
        return not_started(exercise)
    verdicts = [
        Verdict(q, f"{q} has an answer", None if q in answered else f"{q} has no answer yet.")
        for q in exercise.questions
    ]
    status = "passed" if answered.issuperset(exercise.questions) else "failed"
    closing = "This only sees that each question is answered. They are marked when you hand in."
    return Report(exercise.id, status, verdicts, closing=closing)


def _check_live(exercise: Exercise, namespace: dict[str, Any], given: tuple[str, ...]) -> Report:
    if exercise.name not in namespace:
        return not_started(exercise)
    rules = Rules(exercise.name, exercise.banned, given)
    report = examine(exercise, LocalSubject(namespace[exercise.name], namespace, rules))
    return not_started(exercise) if report.status == "missing" else report


def check_program(exercise: Exercise, program: Program) -> Report:
    try:
        # Unlike the grader's child, this process must outlive an answer that tries to end it.
        with _time_limit(), _replaced(vars(os), {"_exit": sys.exit, "abort": sys.exit}):
            return examine(exercise, load(program)[0])
    except Stopped as stop:
        return Report(exercise.id, stop.status, message=str(stop))


@contextmanager
def _replaced(namespace: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    before = {name: namespace[name] for name in values if name in namespace}
    namespace.update(values)
    try:
        yield
    finally:
        for name in values:
            del namespace[name]
        namespace.update(before)


@contextmanager
def _time_limit() -> Iterator[None]:
    """Interrupt an endless loop as Ctrl-C would, which works on every system."""
    expired = threading.Event()

    def interrupt() -> None:
        expired.set()
        _thread.interrupt_main()

    timer = threading.Timer(SECONDS, interrupt)
    timer.start()
    try:
        yield
    except KeyboardInterrupt:
        if not expired.is_set():
            raise
        message = f"Your code was still running after {SECONDS} seconds. Is there an endless loop?"
        raise Stopped("timeout", message) from None
    finally:
        timer.cancel()
