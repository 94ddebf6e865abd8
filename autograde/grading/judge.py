"""Scoring one coding exercise with the hidden suite, and explaining a failure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from autograde.grading import borrowing, pasting, pricing
from autograde.grading.result import ExerciseResult
from autograde.hidden.forgiving import Forgiving
from autograde.hidden.references import Remembering
from autograde.hidden.runner import Outcome, Suite
from autograde.hidden.transcripts import Transcripts
from autograde.sandbox.conversation import Conversation, Diverged
from blocklab.checking.answer import Answer
from blocklab.checking.compare import Unsound
from blocklab.checking.visible import examine
from blocklab.content.files import storable
from blocklab.content.manifest import Exercise
from blocklab.notebook.programs import Program, Status
from blocklab.notebook.readings import rank
from blocklab.running.observation import Stopped, Subject


class Loaded(Subject, Protocol):
    notices: list[str]  # on loading it
    has_missed: bool  # something that was removed from its process
    conversation: Conversation


Start = Callable[[Program], AbstractContextManager[Loaded]]
# Examples in feedback are drawn from this, so nothing a student reads comes from the course's seed.
PUBLIC_SEED = "public"
MAX_MESSAGE = 4000  # characters


class Marking:
    """What one exercise is marked with, for a whole class."""

    def __init__(self, exercise: Exercise, points: float, reference: Subject, suite: Suite) -> None:
        self.exercise, self.points = exercise, points
        self._reference, self._remembered, self._suite = reference, Remembering(reference), suite
        self.transcripts = Transcripts()
        self._unsound: dict[str, list[str]] = {}
        self._telltales: pasting.Shapes | None = None

    def telltales(self, stand_in: Any) -> pasting.Shapes:
        if self._telltales is None:
            reference = getattr(self._reference, "definition", None)
            self._telltales = pasting.telltales(self.exercise.name, stand_in, reference)
        return self._telltales

    def test(self, student: Subject, seed: str) -> list[Outcome]:
        """Each test that fails is run once more, to see whether small slips are its only cause."""
        subject = Forgiving(student, self._remembered)
        answer = Answer(self.exercise.name, subject, self._remembered)
        outcomes = self._suite.run(self.exercise.id, answer, seed)
        if not subject.has_returned:  # a stub earns nothing from tests that never call it
            outcomes = [replace(o, required=o.required or o.is_unfinished) for o in outcomes]
        with suppress(Stopped):  # a second look must not cost what the first has earned
            for n, outcome in enumerate(outcomes):
                subject.forgiven = set()
                if outcome.failure and self._suite.passes(
                    self.exercise.id, outcome.test, answer, seed
                ):
                    outcomes[n] = replace(outcome, slips=frozenset(subject.forgiven))
        if subject.has_overwritten and not self._remembered.has_overwritten:
            outcomes.append(pricing.overwriting(outcomes[0].file))
        return outcomes

    def unsound_tests(self, seed: str) -> list[str]:
        """The tests that the reference itself fails. They must cost nobody anything."""
        if seed not in self._unsound:
            self._unsound[seed] = [
                f"{outcome.file}: the reference for {self.exercise.id} does not pass "
                f"{outcome.test.rpartition('::')[2]}. {' '.join(str(outcome.failure).split()):.200}"
                for outcome in self.test(self._reference, seed)
                if outcome.failure
            ]
        return self._unsound[seed]


@dataclass
class Judge:
    marking: Marking
    seed: str
    start: Start  # runs a program in a fresh process
    lendable: dict[str, Any]  # the references of earlier exercises that the student has not passed
    stand_in: Any = None  # the exercise's own
    earlier: Sequence[ExerciseResult] = ()  # of other ways to run the notebook
    notices: list[str] = field(default_factory=list)
    _doubt: str = ""
    _is_loaded: bool = False

    def __call__(self, program: Program) -> ExerciseResult:
        own = {name for step in program.steps for name in step.binds}
        lent = {
            n: part for n, part in self.lendable.items() if n not in own and program.mentions(n)
        }
        sources = [step.source for step in program.steps]
        signs = self.marking.telltales(self.stand_in) if self.stand_in else pasting.Shapes()
        likeness = pasting.verdict(program.name, sources, signs)
        self._doubt = pasting.LIKE_STAND_IN if likeness else ""
        if likeness == "pasted":
            result = self._nothing("banned", pasting.PASTED)
        else:
            result = self._with_loan(replace(program, lent=lent)) if lent else self._judge(program)
        return replace(
            result,
            message=storable(result.message[:MAX_MESSAGE]),
            source="\n\n".join(sources),
            doubt=self._doubt if result.score else "",
        )

    def _tested(self, program: Program) -> list[Outcome]:
        """First with all that is banned removed, so that no report has to be believed."""
        if not (program.banned or self.stand_in):
            return self._run(program)[0]
        try:
            outcomes, has_missed = self._run(replace(program, bans="removed"))
            if not (has_missed and any(outcome.failure for outcome in outcomes)):
                return outcomes
        except Stopped as stop:
            if stop.status in ("timeout", "banned"):
                raise
        with self._started(program) as student:
            outcomes = self.marking.test(recorded := borrowing.Recorded(student), self.seed)
        borrowing.stop_if_it_moves(recorded, program, self.start)
        if not borrowing.leans_on_stand_ins(program):
            self._doubt = borrowing.NEEDS_BUILT_IN
        return outcomes

    def _run(self, program: Program) -> tuple[list[Outcome], bool]:
        try:
            with self._started(program) as student:
                test = partial(self.marking.test, student, self.seed)
                outcomes = self.marking.transcripts.outcomes(student.conversation, self.seed, test)
                return outcomes, student.has_missed
        except Diverged:
            return self._run(program)

    @contextmanager
    def _started(self, program: Program) -> Iterator[Loaded]:
        self._is_loaded = False
        with self.start(program) as student:
            self._is_loaded = True
            self.notices = [] if program.lent else list(map(storable, student.notices))
            yield student

    def _judge(self, program: Program) -> ExerciseResult:
        try:
            outcomes = self._tested(program)
        except Stopped as stop:
            return self._nothing(stop.status, str(stop))
        result, failed = self._scored(outcomes)
        is_outdone = program.is_whole and any(rank(own) >= rank(result) for own in self.earlier)
        return self._explained(result, program, failed) if failed and not is_outdone else result

    def _scored(self, outcomes: list[Outcome]) -> tuple[ExerciseResult, Outcome | None]:
        """And the failure that costs most. Nothing after this changes the score."""
        if any(o.failure for o in outcomes) and (unsound := self.marking.unsound_tests(self.seed)):
            raise Unsound(unsound[0].strip())
        return pricing.priced(outcomes, self.marking.points)

    def _explained(
        self, result: ExerciseResult, program: Program, failed: Outcome
    ) -> ExerciseResult:
        """Look again in a process that has seen no hidden input, and so can give none away."""
        rule = _rule(failed)
        try:
            with self.start(program) as student:
                report = examine(self.marking.exercise, student)
                again = self._again(student, failed) if report.passed else None
        except Stopped as stop:
            return _stopped_early(result, stop.status, str(stop), rule)
        if report.passed:
            message = f"{rule} {again or ''}".strip()
            return replace(result, message=message, mistake=getattr(again, "mistake", None))
        if not report.verdicts:
            return _stopped_early(result, report.status, report.message, rule)
        return replace(
            result, message=report.message, mistake=report.mistake, boundary=report.boundary
        )

    def _again(self, student: Subject, failed: Outcome) -> AssertionError | None:
        outcomes = self.marking.test(student, PUBLIC_SEED)
        return next((o.failure for o in outcomes if o.test == failed.test), None)

    def _with_loan(self, program: Program) -> ExerciseResult:
        """The answer could read a reference here, so none of its own words reach the student."""
        names = " and ".join(program.lent)
        loan = f"It was tried with a working {names} in place of yours."
        try:
            outcomes = self._tested(program)
        except Stopped as stop:
            if self._is_loaded:  # the words are then ours
                return self._nothing(stop.status, f"{stop} {loan}")
            return self._nothing(stop.status, self._why_not_loaded(replace(program, lent={})))
        result, failed = self._scored(outcomes)
        if failed is None:
            return result
        if result.status == "missing":
            return replace(result, message=f"{program.name} is not finished.")
        said, mistake = "", None
        with suppress(Stopped), self.start(program) as student:
            report = examine(self.marking.exercise, student)
            said, mistake = report.known, report.mistake
        said = said or f"{_rule(failed)} Mend {names}, and the check cell will show more."
        return replace(result, message=f"{said} {loan}", mistake=mistake)

    def _why_not_loaded(self, program: Program) -> str:
        try:
            with self.start(program):
                return "Your cell stopped before it had run to its end."
        except Stopped as stop:
            return str(stop)

    def _nothing(self, status: Status, message: str) -> ExerciseResult:
        return ExerciseResult(status, 0.0, self.marking.points, message=message)


def _stopped_early(
    result: ExerciseResult, status: Status, message: str, rule: str
) -> ExerciseResult:
    """Where nothing was earned anyway, the diagnosis may say better why."""
    if status in ("missing", "banned") and not result.score:
        return replace(result, status=status, message=message, checks=[])
    return replace(result, message=f"{rule} {message}")


def _rule(failed: Outcome) -> str:
    return f"Your answer breaks this rule: {failed.title}."
