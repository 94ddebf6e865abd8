"""Where a student stands: one pure function of their facts and the policy.

Every page, export and row of nbgrader's shows its result. It runs no student's code, so a change
of policy needs no regrade.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from autograde.course import first_replies, policy, sitting
from autograde.course.layout import Layout
from autograde.course.policy import Rules, Said
from autograde.course.records import (
    Attempt,
    ExerciseScore,
    Kind,
    Mark,
    Part,
    Score,
    State,
    Total,
)
from autograde.course.settings import Policy, Settings

KINDS = (  # those that a standing depends on, beside the attempts
    Kind.MARK,
    Kind.EXTENSION,
    Kind.EXTRA_ATTEMPTS,
    Kind.EXCUSED,
    Kind.DAYS_LATE,
    Kind.SECTION,
    Kind.ACCOMMODATION,
    *sitting.KINDS,
)
NEVER = datetime.max.replace(tzinfo=UTC)
UNGRADED, NOTHING = Part(None, None, None, ""), Part(0.0, None, None, "")


class Scheme(NamedTuple):
    """What is the same for the whole class."""

    settings: Settings
    assignments: dict[str, tuple[Layout, Policy]]
    exams: Mapping[str, sitting.Announced] = {}


@dataclass(slots=True)
class Standing:
    """Of one student in one assignment."""

    layout: Layout
    rules: Rules
    attempts: Sequence[Attempt]  # oldest first
    counted: Attempt | None
    unresolved: list[Attempt]  # those that need attention
    grace_days: int  # spent on this assignment
    grace_days_before: int  # what those that were due earlier left
    total: Score = field(init=False)
    exercises: dict[str, ExerciseScore] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)  # those in force
    waiting: list[str] = field(default_factory=list)  # for a mark, or for another look
    # Marks given for other work. A written answer's holds meanwhile; an override does not.
    outdated: dict[str, Mark] = field(default_factory=dict)

    @property
    def lapsed(self) -> dict[str, Mark]:
        """Overrides that were given for other code, by exercise."""
        return {key: mark for key, mark in self.outdated.items() if key in self.layout.points}

    @property
    def doubts(self) -> dict[str, str]:
        """The grader's, by exercise, until a person marks it."""
        parts = self.counted.parts if self.counted else {}
        return {
            key: part.doubt
            for key, part in parts.items()
            if part.doubt and self.marks.get(key, Mark()).points is None
        }


def standings(
    student: str, attempts: Sequence[Attempt], said: Said, scheme: Scheme
) -> dict[str, Standing]:
    """By assignment. Grace days tie them together, so with any, `scheme` has to hold them all."""
    rules = {
        name: sitting.rules_for(scheme.settings, student, name, said, scheme.exams)
        if layout.exam
        else policy.rules_for(scheme.settings, own, name, said)
        for name, (layout, own) in scheme.assignments.items()
    }
    found, grace_days = {}, scheme.settings.policy.grace_days
    made = defaultdict(list)
    for attempt in attempts:
        made[attempt.assignment].append(attempt)
    for name in sorted(rules, key=lambda name: rules[name].due or NEVER):
        layout = scheme.assignments[name][0]
        found[name] = _standing(student, made[name], layout, rules[name], grace_days)
        grace_days -= found[name].grace_days
    return {name: found[name] for name in rules}


def _standing(
    student: str, attempts: list[Attempt], layout: Layout, rules: Rules, grace_days: int
) -> Standing:
    most, is_excused = layout.max_score, bool(rules.fact(Kind.EXCUSED))
    if rules.policy.choices == "first":
        attempts = first_replies.counted(attempts, layout)
    in_time = [attempt for attempt in attempts if not rules.is_too_late(attempt)]
    counted = _counted(in_time, rules, most, grace_days)
    penalty, spent = rules.cost(counted, most, grace_days) if counted else (0.0, 0)
    if is_excused:
        penalty, spent = 0.0, 0
    own = Standing(layout, rules, attempts, counted, _unresolved(in_time), spent, grace_days)
    _add_marks(own)
    raw = score = None
    if own.exercises and not is_excused:
        raw = round(sum(exercise.score or 0.0 for exercise in own.exercises.values()), 2)
        score = policy.total(raw, penalty)
    own.total = Score(
        student=student,
        assignment=rules.assignment,
        state=State.EXCUSED if is_excused else _state(own, in_time),
        score=score,
        max_score=most,
        penalty=penalty,
        attempts=sum(attempt.uses_attempt for attempt in attempts),
        attempt_id=counted.id if counted else None,
        time=counted.time if counted and counted.timed else None,
        unmarked=0 if is_excused else len(own.waiting),
        raw_score=raw,
    )
    return own


