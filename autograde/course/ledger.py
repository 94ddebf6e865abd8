"""Reading what `standings` needs from the database, and appending facts in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from autograde.course import facts, journal, layout, rows, sitting, students
from autograde.course.folder import Folder
from autograde.course.layout import Layout
from autograde.course.records import Attempt, Fact, Kind, Mark, Student
from autograde.course.standings import KINDS, Scheme, Standing, standings
from blocklab.content.files import storable
from blocklab.errors import BlocklabError

MOST_EXTRA_CREDIT = 1000
FEW = 100  # students; for more, one look at the whole class is quicker


def read_scheme(db: Connection, course: Folder, assignment: str | None) -> Scheme:
    """Of one assignment, unless grace days tie it to the others."""
    settings = course.settings
    only = None if settings.policy.grace_days else assignment
    layouts = layout.recorded(db, only)
    scheme = Scheme(settings, {}, sitting.announcements(rows.facts(db, sitting.OF_THE_CLASS)))
    for name in [only] if only else course.assignments():
        # An unsound notebook that was never built has no work, and hides nobody's grades.
        with suppress(*() if name == assignment else (BlocklabError,)):
            own = layouts.get(name) or Layout.of(course.source(name))
            scheme.assignments[name] = own, settings.policy_for(name)
    return scheme


class Ledger:
    """The facts of one student or of all, in one assignment or in all, as of one moment."""

    def __init__(
        self,
        db: Connection,
        course: Folder,
        assignment: str | None = None,
        student: str | None = None,
        scheme: Scheme | None = None,
    ) -> None:
        self.scheme = scheme or read_scheme(db, course, assignment)
        only = None if self.scheme.settings.policy.grace_days else assignment
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in rows.attempts(db, assignment=only, student=student):
            self.attempts[attempt.student].append(attempt)
        self.said: dict[str, dict[tuple[str, str, str], Any]] = defaultdict(dict)
        for about in (only, "") if only else (None,):
            for fact in facts.read(db, KINDS, student, about):
                self.said[fact.student][fact.kind, fact.assignment, fact.item] = fact.value

    def standings(self, student: str) -> dict[str, Standing]:
        own = self.attempts.get(student, ()), self.said.get(student, {})
        return standings(student, *own, self.scheme)

    def each(self, names: Iterable[str], assignment: str | None) -> Iterator[Standing]:
        """By student, and then by assignment."""
        for name in names:
            own = self.standings(name)
            yield from [own[assignment]] if assignment else own.values()


def standing(db: Connection, course: Folder, student: str, assignment: str) -> Standing:
    return Ledger(db, course, assignment, student).standings(student)[assignment]


class Change:
    """Facts that are appended together or not at all; see `Course.change`.

    With `after`, the id of the fact that the caller last saw on a subject (0 for none), Conflict
    is raised if another has been appended since.
    """

    def __init__(self, db: Connection, course: Folder) -> None:
        self._db, self._course = db, course

    def facts(
        self,
        kind: str,
        student: str | None = None,
        assignment: str | None = None,
        item: str | None = None,
    ) -> list[Fact]:
        """As `Course.facts`, with what this change has appended."""
        name = student and students.identify(self._db, student)
        return facts.latest(facts.read(self._db, [kind], name, assignment, item))

    def standing(self, student: str, assignment: str) -> Standing:
        return standing(self._db, self._course, students.identify(self._db, student), assignment)

    def put(
        self,
        kind: str,
        value: Any,
        student: str = "",
        assignment: str = "",
        item: str = "",
        *,
        after: int | None = None,
    ) -> int:
        """`value` is JSON, or None to take a fact back. Gives the id of the one that holds."""
        name = student and students.identify(self._db, student)
        return facts.append(self._db, self._course.who, kind, value, name, assignment, item, after)

    def roll(self) -> students.Roll:
        return students.roll(self._db)

    def add_students(self, new: Iterable[Student]) -> None:
        """As `Course.add_students`, but a class that has no roster yet stays in the course."""
        has_roster = any(fact.value for fact in self.facts(Kind.ENROLLED))
        kept = [] if has_roster else self.roll().listed
        students.save(self._db, self._course.who, [*kept, *new])

    def rename(self, given: Student) -> None:
        """Set a student's names and email. Unlike a roster, an empty one clears what is known."""
        students.rename(self._db, self._course.who, given)

    def mark(
        self,
        student: str,
        assignment: str,
        key: str,
        mark: Mark,
        *,
        after: int | None = None,
        **details: Any,
    ) -> int:
        """For the work that counts now, or for none. `details` are kept in the fact's value."""
        if not students.read(self._db, students.identify(self._db, student)):
            raise BlocklabError(f"There is no student with the id {student!r}.")
        self._course.settle_layout(self._db, assignment)
        own = self.standing(student, assignment)
        worth = own.layout.worth
        if key not in worth:
            raise BlocklabError(f"{assignment} has no {key!r}. Choose from {', '.join(worth)}.")
        if mark.points is not None and not 0 <= mark.points <= worth[key]:
            raise BlocklabError(f"A mark for {key} has to be between 0 and {worth[key]:g}.")
        most = max(MOST_EXTRA_CREDIT, own.layout.max_score)
        if mark.extra_credit is not None and not 0 <= mark.extra_credit <= most:
            raise BlocklabError(f"Extra credit has to be between 0 and {most:g}.")
        points, extra = (None if number is None else float(number) for number in mark[:2])
        value = Mark(points, extra, storable(mark.comment))._asdict()
        earlier = own.rules.said.get((Kind.MARK, assignment, key))
        value |= journal.judged(own.counted, key) | journal.basis(earlier, points) | details
        return self.put(Kind.MARK, value, student, assignment, key, after=after)
