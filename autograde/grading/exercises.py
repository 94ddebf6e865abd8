"""Scoring the exercises of one notebook, in the lesson's order."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

from autograde.grading.basis import basis_of, files_digest
from autograde.grading.job import CPU_SECONDS, Job
from autograde.grading.judge import Judge, Marking
from autograde.grading.questions import Keys, mark_sheet
from autograde.grading.result import ExerciseResult
from autograde.hidden.references import reference_for
from autograde.materials import Materials, Outline
from autograde.materials.keys import read_keys
from autograde.sandbox.forks import WarmProcess
from autograde.sandbox.remote import Folder, RemoteSubject, sandboxed
from blocklab.content.files import decode
from blocklab.content.manifest import Exercise
from blocklab.notebook.answers import Answers
from blocklab.notebook.files import Unreadable
from blocklab.notebook.programs import Program, Step
from blocklab.notebook.readings import judge_answer, settled, steps_of
from blocklab.notebook.syntax import newer_syntax
from blocklab.running.halts import Halts
from blocklab.running.program import stand_ins

NOT_STARTED = "Not started: the notebook that was handed in has no answer to this."
PYTHON = "{}.{}".format(*sys.version_info)


@dataclass
class Scoring:
    materials: Materials
    lesson: Outline
    job: Job
    answers: Answers
    folder: Folder
    warm: WarmProcess
    marking: Callable[[Exercise], Marking] | None = None  # a sheet of questions needs none
    keys: Keys | None = None  # in place of the lesson's
    judge: type[Judge] = Judge
    notices: list[str] = field(default_factory=list)
    _halts: dict[tuple[int, int], Halts] = field(default_factory=lambda: defaultdict(Halts))
    _timed_out: bool = False

    def exercises(self) -> dict[str, ExerciseResult]:
        """Raises Unreadable where a person must decide."""
        scored: dict[str, ExerciseResult] = {}
        for exercise in self.lesson.manifest.exercises:
            points, start = self.lesson.points[exercise.id], partial(self._start, exercise)
            if exercise.questions:
                keys = self.keys or read_keys(self.materials.keys_file(exercise.topic))
                result = mark_sheet(self.answers, exercise, keys, points, start)
            else:
                passed = [name for name, earlier in scored.items() if earlier.status == "passed"]
                result = self._judge(exercise, settled(self.answers, passed))
            result = result or ExerciseResult("missing", 0.0, points, message=NOT_STARTED)
            if result.status != "passed" and self._may_be_owed_to_haste():
                result = replace(result, status="timeout")  # which earns the full limit
            scored[exercise.id] = result
        return scored

    def _judge(self, exercise: Exercise, passed: list[str]) -> ExerciseResult | None:
        tried: list[ExerciseResult] = []
        notices: dict[int, list[str]] = {}

        def judge(program: Program) -> ExerciseResult:
            result, notices[len(tried)] = self._try(exercise, program, passed, tried)
            tried.append(result)
            return result

        if not (best := judge_answer(self.answers, exercise, passed, judge)):
            return None
        result, program = best
        self.notices += notices[tried.index(result)]
        if result.status != "passed":
            self._require_known_syntax(exercise, program)
        return result

    def _try(
        self, exercise: Exercise, program: Program, passed: list[str], tried: list[ExerciseResult]
    ) -> tuple[ExerciseResult, list[str]]:
        """One way of running the notebook, and the notices on that."""
        assert self.marking
        start, lendable = partial(self._start, exercise), self._lendable(exercise, passed)
        terms = self.lesson.version, self.job.seed, self.warm.isolated, sorted(lendable)
        basis = basis_of(program, exercise, self._files_digest, *terms)
        if kept := next((result for result in self.job.earlier if result.basis == basis), None):
            return kept, []
        own = stand_ins(program.setting, self.lesson.folder).get(exercise.name)
        once = self.judge(self.marking(exercise), self.job.seed, start, lendable, own, tried)
        result = once(program)
        self._timed_out |= result.status == "timeout"
        is_halted = any(halts.known for halts in self._halts.values())
        is_whole_story = not (once.notices or is_halted or self._timed_out)
        return replace(result, basis=basis * is_whole_story), once.notices

    def _require_known_syntax(self, exercise: Exercise, program: Program) -> None:
        """An answer that a later Python would have run is not wrong."""
        tries = steps_of(self.answers, self.answers.definitions(exercise)[-3:], needed=())
        unread = [step for step in dict.fromkeys([*program.steps, *tries]) if step.error]
        modules = [
            Step(name, 1, decode(content), (), needed=True)
            for name, content in self.folder.own.items()
            if name.endswith(".py") and program.mentions(re.escape(PurePosixPath(name).stem))
        ]
        if fault := newer_syntax(unread[:5] + modules[:5], PYTHON):
            raise Unreadable(f"{fault} The grader has Python {PYTHON}.")

    def _start(self, exercise: Exercise, program: Program) -> AbstractContextManager[RemoteSubject]:
        seconds = math.ceil(exercise.seconds * self.job.cpu_seconds / CPU_SECONDS)
        limits = seconds, int(exercise.memory_mb)
        return sandboxed(self.warm, program, *limits, self.folder, self._halts[limits])

    @cached_property
    def _files_digest(self) -> str:
        return files_digest(self.folder, self.lesson.folder)

    def _may_be_owed_to_haste(self) -> bool:
        """Whether anything so far has run out of time, under a limit shorter than the usual."""
        halted = (status for halts in self._halts.values() for status, _ in halts.known.values())
        return self.job.cpu_seconds < CPU_SECONDS and (self._timed_out or "timeout" in halted)

    def _lendable(self, exercise: Exercise, passed: list[str]) -> dict[str, Any]:
        manifest, folder = self.lesson.manifest, self.lesson.folder
        failed = [e for e in manifest.before(exercise) if e.lend_reference and e.id not in passed]
        public = stand_ins(manifest.setting, folder) if failed else {}
        return {
            other.name: reference_for(self.materials, other, folder).definition
            for other in failed
            if other.name not in public
        }
