"""The roster: importing it, adding one person, and handing out logins."""

from pathlib import Path
from typing import Any

from autograde.course import Course, Student
from autograde.course.notices import listing
from autograde.course.students import folded
from autograde.lms import Person, canvas
from autograde.lms.roster import id_fault, people_of
from autograde.lms.table import read_table
from blocklab.errors import BlocklabError
from hub_config import enrolment, state_folder
from hub_config.accounts import Accounts, add_accounts, read_sheet
from hub_config.service.base import Problem
from hub_config.service.downloads import Download
from hub_config.service.forms import FormPage, counted

SHEET_IS_READY = "The new passwords are in the first sheet under Logins, on the People page."


def sheets(course: Course) -> dict[str, Path]:
    """The newest first."""
    found = state_folder(course.root).glob("logins-*.csv")
    return {path.name: path for path in sorted(found, key=lambda path: -path.stat().st_mtime)}


def sheet(course: Course, name: str) -> Path:
    if path := sheets(course).get(name):
        return path
    raise Problem(404, "That sheet of logins has been deleted.")


def as_person(student: Student) -> Person:
    return Person(student.id, student.first_name, student.last_name, student.email)


class People(FormPage):
    template = "people.html"

    def contents(self, *path: str) -> dict[str, Any]:
        (students, choice), roll = self.in_section(), self.course.roll()
        return {
            "roll": roll,
            "sheets": {name: read_sheet(path) for name, path in sheets(self.course).items()},
            "no_login": {student.id for student in self.without_login()},
            **choice,
            **self.one_page(self.found(students)),
        }

    def without_login(self) -> list[Student]:
        have = {folded(account.name) for account in Accounts(self.course.root).all()}
        return [student for student in self.course.students() if folded(student.id) not in have]

    def do_import(self) -> str:
        file, course = self.upload("roster"), self.course
        table = read_table(file.filename, file.body, self.field("encoding") or None)
        listed = people_of(table)
        (people, notes), present = enrolment.matched(course, listed), course.students()
        students = [person for person in people if person.role == "student"]
        known, named = {student.id for student in present}, {person.id for person in students}
        new = [
            f"{p.id} {p.first_name} {p.last_name}".strip() for p in students if p.id not in known
        ]
        staff = [f"{p.id} ({p.role})" for p in people if p.role != "student"]
        fate = "stay in the class" if enrolment.has_roster(course) else "will not be exported"
        self.ask(
            "Import",
            f"Import {counted(len(students), 'student')} from {file.filename}?",
            *listing(f"New to the class, {len(new):,}", new) or ["Nobody is new to the class."],
            *listing("Staff, who will see other people's work", staff),
            *listing(f"Not in this file, and {fate}", sorted(known - named)),
            *notes[:20],
        )
        done = enrolment.enrol(course, people)
        canvas.remember_points(course, table)
        summary = f"Students added: {done.added}; updated: {done.updated}."
        return " ".join([summary, *done.notes, *[SHEET_IS_READY] * bool(done.sheet)])

    def do_add(self) -> str:
        course, name = self.course, self.field("id")
        if fault := id_fault(name):
            raise BlocklabError(fault)
        given = Person(name, self.field("first_name"), self.field("last_name"), self.field("email"))
        people, notes = enrolment.matched(course, [given])
        if not people:
            raise BlocklabError(notes[0])
        name, roll = people[0].id, course.roll()
        for among, state in ((roll.listed, "in the class already"), (roll.dropped, "dropped")):
            if any(student.id == name for student in among):
                raise BlocklabError(
                    f"That is {name}, who is {state}. The lists below link to them."
                )
        enrolment.keep_class(course)
        done = enrolment.enrol(course, people)
        course.set_section(name, self.field("section"))
        return f"{name} is in the class. {SHEET_IS_READY * bool(done.sheet)}"

    def do_logins(self) -> str:
        made = add_accounts(self.course, map(as_person, self.without_login()))
        return SHEET_IS_READY if made else "Everyone has a login."

    def do_shred(self) -> str:
        path = sheet(self.course, self.field("sheet"))
        effect = "It is the only copy of these passwords. They keep working, and can be reset."
        self.ask("Delete", f"Delete {path.name}?", effect)
        path.unlink(missing_ok=True)
        return f"{path.name} is deleted."


class Logins(Download):
    instructors_only = True

    async def get(self, name: str) -> None:
        path = await self.in_thread(sheet, self.course, name)
        self.send(name, "text/csv; charset=utf-8", await self.in_thread(path.read_bytes))
