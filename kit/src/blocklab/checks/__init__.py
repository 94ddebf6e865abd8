"""The visible checks, one module per topic. A check's docstring is its title.

A `recorded` check yields trials, whose right outcomes were recorded from the reference. They are
also what a wrong answer is recognised by, so they start tiny and vary one thing at a time.
A `rule` check is for answers that are random: it looks at the answer and raises `Wrong` itself.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from blocklab import compare
from blocklab.catalog import Exercise
from blocklab.faults import mistake, sentence
from blocklab.modules import load_file
from blocklab.observation import Raised, Subject
from blocklab.trials import Trial


@dataclass(frozen=True)
class Check:
    exercises: tuple[str, ...]
    function: Callable[..., Any]
    is_rule: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def title(self) -> str:
        return " ".join((self.function.__doc__ or self.name).split())

    @cached_property
    def trials(self) -> dict[str, Trial]:
        listed = () if self.is_rule else self.function()
        return {f"{self.name}/{n}": trial for n, trial in enumerate(listed)}


def recorded(*exercises: str) -> Callable[[Callable[[], Iterable[Trial]]], Check]:
    return lambda function: Check(exercises, function, is_rule=False)


def rule(*exercises: str) -> Callable[[Callable[[Subject], None]], Check]:
    return lambda function: Check(exercises, function, is_rule=True)


def checks_for(exercise: Exercise) -> list[Check]:
    found = vars(load_file(exercise.checks_file)).values()
    return [check for check in found if isinstance(check, Check) and exercise.id in check.exercises]


def output_of(answer: Subject, trial: Trial, like: Any) -> Any:
    """For a rule: the trial's output, once it is known to have the types and shapes of `like`."""
    seen = answer.observe(trial)
    compare.stop_if_borrowed(seen)
    if seen.fault:
        raise Raised(sentence(seen.fault), mistake(seen.fault))
    compare.check_unchanged(seen)
    compare.check_form(like, seen.output)
    return seen.output
