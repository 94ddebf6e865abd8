"""The one object through which the commands, the hub and the exports use a course."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from autograde.course import (
    attempts,
    create,
    facts,
    first_replies,
    inbox,
    merging,
    proctoring,
    releases,
    rows,
    store,
    students,
)
from autograde.course import tables as t
from autograde.course.database import matching
from autograde.course.folder import Folder
from autograde.course.ledger import Change
from autograde.course.records import (
    Accommodation,
    Attempt,
    ClassRow,
    CommonMistake,
    Fact,
    Kind,
    Mark,
    Receipt,
    Score,
    Student,
    Terms,
    Total,
)
from autograde.course.settings import FILE
from autograde.course.standings import Standing, course_total
from autograde.course.students import Roll
from autograde.course.views import feedback, publish, reports
from autograde.course.views.overview import Overview
from autograde.grading.result import Result
from autograde.materials.exams import Exam
from autograde.materials.handout import handout
from blocklab.errors import BlocklabError

ROLES = ("instructor", "marker")
MOST_GRANTED = 3650  # days or attempts


class Course(Folder):
    """A course folder. Threads may share one, and processes may each open the same folder.

    Facts are appended, standings are computed from them, and a read writes nothing. A person may
    be named in any case or Unicode form.

    Bad input raises BlocklabError: Refused when the policy says no, and StorageError when the
    database or the disk does. Nothing here decides who may see what; see `terms`.
    From Folder: `root`, `settings`, `materials`, `seed`, `assignments()` and `outline(id)`.
    To grade the queue, see `autograde.course.runner`.
    """

    @classmethod
    def open(cls, root: Path | str) -> Self:
        return cls(Path(root))

    @classmethod
    def create(cls, root: Path | str, empty: bool = False) -> Self:
        """A new course with every bundled assignment, none of them released; or with none."""
        create.lay_out(Path(root), empty)
        return cls.begin(root)

    @classmethod
    def begin(cls, root: Path | str) -> Self:
        """Open a folder that has just been laid out."""
        course = cls.open(root)
        course.regrade_outdated()  # records the layouts
        course.publish()
        return course

    def close(self) -> None:
        self.db.close()

    # Facts

    def by(self, who: str) -> Self:
        """The same course, appending facts in this name instead of that of the process's user."""
        _ = self.settings, self.files_lock, self.overview  # so that the copy shares them
        other = copy(self)
        other.who = who
        return other

    @contextmanager
    def change(self) -> Iterator[Change]:
        """Append several facts, or a kind of your own, in one transaction. Inside it, read and
        write only through the Change. Formgrader and the folders follow at the next `publish`,
        which a running hub does by itself."""
        with self.write() as db:
            yield Change(db, self)

    def facts(
        self,
        kind: str,
        student: str | None = None,
        assignment: str | None = None,
        item: str | None = None,
    ) -> list[Fact]:
        """The latest on each subject, whose value is None if it took an earlier one back."""
        with self.db.read() as db:
            return Change(db, self).facts(kind, student, assignment, item)

    def history(
        self, student: str | None = None, assignment: str | None = None, kind: str | None = None
    ) -> list[Fact]:
        """Every fact, oldest first, each with the value that it replaced."""
        with self.db.read() as db:
            name = student and students.identify(db, student)
            return facts.with_earlier_values(facts.read(db, [kind], name, assignment))

    def _put(self, kind: Kind, value: object, student: str, assignment: str | None = None) -> None:
        student = self.student(student).id
        with self.change() as change:
            change.put(kind, value, student, self.source(assignment).id if assignment else "")
        self.publish(assignment, student)

    # Assignments

    def sync_assignment(self, assignment: str) -> int:
        """After an edit in source/: regenerate the release and the gradebook's cells, keeping
        manual marks, and queue the attempts whose grade could change. Gives their number."""
        from autograde.stock.release import generate_release  # imports nbgrader

        generate_release(self.root, self.source(assignment).id)
        count = self.regrade_outdated(assignment)
        self.publish(assignment)
        return count

    def released(self) -> list[str]:
        """The assignments that students may fetch now."""
        with self.db.read() as db:
            return releases.released(db, self, self.assignments(), datetime.now(UTC))

    def release(self, assignment: str, released: bool = True) -> None:
        """Give students `release/<assignment>/`, though not before it `opens`; or withdraw it."""
        if self.source(assignment).exam and released:
            raise BlocklabError(f"{assignment} is an exam. See `blocklab exam --help`.")
        if released and not releases.has_files(self, assignment):
            raise BlocklabError(f"release/{assignment} is empty. Run `blocklab build` first.")
        with self.change() as change:
            change.put(Kind.RELEASED, released, assignment=assignment)

    def paper(self, student: str, exam: str, solved: bool = False) -> dict[str, bytes]:
        """A student's own paper and the files that go with it, by relative path."""
        return handout(self.materials, self.exam(exam).paper_of(student), solved)

    def exam(self, name: str) -> Exam:
        """One that has been built."""
        if (found := self.source(name).exam) is None:
            raise BlocklabError(f"{name} is not an exam. Make one with `blocklab exam new`.")
        found.require_built()
        return found

    # People

    def identify(self, name: str) -> str:
        """A login or an id as the course spells it; unchanged if the course has not met it."""
        with self.db.read() as db:
            return students.identify(db, name)

    def students(self) -> list[Student]:
        """The class, by id: the roster or, until there is one, whoever has submitted."""
        return self.roll().listed

    def section(self, name: str) -> list[Student]:
        """Those of the class who are in it. Refuses a name that nobody's section has."""
        everyone, folded = self.students(), students.folded
        if found := [s for s in everyone if folded(s.section) == folded(name.strip())]:
            return found
        known = ", ".join(sorted({s.section for s in everyone} - {""})) or "none"
        raise BlocklabError(f"Nobody is in a section called {name!r}. The sections: {known}.")

    def roll(self) -> Roll:
        """The class, those who are not on the roster, and those who were dropped."""
        with self.db.read() as db:
            return students.roll(db)

    def student(self, student: str) -> Student:
        """Anyone on the `roll`."""
        with self.db.read() as db:
            if students.is_valid_id(student):
                for found in students.read(db, students.identify(db, student)):
                    return found
        raise BlocklabError(f"There is no student with the id {student!r}.")

    def add_students(self, new: Iterable[Student]) -> None:
        """Put on the roster or update, all or none. An empty field keeps what is known, and LMS
        ids are merged. Whoever was dropped stays so."""
        new = list(new)
        with self.write() as db:
            students.save(db, self.who, new)

    def drop(self, student: str, dropped: bool = True) -> None:
        """Take a student out of the class, or with False, bring them back. The records stay."""
        self._put(Kind.DROPPED, dropped or None, student)

    def merge(self, other: str, student: str) -> int:
        """Copy another id's attempts, with their times and grades, and whatever marks and terms
        the student lacks; then drop that id. Gives the number of attempts."""
        other, student = self.student(other).id, self.student(student).id
        with self.write() as db:
            count = merging.merge(db, self.who, other, student)
        self.publish(None, student)
        return count

    def set_section(self, student: str, section: str) -> None:
        """An empty name is no section."""
        self._put(Kind.SECTION, section.strip() or None, student)

    def accommodation(self, student: str) -> Accommodation:
        found = self.facts(Kind.ACCOMMODATION, student)
        return Accommodation(**(found and found[0].value or {}))

    def accommodate(self, student: str, granted: Accommodation) -> None:
        """For every assignment, in place of any earlier one. `Accommodation()` is none."""
        if not all(0 <= number <= MOST_GRANTED for number in granted[:2]):
            raise BlocklabError(f"Extra days and attempts have to be from 0 to {MOST_GRANTED}.")
        if not 1 <= granted.exam_time <= 10:
            raise BlocklabError("Exam time is a factor from 1 to 10: 1.5 is time and a half.")
        value = None if granted == Accommodation() else granted._asdict()
        self._put(Kind.ACCOMMODATION, value, student)
        proctoring.follow_accommodation(self, student, granted.exam_time)

    def roles(self) -> dict[str, str | None]:
        """By name, as the course spells it. None for someone whose role was taken away."""
        return {fact.student: fact.value or None for fact in self.facts(Kind.ROLE)}

    def set_role(self, name: str, role: str | None) -> None:
        """One of ROLES, or None to take theirs away. The hub decides what a role may do."""
        if role is not None and role not in ROLES:
            raise BlocklabError(f"There is no role {role!r}. Choose from {', '.join(ROLES)}.")
        if not students.is_valid_id(name):
            raise BlocklabError(f"{name[:80]!r} cannot be a login.")
        with self.change() as change:
            change.put(Kind.ROLE, role or False, name)  # None would not outweigh a hub's group

    # One student's terms

    def terms(self, student: str, assignment: str) -> Terms:
        """A student's dates, attempts left, and whether they may see scores and feedback."""
        own = self.standing(student, assignment)
        return own.rules.terms(own.total.attempts, datetime.now(UTC))

    def extend(self, student: str, assignment: str, due: datetime | None) -> None:
        """Give a student a later due time (the course's zone if it has none), or with None, the
        usual one again. The closing time moves as far. It may be given after they submit."""
        usual = self.standing(self.student(student).id, assignment).rules.usual
        if due and usual is None:
            raise BlocklabError(f"{assignment} has no due date in {FILE} to extend.")
        if due and usual and self.settings.in_utc(due) < usual:
            shown = self.settings.local(usual)
            raise BlocklabError(f"That is before the class's own deadline, {shown}.")
        self._put(
            Kind.EXTENSION, due and self.settings.in_utc(due).isoformat(), student, assignment
        )

    def grant_attempts(self, student: str, assignment: str, more: int | None) -> None:
        """Add to those granted before, or with None, take them all back."""
        if more is not None and not 0 < more <= MOST_GRANTED:
            raise BlocklabError(f"Extra attempts have to be from 1 to {MOST_GRANTED}.")
        student, assignment = self.student(student).id, self.source(assignment).id
        with self.change() as change:
            before = change.standing(student, assignment).rules.fact(Kind.EXTRA_ATTEMPTS) or 0
            change.put(Kind.EXTRA_ATTEMPTS, more and before + more, student, assignment)

    def excuse(self, student: str, assignment: str, excused: bool = True) -> None:
        """Leave an assignment out of a student's total. Their work and marks stay."""
        self._put(Kind.EXCUSED, excused or None, student, self.source(assignment).id)

    # Attempts

    def submit(
        self,
        student: str,
        assignment: str,
        files: dict[str, bytes],
        arrived: datetime | None = None,
        found: tuple[list[str], str] | None = None,
    ) -> Receipt:
        """Store and queue a student's attempt, timed by our clock. `files` is by relative path.

        Refused if the assignment is not released or has closed, if no attempt is left, or if the
        student was dropped. Late work is accepted.

        The hub gives the time at which it `arrived`, and the receipt's `untouched` and `problem`
        as it `found` them in another process; the files are then not read here.
        """
        return attempts.submit(self, student, assignment, files, arrived, found)

    def add_attempt(
        self, student: str, assignment: str, files: dict[str, bytes], time: datetime | None = None
    ) -> Attempt | None:
        """Store and queue work that an instructor collected, whatever the release and the limit.

        With no `time` it is never late. None if the student has this very attempt already.
        """
        self.source(assignment)
        checksum = self.store.put(store.checked(files))
        time = self.settings.in_utc(time) if time else None
        with self.write() as db:
            student = students.identify(db, student)
            same = rows.attempts(db, assignment=assignment, student=student, checksum=checksum)
            if any(time in (None, attempt.time) for attempt in same):
                return None
            self.settle_layout(db, assignment)
            return attempts.add(db, self.who, assignment, student, checksum, time)

    def mend(self, attempt: Attempt, files: dict[str, bytes]) -> Attempt:
        """Queue other files in an attempt's place. The new attempt has its time, and spends none
        of the student's; the old one stays, with its files."""
        checksum, key = self.store.put(store.checked(files)), (attempt.assignment, attempt.student)
        with self.write() as db:
            earlier = rows.attempts(db, assignment=attempt.assignment, student=attempt.student)
            last = [other for other in earlier if other.original == attempt.original][-1]
            if last.checksum == checksum:
                return last
            return attempts.add(db, self.who, *key, checksum, None, mends=attempt)

    def take_in(self, assignment: str | None = None, student: str | None = None) -> int:
        """Make an attempt of each new or changed folder in submitted/. Gives their number."""
        return inbox.take_in(self, self.chosen(assignment), student)

    def strays(self) -> list[tuple[str, str]]:
        """The paths in submitted/ that are nobody's attempt, each with what is wrong."""
        return inbox.strays(self)

    def attempts(self, student: str | None = None, assignment: str | None = None) -> list[Attempt]:
        """Oldest first."""
        listed = t.attempt.c.assignment.in_(self.chosen(assignment))
        with self.db.read() as db:
            name = student and students.identify(db, student)
            return rows.attempts_where(db, listed, *matching(t.attempt, student=name))

    def attempt(self, attempt_id: int) -> Attempt:
        with self.db.read() as db:
            if 0 < attempt_id < 2**31 and (found := rows.attempts(db, id=attempt_id)):
                return found[0]
        raise BlocklabError(f"There is no attempt {attempt_id}.")

    def files(self, attempt: Attempt) -> dict[str, bytes]:
        return self.store.get(attempt.checksum) if attempt.checksum else {}

    def result(self, attempt: Attempt) -> Result | None:
        """None unless it has been graded; `attempt.problem` says why it could not be."""
        with self.db.read() as db:
            return first_replies.shown(rows.result(db, attempt.id), attempt)

    def feedback(self, attempt: Attempt) -> str:
        """A whole HTML page with no script, for an attempt in any state. The attempt that counts
        also shows the manual marks and comments as they are now."""
        return feedback.page(self, attempt)

    # Grading

    def queue(self, assignment: str | None = None) -> list[Attempt]:
        """What is waiting or being graded, in the order in which it is taken."""
        with self.db.read() as db:
            waiting = rows.attempts_where(db, rows.is_queued(self.chosen(assignment)))
        return sorted(waiting, key=lambda attempt: attempt.lane or 0)

    def record(self, attempt: Attempt, result: Result) -> Attempt | None:
        """Commit a queued attempt's result and publish it. Gives the attempt as it then is, or
        None if another grader was first, or a regrade was asked for meanwhile."""
        if recorded := attempts.record(self, attempt, result):
            publish.publish(self, attempt.assignment, attempt.student)
        return recorded

    def regrade(self, assignment: str | None = None, student: str | None = None) -> int:
        """Queue attempts again, with any that were mended in submitted/, and give their number.
        Their grades stand until replaced."""
        self.take_in(assignment, student)
        only = None if student is None else self.student(student).id
        return sum(attempts.requeue(self, name, only) for name in self.chosen(assignment))

    def regrade_outdated(self, assignment: str | None = None, student: str | None = None) -> int:
        """Queue what the grader failed on, and what was graded before the course's own tests,
        keys or points changed. Never what only a newer blocklab would grade differently."""
        names, only = self.chosen(assignment), student and self.identify(student)
        return sum(attempts.requeue_outdated(self, name, only) for name in names)

    def graded_by_older_tests(
        self, assignment: str, among: list[Standing] | None = None
    ) -> list[Attempt]:
        """The attempts that count, and that a regrade would give to other tests. `among` are the
        assignment's standings, if the caller has them."""
        among = self.standings(assignment) if among is None else among
        counted = [own.counted for own in among if own.counted]
        version = self.materials.version(assignment) if counted else ""
        return [a for a in counted if version and a.lane is None and a.suite_version != version]

    def mark(self, student: str, assignment: str, exercise: str, mark: Mark) -> None:
        """Set an exercise's manual mark, extra credit and comment, as Formgrader does. The
        student need not have handed anything in."""
        with self.change() as change:
            change.mark(student, assignment, exercise, mark)
        self.publish(assignment, student)

    def marks(self, student: str, assignment: str) -> dict[str, Mark]:
        """Those in force, by exercise."""
        return self.standing(student, assignment).marks

    def publish(self, assignment: str | None = None, student: str | None = None) -> None:
        """Bring Formgrader's rows, submitted/, autograded/ and feedback/ up to date."""
        self.chosen(assignment)
        publish.publish(self, assignment, student and self.identify(student))

    # Reports. Each is of the class, or of the one person who is named, in the class or not.

    @cached_property
    def overview(self) -> Overview:
        return Overview(self)

    def standing(self, student: str, assignment: str) -> Standing:
        return reports.standings(self, assignment, student)[0]

    def standings(
        self, assignment: str | None = None, student: str | None = None
    ) -> list[Standing]:
        """One for every student and assignment, by student."""
        return reports.standings(self, assignment, student)

    def scores(self, assignment: str | None = None, student: str | None = None) -> list[Score]:
        """The totals of those standings. Ungraded is None, never 0."""
        if assignment is student is None:
            return [own for row in self.overview.read().listed for own in row.scores.values()]
        return [own.total for own in self.standings(assignment, student)]

    def totals(self, student: str | None = None) -> list[Total]:
        """Each student's course total, and grace days left."""
        if student is None:
            return [row.total for row in self.overview.read().listed]
        own = {standing.total.assignment: standing for standing in self.standings(None, student)}
        return [course_total(self.identify(student), own, self.settings, datetime.now(UTC))]

    def class_table(self, assignment: str) -> list[ClassRow]:
        """Every student, with the attempt that counts by exercise."""
        return reports.class_table(self, assignment)

    def mistakes(self, assignment: str) -> list[CommonMistake]:
        """The named mistakes in the attempts that count: by exercise, most common first."""
        return reports.mistakes(self, assignment, self.standings(assignment))

    def needs_attention(self, assignment: str | None = None) -> list[Attempt]:
        """What could not be graded. An unreadable file drops out when its student submits again."""
        return reports.needs_attention(self, assignment)
