"""The path of one submission, from its files to a Result."""

import logging
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Self

import torch

from autograde.hidden.runner import Suite
from autograde.job import Job
from autograde.judge import Judge, Start
from autograde.materials import Lesson, Materials
from autograde.plain import grade_plain
from autograde.questions import mark_sheet, written_responses
from autograde.references import Remembering, reference_for
from autograde.result import ExerciseResult, Result
from autograde.sandbox.canary import prove_isolation
from autograde.sandbox.forks import SandboxFault, WarmProcess
from autograde.sandbox.remote import RemoteSubject, sandboxed
from blocklab.catalog import Exercise
from blocklab.notebook.programs import Program, judge_answer
from blocklab.notebook.submission import Unreadable, read_submission
from blocklab.observation import Subject

log = logging.getLogger(__name__)
NOT_STARTED = "Not started: the notebook that was handed in has no answer to this."
NO_SANDBOX = "This was graded with no sandbox."


class Grader:
    """Holds a warm sandbox and the collected suite. Grades one job at a time."""

    def __init__(self, materials: Materials, sandbox: bool = True) -> None:
        torch.set_num_threads(1)
        self.materials, self.sandbox = materials, sandbox
        self._suites: dict[tuple[str, str], Suite] = {}
        self._references: dict[tuple[str, str], Subject] = {}
        self._warm: WarmProcess | None = None
        self.warm_process()

    def grade(self, job: Job) -> Result:
        """Never raises: a fault of ours gives the status grader_error, and no score."""
        name = min(job.files, key=lambda name: not name.endswith(".ipynb"), default="")
        result = Result(name, job.assignment, "grader_error", sandboxed=self.sandbox)
        try:
            if self.materials.is_plain(job.assignment):
                return grade_plain(self.materials, job, self.sandbox)
            lesson = self.materials.lesson(job.assignment)
            result = replace(
                result, max_score=sum(lesson.points.values()), suite_version=lesson.version
            )
            return self._grade(job, lesson, result)
        except Unreadable as fault:
            return replace(result, status="unreadable", notices=[str(fault)])
        except Exception as error:
            log.debug("grading %s failed", name, exc_info=True)
            if isinstance(error, SandboxFault):
                self._close_sandbox()  # the next job gets a new one
            return replace(result, notices=[f"The grader failed: {type(error).__name__}: {error}"])

    def _grade(self, job: Job, lesson: Lesson, result: Result) -> Result:
        submission = read_submission(lesson.assignment, job.files)
        answers, notices = submission.answers, list(submission.notices)
        start: Start = partial(self._start, cpu_seconds=job.cpu_seconds)
        scored: dict[str, ExerciseResult] = {}
        for exercise in lesson.assignment.exercises:
            points = lesson.points[exercise.id]
            if not answers.started(exercise):
                scored[exercise.id] = ExerciseResult("missing", 0.0, points, message=NOT_STARTED)
            elif exercise.questions:
                keys = self.materials.keys_file(exercise.topic)
                scored[exercise.id] = mark_sheet(answers, exercise, keys, points, start)
            else:
                reference = self._reference(lesson, exercise)
                judge = Judge(exercise, points, reference, self._suite(lesson), job.seed, start)
                passed = [name for name, earlier in scored.items() if earlier.status == "passed"]
                scored[exercise.id] = judge_answer(answers, exercise, passed, judge)
                notices += judge.notices
        return replace(
            result,
            file=submission.file,
            status="graded",
            notices=notices + ([] if self.sandbox else [NO_SANDBOX]),
            exercises=scored,
            responses=written_responses(lesson, answers.cells),
        )

    def _start(self, program: Program, cpu_seconds: int) -> AbstractContextManager[RemoteSubject]:
        return sandboxed(self.warm_process(), program, cpu_seconds)

    def _suite(self, lesson: Lesson) -> Suite:
        key = (lesson.assignment.id, lesson.version)
        if key not in self._suites:
            topics = {exercise.topic for exercise in lesson.assignment.exercises}
            self._suites[key] = Suite([self.materials.file("suite", topic) for topic in topics])
        return self._suites[key]

    def _reference(self, lesson: Lesson, exercise: Exercise) -> Subject:
        key = (exercise.id, lesson.version)
        if key not in self._references:
            self._references[key] = Remembering(reference_for(self.materials, exercise))
        return self._references[key]

    def warm_process(self) -> WarmProcess:
        if self._warm is None:
            private = [self.materials.course] if self.materials.course else []
            warm = WarmProcess(self.sandbox, private)
            try:
                warm.wait_until_warm()
                if self.sandbox:
                    prove_isolation(warm, private)
            except BaseException:
                warm.close()
                raise
            self._warm = warm
        return self._warm

    def _close_sandbox(self) -> None:
        if self._warm:
            self._warm.close()
            self._warm = None

    def close(self) -> None:
        self._close_sandbox()
        while self._suites:
            self._suites.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()