def _counted(attempts: list[Attempt], rules: Rules, most: float, grace_days: int) -> Attempt | None:
    def merit(attempt: Attempt) -> tuple[float, int, datetime, int]:
        if rules.policy.counts == "last":
            return 0, 0, attempt.time, attempt.original
        penalty, spent = rules.cost(attempt, most, grace_days)
        return round((attempt.score or 0) - penalty, 2), -spent, attempt.time, attempt.original

    # Mended files take their attempt's place once they are graded.
    graded = [*{a.original: a for a in attempts if a.score is not None}.values()]
    return graded[0] if len(graded) == 1 else max(graded, key=merit, default=None)


def _unresolved(attempts: list[Attempt]) -> list[Attempt]:
    """A later submission settles an unreadable one, but never a fault of the grader's, which may
    hide the best attempt. Mended files settle either."""
    made = {attempt.original: attempt for attempt in attempts}
    return [
        attempt
        for number, attempt in made.items()
        if attempt.problem and attempt.lane is None and (attempt.our_fault or number == max(made))
    ]


def _state(own: Standing, in_time: list[Attempt]) -> State:
    if not in_time:
        return State.TOO_LATE if own.attempts else State.NOT_SUBMITTED
    if any(attempt.lane is not None for attempt in in_time):
        return State.QUEUED
    return State.NEEDS_ATTENTION if own.unresolved else State.GRADED


def _add_marks(own: Standing) -> None:
    layout, counted, rules = own.layout, own.counted, own.rules
    parts, absent = (counted.parts, UNGRADED) if counted else ({}, NOTHING)
    for key in layout.keys:
        if given := rules.said.get((Kind.MARK, rules.assignment, key)):
            _add_mark(own, key, given, parts.get(key, UNGRADED))
    if not counted and all(mark[:2] == (None, None) for mark in own.marks.values()):
        return
    for key in layout.worth:
        score, status, mistake, *_ = parts.get(key, absent)
        if mark := own.marks.get(key):
            score = score if mark.points is None else mark.points
            score = None if score is None else score + (mark.extra_credit or 0)
        own.exercises[key] = ExerciseScore(score, status, mistake)
        if score is None or key in own.outdated:
            own.waiting.append(key)


def _add_mark(own: Standing, key: str, given: dict[str, Any], part: Part) -> None:
    mark = Mark(given["points"], given["extra_credit"], given["comment"])
    if own.counted:
        is_same = given["checksum"] == own.counted.checksum or given["work"] == part.work != ""
    elif not (is_same := not given["checksum"]):
        return  # it was for an attempt that has stopped counting
    if mark.points is not None and (not is_same or given.get("recheck")):
        own.outdated[key] = mark
    if not is_same and key in own.layout.points:
        mark = mark._replace(points=None)
    if mark != Mark():
        own.marks[key] = mark


def course_total(
    student: str, own: dict[str, Standing], settings: Settings, now: datetime
) -> Total:
    """By `weight` or, where course.toml gives none, by points."""
    whole, so_far, is_known = [], [], True
    for standing in own.values():
        score, rules = standing.total, standing.rules
        weight = rules.policy.weight if settings.is_weighted else score.max_score
        if not weight or not score.max_score or score.state == State.EXCUSED:
            continue
        if score.score is None and score.state in (State.QUEUED, State.NEEDS_ATTENTION):
            is_known = False
            continue
        whole.append((weight, (score.score or 0) / score.max_score))
        if rules.shows_feedback(now) and (score.score is not None or rules.is_overdue(now)):
            so_far.append(whole[-1])
    left = settings.policy.grace_days - sum(standing.grace_days for standing in own.values())
    return Total(student, _percent(whole) if is_known else None, _percent(so_far), left)


def _percent(shares: list[tuple[float, float]]) -> float | None:
    weights = sum(weight for weight, _ in shares)
    return round(100 * sum(w * share for w, share in shares) / weights, 2) if shares else None
