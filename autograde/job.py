"""What a worker needs to grade one submission: no database and no shared disk."""

from dataclasses import dataclass

CPU_SECONDS = 10


@dataclass(frozen=True)
class Job:
    assignment: str
    files: dict[str, bytes]  # by path within the submission's folder
    seed: str  # the course's secret
    cpu_seconds: int = CPU_SECONDS  # for each exercise; twice as long by the clock
