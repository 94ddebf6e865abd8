"""What a worker needs to grade one submission: no database and no shared disk."""

from dataclasses import dataclass

from autograde.grading.result import ExerciseResult
from blocklab.content.manifest import SECONDS

CPU_SECONDS = SECONDS


@dataclass(frozen=True)
class Job:
    assignment: str
    files: dict[str, bytes]  # by path within the submission's folder
    seed: str  # the course's secret
    cpu_seconds: int = CPU_SECONDS  # for each exercise, scaled for one with a limit of its own
    student: str = ""  # whose exam paper it is graded as; if empty, whose it says that it is
    one_guess: bool = False  # whether a second notebook must not be a second try at the choices
    earlier: tuple[ExerciseResult, ...] = ()  # the student's last; kept where nothing has changed
