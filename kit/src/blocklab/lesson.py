"""What a lesson's cells call."""

import inspect
import os
import textwrap
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from blocklab.catalog import KIT
from blocklab.errors import BlocklabError, ModelUnavailable

# Set in the namespace of an answer that is being checked, where a check must not start another.
UNDER_TEST = "__blocklab_under_test__"
# Holds, by name, the parts that `use_my_parts` has put in the place of stand-ins.
SWAPPED = "__blocklab_own_parts__"


def check(exercise_id: str) -> None:
    """Run the visible checks of one exercise on the definition in the calling notebook."""
    namespace = inspect.stack(0)[1].frame.f_globals
    if UNDER_TEST in namespace:
        return
    from blocklab.display import show_report
    from blocklab.visible import check_namespace

    report = check_namespace(exercise_id, namespace)
    # nbgrader's Validate looks for an exception; Run All should carry on without one.
    if os.environ.get("NBGRADER_VALIDATING") and not report.passed:
        raise _NotPassed(report.summary())
    show_report(report)


class _NotPassed(AssertionError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        lines = str(self).splitlines()  # Validate's dialog wraps none; indented ones are data
        return [line if line.startswith(" ") else textwrap.fill(line, 80) for line in lines]


def predict(question: str, guess: Any = ...) -> None:
    """Say at once whether a guess was right, and why. Predictions are not graded."""
    topic, _, name = question.partition(".")
    try:
        entry = tomllib.loads((KIT / "predictions" / f"{topic}.toml").read_text("utf-8"))[name]
    except (OSError, KeyError):
        raise BlocklabError(f"There is no prediction called {question!r}.") from None
    from blocklab.replies import same_reply

    if guess is ... or guess is None:
        print("Put your guess in place of the dots and run this cell again. It is not graded.")
    elif same_reply(repr(guess), entry["answer"]):
        print(f"Yes. {entry['why'].strip()}")
    else:
        print(f"Not quite: it is {entry['answer']}. {entry['why'].strip()}")


def use_my_parts(course: str | Path = "..") -> None:
    """Swap the calling notebook's stand-ins for the student's own parts, and say which are which.

    `course` holds the earlier assignments' folders. Checks and grading keep to the stand-ins.
    """
    namespace = inspect.stack(0)[1].frame.f_globals
    if UNDER_TEST in namespace:
        return
    from blocklab.own_parts import swap

    print(swap(namespace, Path(course)))


@contextmanager
def when_ready() -> Iterator[None]:
    """Let a demonstration wait for a working answer. Works with `with`, and as a decorator."""
    try:
        yield
    except NotImplementedError:
        print("This cell runs your own code. Finish the exercise above, then run it again.")
    except ModelUnavailable as fault:
        print(f"{fault}\nThe graded exercises need no model, so you can carry on.")
    except Exception as error:
        print(f"This cell runs your own code, and stopped at {type(error).__name__}: {error}")
        print("If the exercise's check above fails, start there. If not, tell your instructor.")
