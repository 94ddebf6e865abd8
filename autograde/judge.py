"""Scoring one coding exercise with the hidden suite, and explaining a failure."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import cast

from autograde.hidden.answer import Answer
from autograde.hidden.runner import Outcome, Suite
from autograde.result import CheckResult, ExerciseResult, ExerciseStatus
from autograde.sandbox.remote import RemoteSubject
from blocklab.catalog import Exercise
from blocklab.examine import examine
from blocklab.notebook.programs import Program
from blocklab.observation import Raised, Stopped, Subject

Start = Callable[[Program], AbstractContextManager[RemoteSubject]]
# Examples in feedback are drawn from this, so nothing a student reads comes from the course's seed.
PUBLIC_SEED = "public"
MAX_MESSAGE = 4000  # characters


@dataclass
class Judge:
    exercise: Exercise
    points: float
    reference: Subject
    suite: Suite
    seed: str
    start: Start  # runs a program in a fresh process
    notices: list[str] = field(default_factory=list)

    def __call__(self, program: Program) -> ExerciseResult:
        source = "\n\n".join(step.source for step in program.steps)
        try:
            with self.start(program) as student:
                self.notices = [_printable(notice) for notice in student.notices]
                outcomes = self._test(student, self.seed)
            result = self._scored(outcomes)
            if failed := [outcome for outcome in outcomes if outcome.failure]:
                result = self._explained(result, program, failed[0])
        except Stopped as stop:
            status = cast(ExerciseStatus, stop.status)
            result = ExerciseResult(status, 0.0, self.points, message=str(stop))
        return replace(result, message=_printable(result.message), source=source)

    def _test(self, student: Subject, seed: str) -> list[Outcome]:
        answer = Answer(self.exercise.name, student, self.reference)
        return self.suite.run(self.exercise.id, answer, seed)

    def _scored(self, outcomes: list[Outcome]) -> ExerciseResult:
        checks = [CheckResult(outcome.title, outcome.failure is None) for outcome in outcomes]
        if all(check.passed for check in checks):
            return ExerciseResult("passed", self.points, self.points, checks=checks)
        if barred := [outcome for outcome in outcomes if outcome.required and outcome.failure]:
            status: ExerciseStatus = "error" if isinstance(barred[0].failure, Raised) else "failed"
            return ExerciseResult(
                status, 0.0, self.points, checks=[CheckResult(barred[0].title, False)]
            )
        earned = sum(outcome.points for outcome in outcomes if outcome.failure is None)
        share = earned / sum(outcome.points for outcome in outcomes)
        return ExerciseResult("failed", round(share * self.points, 2), self.points, checks=checks)

    def _explained(
        self, result: ExerciseResult, program: Program, failed: Outcome
    ) -> ExerciseResult:
        """Look again in a process that has seen no hidden input, and so can give none away."""
        rule = f"Your answer breaks this rule: {failed.title}."
        try:
            with self.start(program) as student:
                report = examine(self.exercise, student)
                again = self._again(student, failed) if report.passed else None
        except Stopped as stop:
            return self._stopped_early(result, stop.status, str(stop), rule)
        if report.passed:
            message = f"{rule} {again or ''}".strip()
            return replace(result, message=message, mistake=getattr(again, "mistake", None))
        if not report.verdicts:
            return self._stopped_early(result, report.status, report.message, rule)
        return replace(
            result, message=report.message, mistake=report.mistake, boundary=report.boundary
        )

    def _again(self, student: Subject, failed: Outcome) -> AssertionError | None:
        outcomes = self._test(student, PUBLIC_SEED)
        failures = {outcome.test: outcome.failure for outcome in outcomes}
        return failures[failed.test]

    def _stopped_early(
        self, result: ExerciseResult, status: str, message: str, rule: str
    ) -> ExerciseResult:
        if status in ("missing", "banned", "timeout"):
            return ExerciseResult(cast(ExerciseStatus, status), 0.0, self.points, message=message)
        return replace(result, message=f"{rule} {message}")


def _printable(text: str) -> str:
    """A message may quote an exception, which may hold what no file or database can."""
    return text[:MAX_MESSAGE].replace("\0", "").encode("utf-8", "replace").decode()
