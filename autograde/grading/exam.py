"""Grading an exam paper: each item by its own lesson's tests, against its own key."""

from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import replace

from autograde.grading.exercises import Scoring
from autograde.grading.job import Job
from autograde.grading.judge import Judge, Marking
from autograde.grading.result import ExerciseResult, Result
from autograde.grading.workspace import fitting, folder_of
from autograde.hidden.references import reference_for, variant_of
from autograde.hidden.runner import Outcome, Suite
from autograde.materials import Materials, Outline
from autograde.materials.exams import ANOTHERS, EXAMS, PAPERS, USUAL, Exam, Item, Paper, Variant
from autograde.materials.names import folded
from autograde.sandbox.forks import WarmProcess
from blocklab.content.manifest import Manifest
from blocklab.content.paper import SHEET, paper_in
from blocklab.notebook.answers import find_answers
from blocklab.notebook.files import Cell, Unreadable
from blocklab.notebook.programs import Program
from blocklab.notebook.statements import statements
from blocklab.notebook.submission import Submission, read_submission
from blocklab.running.observation import Stopped, Subject
from blocklab.running.subject import LocalSubject

WHOLE = 10_000.0  # an item's points while it is tested, so that rounding loses nothing
PLANTED = "What was wrong with the code that you were given:"
LEFT = "Not started: the code is as it was given."


class VariedMarking(Marking):
    left_out: tuple[str, ...] = ()

    def test(self, student: Subject, seed: str) -> list[Outcome]:
        return [o for o in super().test(student, seed) if name_of(o) not in self.left_out]


def name_of(outcome: Outcome) -> str:
    return outcome.test.partition("::")[2]


class ByExample(Judge):
    """The known mistakes, and the tests' titles, speak of the usual exercise."""

    def _explained(
        self, result: ExerciseResult, program: Program, failed: Outcome
    ) -> ExerciseResult:
        example = None
        with suppress(Stopped), self.start(program) as student:
            example = self._again(student, failed)
        message = str(example or "Your answer is wrong on some inputs.")
        return replace(result, message=message)


