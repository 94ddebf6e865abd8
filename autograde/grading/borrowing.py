"""Deciding here, whatever an answer's process reports, whether its result is borrowed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from autograde.materials.exams import USUAL
from blocklab.checking.compare import stop_if_borrowed
from blocklab.notebook.programs import Program
from blocklab.running.observation import Observation, Stopped, Subject
from blocklab.running.values import identical
from blocklab.trials import Trial

MOST_REPLAYED = 40  # trials
NEEDS_BUILT_IN = (
    "It does not run without something that the exercise bans, though its result does not seem to "
    "come from that. Perhaps it only tests itself against it."
)


@dataclass
class Recorded:
    subject: Subject
    seen: list[tuple[Trial, Observation]] = field(default_factory=list)

    def observe(self, trial: Trial) -> Observation:
        seen = self.subject.observe(trial)
        if len(self.seen) < MOST_REPLAYED:
            self.seen.append((trial, seen))
        return seen


def stop_if_it_moves(
    recorded: Recorded, program: Program, start: Callable[[Program], AbstractContextManager[Any]]
) -> None:
    """Where what is banned is nudged, and not from one ordinary process to the next."""

    def moved_in(other: Program) -> bool:
        with suppress(Stopped), start(other) as student:
            for trial, before in recorded.seen:
                now = student.observe(trial)
                if not (before.fault or now.fault or identical(before.result, now.result)):
                    return True
        return False

    if moved_in(replace(program, bans="nudged")) and not moved_in(program):
        stop_if_borrowed(Observation(borrowed="a built-in or a stand-in"))


def leans_on_stand_ins(program: Program) -> bool:
    """Those may use what the answer may not."""
    own = {name for step in program.steps for name in step.binds}
    given = {prefix + name for name in program.given for prefix in ("", USUAL)}  # as on a paper
    return any(map(program.mentions, given - own))
