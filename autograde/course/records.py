"""What a course tells its callers. Every time is aware and in UTC."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import NamedTuple

from blocklab.errors import BlocklabError


class Refused(BlocklabError):
    """The course's policy does not allow this submission."""


class State(StrEnum):
    NOT_SUBMITTED = "not submitted"
    QUEUED = "queued"
    GRADED = "graded"
    NEEDS_ATTENTION = "needs attention"  # unreadable, or the grader failed: never a zero


class Lane(IntEnum):
    """The queue's priorities, most urgent first."""

    NEW = 0
    REGRADE = 1
    SLOW = 2  # ran out of time in the quick first pass


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_ids: dict[str, str] = field(default_factory=dict)  # any keys, such as "canvas_id"

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


@dataclass(frozen=True)
class Attempt:
    id: int
    student: str
    assignment: str
    number: int  # 1, 2, ... for this student and assignment, unreadable ones included
    time: datetime
    timed: bool  # False when it came with no time; `time` is then when it was found, never late
    checksum: str
    score: float | None  # autograded points, before marks and penalty; None if never graded
    problem: str  # why it needs attention, or ""
    suite_version: str
    sandboxed: bool
    lane: Lane | None  # None when it is not in the queue
    ticket: int  # goes up whenever it is queued again, so that an outdated result is dropped
    our_fault: bool  # the problem is the grader's, not the file's

    @property
    def state(self) -> State:
        if self.lane is not None:
            return State.QUEUED
        return State.NEEDS_ATTENTION if self.problem else State.GRADED

    @property
    def uses_attempt(self) -> bool:
        return self.score is not None or not self.problem


@dataclass(frozen=True)
class Receipt:
    attempt_id: int
    student: str
    assignment: str
    number: int
    time: datetime
    checksum: str
    untouched: list[str]  # the exercises that were as released
    exercises: int  # how many the assignment has
    attempts_left: int | None  # None for no limit
    days_late: int
    problem: str  # set if the file is unreadable: it is kept, and uses up no attempt


@dataclass(frozen=True)
class Terms:
    """The policy as it stands for one student and one assignment."""

    due: datetime | None  # with any extension
    extended: bool
    attempts_left: int | None  # None for no limit
    counts: str  # "best" or "last"
    late_penalty: float  # percent of the maximum, for each day begun
    feedback_open: bool  # whether the student may see scores and feedback now


class Score(NamedTuple):
    """One student's standing in one assignment."""

    student: str
    assignment: str
    state: State  # an earlier attempt may still count while a later one is queued or unreadable
    score: float | None  # with manual marks, extra credit and penalty; None (not 0) if ungraded
    max_score: float
    penalty: float  # in points
    attempts: int  # used
    attempt_id: int | None  # the one that counts
    time: datetime | None  # of that attempt, if it came with one
    unmarked: int  # cells that wait for a person's mark
    raw_score: float | None = None  # before the penalty


class ExerciseScore(NamedTuple):
    score: float | None  # with any manual mark and extra credit; None while it waits for a mark
    status: str | None  # the grader's; None for a cell that a person marks
    mistake: str | None


class ClassRow(NamedTuple):
    student: Student
    total: Score
    exercises: dict[str, ExerciseScore]  # by the keys of Outline.points and Outline.manual


class CommonMistake(NamedTuple):
    exercise: str
    mistake: str
    students: list[str]


class Mark(NamedTuple):
    """What a person added to one exercise or written answer."""

    points: float | None = None
    extra_credit: float | None = None
    comment: str = ""


class Move(NamedTuple):
    """An attempt's autograded score before and after a regrade."""

    attempt: Attempt
    before: float
    after: float
