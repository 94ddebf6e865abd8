"""What is kept but not graded or not exported, and settling it."""

from collections import Counter
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from autograde.course import (
    Attempt,
    Conflict,
    Course,
    Mark,
    Standing,
    State,
    Student,
    notices,
    strays,
)
from autograde.course.views import reports
from autograde.course.views.overview import Snapshot, Tally
from blocklab.content.files import storable
from hub_config import enrolment
from hub_config.service.base import points
from hub_config.service.forms import FormPage, counted


class LooseEnds(NamedTuple):
    troubled: list[Attempt]
    unlisted: list[Student]
    spellings: list[list[str]]  # ids that may be one person's
    strays: list[tuple[str, str]]
    overrides: list[tuple[Standing, str]]  # given for other code, by exercise
    too_late: list[Standing]
    older: dict[str, int]  # by assignment, how many were graded by other tests than today's
    unbuilt: list[str]
    doubts: list[tuple[Standing, str]]  # by exercise


def loose_ends(course: Course, seen: Snapshot, tallies: dict[str, Counter[Tally]]) -> LooseEnds:
    """`tallies` are those of the whole class."""
    roll, older = seen.roll, Counter[str]()
    for name, counts in tallies.items():
        if graded := {tally: n for tally, n in counts.items() if tally.graded_by is not None}:
            version = course.materials.version(name)
            older[name] = sum(
                n for tally, n in graded.items() if version and tally.graded_by != version
            )
    listed, unlisted = (
        [own for student in among for own in seen.rows[student.id].unsettled] for among in roll[:2]
    )
    return LooseEnds(
        troubled=reports.unresolved(listed + unlisted),
        unlisted=roll.unlisted,
        spellings=notices.spellings(roll.listed),
        strays=[(storable(path), why) for path, why in course.strays()],
        overrides=[(own, key) for own in listed for key in own.lapsed],
        too_late=[own for own in listed if own.total.state == State.TOO_LATE],
        older=+older,
        unbuilt=[note for name in course.assignments() for note in notices.unbuilt(course, name)],
        doubts=[(own, key) for own in listed for key in own.doubts],
    )


class Attention(FormPage):
    template = "attention.html"

    def contents(self, *path: str) -> dict[str, Any]:
        course, seen = self.course, self.course.overview.read()
        loose = loose_ends(course, seen, seen.tallies(student.id for student in seen.roll.listed))
        return {
            "loose": loose,
            "students": seen.roll.listed,
            "assignments": course.assignments(),
            "work": {s.id: len(course.attempts(s.id)) for s in loose.unlisted},
        }

    def do_take_in(self) -> str:
        count = self.course.take_in()
        return f"Found {counted(count, 'new attempt')} in submitted/."

    def do_enrol(self) -> str:
        student = self.course.student(self.field("student"))
        enrolment.keep_class(self.course)
        self.course.add_students([student])
        return f"{student.id} is in the class."

    def do_drop(self) -> str:
        student = self.course.student(self.field("student")).id
        effect = "They cannot hand anything in. Their records stay, and you can undo this."
        self.ask("Drop", f"Drop {student}?", effect)
        self.course.drop(student)
        return f"{student} is dropped."

    def do_merge(self) -> str:
        other, into = (self.course.student(self.field(name)) for name in ("student", "into"))
        self.ask(
            "Merge",
            f"Give the work of {other.id} to {into.id}{f' ({into.name})' * bool(into.name)}?",
            f"{into.id} gets its attempts, with their times and marks, and {other.id} is dropped.",
            "This cannot be undone.",
        )
        copied = counted(self.course.merge(other.id, into.id), "attempt")
        return f"{into.id} has {copied} from {other.id}, who is dropped."

    def do_file(self) -> str:
        path, assignment = self.field("path"), self.field("for")
        student = self.course.student(self.field("student")).id
        effect = (
            f"It is a new attempt of theirs at {assignment}, on time unless it has a timestamp."
        )
        self.ask("Hand in", f"Hand in {path} for {student}?", effect)
        if not (attempt := strays.hand_in(self.course, path, student, assignment)):
            return f"{student} has handed in those very files. {path} is set aside."
        return f"Attempt {attempt.number} of {student} is being graded."

    def do_set_aside(self) -> str:
        path = self.field("path")
        effect = f"It moves to {strays.SHELF}/ in the course folder, and is not graded."
        self.ask("Set aside", f"Set {path} aside?", effect)
        return f"{path} is now in {strays.set_aside(self.course, path)}/."

    def do_settle_doubt(self) -> str:
        def decide(own: Standing, key: str) -> Mark:
            score = own.counted.parts[key].score if own.counted and self.field("keep") else 0.0
            return own.marks.get(key, Mark())._replace(points=score)

        return self.settle(lambda own: own.doubts, decide)

    def do_keep_override(self) -> str:
        def decide(own: Standing, key: str) -> Mark:
            title = (
                f"Give {own.total.student} {points(own.outdated[key].points)} for this {key} too?"
            )
            now = f"The grader's {points(own.exercises[key].score)} then no longer counts."
            self.ask("Keep", title, now)
            return own.outdated[key]

        return self.settle(lambda own: own.outdated, decide)

    def do_clear_override(self) -> str:
        return self.settle(
            lambda own: own.outdated, lambda own, key: own.outdated[key]._replace(points=None)
        )

    def settle(
        self,
        open_ones: Callable[[Standing], Container[str]],
        decide: Callable[[Standing, str], Mark],
    ) -> str:
        """Mark the form's exercise, if it is still as the page showed it."""
        student, assignment, key = map(self.field, ("student", "assignment", "exercise"))
        student, assignment = self.course.student(student).id, self.course.source(assignment).id
        with self.course.change() as change:
            own = change.standing(student, assignment)
            if key not in open_ones(own) or self.field("counted") != str(own.total.attempt_id):
                raise Conflict(f"{key} of {student} has changed since you opened this page.")
            change.mark(student, assignment, key, decide(own, key))
        self.course.publish(assignment, student)
        score = self.course.standing(student, assignment).exercises[key].score
        return f"{student} has {points(score)} for {key}."
