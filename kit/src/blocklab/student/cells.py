"""What a lesson's cells call."""

import inspect
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blocklab.content import asides, catalog
from blocklab.errors import BlocklabError
from blocklab.notebook import replies
from blocklab.notebook.programs import UNDER_TEST
from blocklab.student import history
from blocklab.student.waiting import when_ready as when_ready

if TYPE_CHECKING:
    from blocklab.student.debugging import Case
    from blocklab.student.paper import Paper

Named = str | Callable[..., Any]  # an exercise's id, the name in its heading, or the definition
_hints_given: Counter[str] = Counter()
_paper: "Paper | None" = None  # the exam that this kernel is sitting
UNCHECKED = "This paper has no visible checks. Try your answer on examples of your own."
history.watch()


def use_paper(exam: str) -> None:
    """Define the parts that an exam paper gives, and make `check` hold answers to its terms."""
    global _paper
    namespace = inspect.stack(0)[1].frame.f_globals
    if UNDER_TEST in namespace:
        return
    from blocklab.student.paper import Paper

    _paper = Paper.of(exam, Path.cwd())
    _paper.define_parts(namespace)


def _is_off(name: str) -> bool:
    """In the grader, and in an exam, where it would speak of the homework."""
    if UNDER_TEST in inspect.stack(0)[2].frame.f_globals:
        return True
    if _paper:
        print(f"{name}() is off in an exam. All the help that your paper allows is on it.")
    return _paper is not None


def check(exercise_id: Named) -> None:
    """Run the visible checks of one exercise on the definition in the calling notebook."""
    namespace = inspect.stack(0)[1].frame.f_globals
    if UNDER_TEST in namespace:
        return
    from blocklab.student.cards import show_report
    from blocklab.student.self_check import check_namespace

    if _paper:
        report = _paper.check(exercise_id, namespace)
    else:
        report = check_namespace(catalog.id_of(exercise_id, Path.cwd()), namespace)
    if report is None:
        print(UNCHECKED)
        return
    namespace.setdefault(history.CHECKED, set()).add(report.exercise)
    # nbgrader's Validate looks for an exception; Run All should carry on without one.
    if os.environ.get("NBGRADER_VALIDATING") and not report.passed:
        raise _NotPassed(report.wrapped())
    if report.verdicts and not (report.passed or _paper):
        steps = _next_steps(report.exercise, namespace)
        report = replace(report, closing=f"{steps}\n{report.closing}".strip())
    show_report(report)


def _next_steps(exercise_id: str, namespace: dict[str, Any]) -> str:
    manifest = catalog.having(exercise_id, Path.cwd())
    offers = {}
    if exercise_id in asides.hints(manifest):
        offers["hint"] = "gives a hint"
    if not manifest.exercise(exercise_id).questions:
        offers["debug"] = "hands you a failing trial"
    listed = ", and ".join(f'{name}("{exercise_id}") {what}' for name, what in offers.items())
    lacking = ", ".join(name for name in offers if name not in namespace)
    first = lacking and f" First run: from blocklab import {lacking}"
    return listed and f"Stuck? {listed}.{first}"


class _NotPassed(AssertionError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return str(self).splitlines()


def predict(question: str, guess: Any = ...) -> None:
    """Say at once whether a guess was right, and why. Predictions are not graded."""
    topic, _, name = question.partition(".")
    found = (asides.predictions(m) for m in catalog.nearby(Path.cwd()) if m.topic == topic)
    if (entry := next(found, {}).get(name)) is None:
        raise BlocklabError(f"There is no prediction called {question!r}.")
    if guess is ... or guess is None:
        print("Put your guess in place of the dots and run this cell again. It is not graded.")
    elif replies.is_right(repr(guess), entry):
        print(f"Yes. {entry['why'].strip()}")
    else:
        print(f"Not quite: it is {replies.as_text(entry['answer'])}. {entry['why'].strip()}")


def hint(exercise_id: Named) -> None:
    """Show an exercise's hints: one more with each call."""
    if _is_off("hint"):
        return
    exercise_id = catalog.id_of(exercise_id, Path.cwd())
    steps = asides.hints(catalog.having(exercise_id, Path.cwd())).get(exercise_id, ())
    _hints_given[exercise_id] += 1
    for n, step in enumerate(steps[: _hints_given[exercise_id]], 1):
        print(f"Hint {n} of {len(steps)}: {step.strip()}")
    if not steps:
        print(f"{exercise_id} has no hints beyond its text and its checks.")
    elif _hints_given[exercise_id] < len(steps):
        print("Run this again for the next one.")


def practice(reply: Any = ..., *, about: str | int = "") -> None:
    """Give a new problem or, with a reply, mark the open one and work it out. It is not graded.

    `about` keeps to a kind of problem, such as "shape" or "audit", or to a lesson, such as "04".
    """
    if _is_off("practice"):
        return
    from blocklab.student.drill import respond

    respond(reply, about)


def debug(exercise_id: Named, number: int = 1) -> "Case | None":
    """Hand over a visible trial that the answer fails, and draw where the results differ.

    The first is the one that the check shows; `number` picks another.

        case = debug("momentum")
        case.module(**case.inputs) - case.expected
    """
    if _is_off("debug"):
        return None
    from blocklab.student.debugging import show_case

    namespace = inspect.stack(0)[1].frame.f_globals
    return show_case(catalog.id_of(exercise_id, Path.cwd()), number, namespace)


def progress(course: str | Path | None = None) -> None:
    """Show how far each assignment has got. `course` holds their folders, if not the usual one."""
    if _is_off("progress"):
        return
    from blocklab.student.overview import show_progress

    show_progress(course, inspect.stack(0)[1].frame.f_globals)


def use_my_parts(course: str | Path = "..") -> None:
    """Swap the calling notebook's stand-ins for the student's own parts, and say which are which.

    `course` holds the earlier assignments' folders. Checks and grading keep to the stand-ins.
    """
    namespace = inspect.stack(0)[1].frame.f_globals
    if UNDER_TEST in namespace:
        return
    from blocklab.student.own_parts import swap

    print(swap(namespace, Path(course)))
