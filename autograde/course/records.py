"""What a course tells its callers. Every time is aware and in UTC."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from blocklab.errors import BlocklabError


class Refused(BlocklabError):
    """The course's policy does not allow this submission."""


class Conflict(BlocklabError):
    """Someone else has changed this since it was read. Nothing was written."""


class Kind(StrEnum):
    """The kinds of fact that the course itself reads, and their values. Any string is a kind."""

    ATTEMPT = "attempt"  # by its number: {"checksum", "mends"}
    GRADE = "grade"  # by the attempt's number: its autograded points
    REGRADE = "regrade"  # asked for, of one student or of all: {"attempts", "at"}
    MARK = "mark"  # by exercise: a Mark's fields, and the "checksum" and "work" that it judged
    EXTENSION = "extension"  # the student's own due time, in ISO 8601
    EXTRA_ATTEMPTS = "extra attempts"
    EXCUSED = "excused"
    DAYS_LATE = "days late"  # by the attempt's number: {"due", "days"}, as format 1 counted them
    ENROLLED = "enrolled"  # true on the roster, false once removed with nbgrader
    DROPPED = "dropped"
    SPELLING_OF = "spelling of"  # the id that this one, left by format 1, was merged into
    DETAILS = "details"  # the names and email that a page gave nbgrader's row, which holds
    SECTION = "section"
    ACCOMMODATION = "accommodation"  # an Accommodation's fields
    ROLE = "role"  # false once taken away
    LMS_USER = "LMS user"  # by the LMS's issuer: its id of this person
    RUBRIC = "rubric"  # by written answer: a list of each item's id, points and text
    REQUEST = "regrade request"  # by exercise: the "attempt", the "reason", and then the "reply"
    STARTED = "started"  # an exam: the fields of a sitting's Start
    ADDED_TIME = "added time"  # by number, from 1: {"minutes", "at"}
    FINISHED = "finished"  # when the student said so, in ISO 8601
    EXAM_OPEN = "open"  # by hand; false once shut
    EXAM_CODE = "proctor's code"
    PUBLISHED = "published"  # an exam's results
    RELEASED = "released"  # false once withdrawn
    POLICY = "policy"  # by key: what a page wrote in course.toml, which alone is in force
    LAYOUT = "layout"  # a Layout's fields


class Fact(NamedTuple):
    """Something that was said once, and is never changed or removed.

    The latest with the same kind, student, assignment and item holds. Those that do not apply are
    empty. A value is JSON, and None takes the earlier one back.
    """

    id: int  # counts up through the course
    time: datetime
    who: str
    kind: str
    student: str
    assignment: str
    item: str
    value: Any
    before: Any = None  # the value that it replaced; only a history fills this in

    @property
    def subject(self) -> tuple[str, str, str, str]:
        return self.kind, self.student, self.assignment, self.item


class State(StrEnum):
    NOT_SUBMITTED = "not submitted"
    QUEUED = "queued"
    GRADED = "graded"
    NEEDS_ATTENTION = "needs attention"  # unreadable, or the grader failed: never a zero
    TOO_LATE = "too late"  # all was handed in after the assignment closed
    EXCUSED = "excused"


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
    section: str = ""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


class Accommodation(NamedTuple):
    """What one student gets in every assignment."""

    days: int = 0  # added to each due and closing date
    attempts: int = 0  # added to each limit
    exam_time: float = 1.0  # multiplies each time limit


class Part(NamedTuple):
    """What the grader made of one exercise or written answer in an attempt."""

    score: float | None  # None if a person has to mark it
    status: str | None
    mistake: str | None
    work: str  # a digest of what the student wrote for it
    doubt: str = ""
    choices: dict[str, list[Any]] = {}  # as in its result, or as they count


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
    mends: int | None = None  # the number of the student's attempt whose files this one replaces
    own_version: str = field(default="", repr=False)  # of the course's own part in its grade
    parts_json: str = field(default="{}", repr=False)

    @cached_property
    def parts(self) -> dict[str, Part]:
        return {key: Part(*part) for key, part in json.loads(self.parts_json).items()}

    @property
    def original(self) -> int:
        """The number of the attempt that the student made."""
        return self.mends or self.number

    @property
    def state(self) -> State:
        if self.lane is not None:
            return State.QUEUED
        return State.NEEDS_ATTENTION if self.problem else State.GRADED

    @property
    def uses_attempt(self) -> bool:
        return not self.mends and (self.score is not None or not self.problem)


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

    due: datetime | None  # with their section, accommodation and extension
    extended: bool
    attempts_left: int | None  # None for no limit
    counts: str  # "best" or "last"
    late_penalty: float  # percent of the maximum, for each day begun
    feedback_open: bool  # whether the student may see scores and feedback now
    opens: datetime | None = None
    closes: datetime | None = None  # moved as far as `due` is
    grace_minutes: int = 0
    max_penalty: float = 100  # percent of the maximum
    minutes: float | None = None  # an exam's time limit, with any accommodation
    extra_attempts: int = 0  # granted for this assignment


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


class Total(NamedTuple):
    """One student's standing in the course, in percent. Excused work is left out."""

    student: str
    percent: float | None  # missing work is 0; None while some work has no grade yet
    so_far: float | None  # of what is graded or overdue, and whose score the student may see
    grace_days_left: int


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
    """A student's score in an assignment, with marks and penalty, before and after a regrade."""

    attempt: Attempt  # the one that counts afterwards
    before: float | None
    after: float