class Examiner:
    def __init__(
        self,
        materials: Materials,
        suite: Callable[[Outline], Suite],
        warm: Callable[[Manifest], WarmProcess],
    ) -> None:
        self.materials, self._suite, self._warm = materials, suite, warm
        self._markings: dict[object, VariedMarking] = {}

    def grade(self, job: Job, outline: Outline, result: Result) -> Result:
        """Raises Unreadable where a person must decide."""
        assert outline.exam
        outline.exam.require_built()
        found = read_submission(outline.manifest, job.files)
        claim = paper_in(job.files[found.file]).get("student")
        if not (student := job.student or claim) or not isinstance(student, str):
            raise Unreadable(f"{found.file} does not say whose paper it is.")
        paper = outline.exam.paper_of(student)
        notebooks = found, *found.rivals
        graded = [self._items(job, paper, one, result) for one in notebooks]
        best = max(graded, key=lambda one: one.score or 0)
        # Only one sheet is marked, or copies could try every choice. Homework has a q1 too.
        chosen = max(
            notebooks,
            key=lambda one: (
                SHEET not in one.untouched(),
                bool(paper_in(job.files[one.file])),
                one.file == best.file,
            ),
        )
        sheet = self._sheet(job, outline, paper, chosen) if paper.questions else {}
        return replace(best, exercises=sheet | best.exercises)

    def _items(self, job: Job, paper: Paper, found: Submission, result: Result) -> Result:
        notices = [*_whose(paper, found.file, job.files[found.file]), *found.notices]
        exercises = {}
        for item, variant in paper.items:
            cells = found.answers.cells
            tested, said = self.test(job, paper.exam, item, variant, cells, found.file)
            exercises[item.id] = priced(item, variant, tested)
            notices += said
        notices = [*dict.fromkeys(notices)]
        return replace(
            result, file=found.file, status="graded", notices=notices, exercises=exercises
        )

    def _sheet(
        self, job: Job, outline: Outline, paper: Paper, found: Submission
    ) -> dict[str, ExerciseResult]:
        keys = {name: own.key | {"hint": own.working} for name, own in paper.questions.items()}
        sheet = replace(outline, assignment=outline.manifest.arranged([SHEET], keys))
        folder, warm = folder_of(found.file, job.files, []), self._warm(outline.manifest)
        return Scoring(
            self.materials, sheet, job, found.answers, folder, warm, keys=keys
        ).exercises()

    def test(
        self, job: Job, exam: Exam, item: Item, variant: Variant, cells: list[Cell], file: str = ""
    ) -> tuple[ExerciseResult, list[str]]:
        """Out of WHOLE, before what takes no work is taken off; and the notices."""
        lesson = self.materials.lesson(item.lesson)
        parts = {part for other in exam.items for part in other.parts} - {item.name}
        manifest = replace(
            lesson.manifest,
            exercises=(lesson.manifest.exercise(item.id),),
            given=tuple(sorted(parts)),
            setting=replace(lesson.manifest.setting, prelude=exam.scope),
        )
        alone = replace(lesson, assignment=manifest, points={item.id: WHOLE})
        answers, warm = find_answers(manifest, cells), self._warm(lesson.manifest)
        folder = folder_of(file, job.files, fitting(self.materials.supporting_files(lesson)))
        with chdir(lesson.folder):  # where its data is
            marking = self.marking(lesson, item.id, variant)
            scoring = Scoring(
                self.materials,
                alone,
                replace(job, earlier=()),  # a lesson's version does not cover a paper's variant
                answers,
                folder,
                warm,
                lambda _: marking,
                judge=ByExample,
            )
            return scoring.exercises()[item.id], answers.notices + scoring.notices

    def marking(self, lesson: Outline, exercise_id: str, variant: Variant) -> VariedMarking:
        key = lesson.id, lesson.version, exercise_id, variant.answer, variant.left_out
        if key not in self._markings:
            exercise = lesson.manifest.exercise(exercise_id)
            reference = self.reference(lesson, exercise_id, variant.answer)
            self._markings[key] = VariedMarking(exercise, WHOLE, reference, self._suite(lesson))
            self._markings[key].left_out = variant.left_out
        return self._markings[key]

    def reference(self, lesson: Outline, exercise_id: str, answer: str) -> LocalSubject:
        """A paper's answer, which calls the references where a student's calls given parts."""
        exercise = lesson.manifest.exercise(exercise_id)
        usual = reference_for(self.materials, exercise, lesson.folder)
        renamed = {USUAL + name: value for name, value in usual.namespace.items()}
        usual = replace(usual, namespace={**renamed, **usual.namespace})
        return variant_of(usual, exercise, f"{lesson.manifest.setting.prelude}\n{answer}")

    def forget(self) -> None:
        self._markings.clear()


def priced(item: Item, variant: Variant, tested: ExerciseResult) -> ExerciseResult:
    """Only what goes beyond the homework's answer, and beyond the code that was given, earns."""
    if tested.status == "passed":
        return replace(tested, score=item.points, max_score=item.points, checks=[])
    gained = max(0.0, tested.score / WHOLE - variant.floor) / (1 - variant.floor)
    result = replace(tested, score=round(gained * item.points, 2), max_score=item.points, checks=[])
    if item.kind == "repair":
        if all(given.source in tested.source for given in statements(variant.starter)):
            result = replace(result, status="missing", score=0.0, message=LEFT)
        result = replace(result, message=f"{result.message}\n{PLANTED} {variant.fault}")
    return replace(result, doubt=result.doubt if result.score else "")


def _whose(paper: Paper, name: str, content: bytes) -> list[str]:
    claim = paper_in(content)
    if not claim or claim.get("fingerprint") == paper.fingerprint:
        return []
    if (claim.get("exam"), folded(str(claim.get("student")))) != (
        paper.exam.id,
        folded(paper.student),
    ):
        return [ANOTHERS]
    raise Unreadable(
        f"{name} is from another build of {paper.exam.id}, which asked other things. Restore that "
        f"build's {EXAMS}/{paper.exam.id}/{PAPERS} and regrade, or mark it by hand."
    )
