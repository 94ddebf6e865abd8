"""An exam, for the instructor: who has started, saved and finished, and the switches."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from autograde.course import proctoring
from autograde.course.views.room import STATES, places
from hub_config import desks
from hub_config.service.base import Problem
from hub_config.service.forms import FormPage, counted


class ProctorPage(FormPage):
    template = "proctor.html"

    def contents(self, *path: str) -> dict[str, Any]:
        (name,) = path
        course, now = self.course, datetime.now(UTC)
        rules, (students, choice) = proctoring.rules(course, name), self.in_section()
        room = places(course, name, students if choice["section"] else None)
        shown = self.one_page(self.found(room, lambda place: place.student))
        counts = Counter(place.state for place in room)
        return {
            "exam": course.source(name).exam,
            "rules": rules,
            "why_shut": rules.why_shut(now),
            "holds_exams": self.settings["holds_exams"],
            "code": proctoring.code(course, name),
            "counts": {state: counts[state] for state in STATES},
            "saved": {
                place.student.id: desks.last_saved(course, place.sitting)
                for place in shown["rows"]
                if place.sitting
            },
            "now": now,
            **choice,
            **shown,
        }

    def do_open(self, exam: str) -> str:
        self.course.exam(exam)
        proctoring.set_open(self.course, exam)
        return proctoring.whether_open(self.course, exam)

    def do_close(self, exam: str) -> str:
        proctoring.set_open(self.course, exam, False)
        return "Nobody else can start. Those who have started keep their time."

    def do_code(self, exam: str) -> str:
        proctoring.set_code(self.course, exam, self.field("code") or proctoring.new_code())
        return "From now on, Start asks for this code."

    def do_no_code(self, exam: str) -> str:
        proctoring.set_code(self.course, exam, None)
        return "Start asks for no code."

    def do_add_time(self, exam: str) -> str:
        if (minutes := self.number("minutes", "Minutes")) is None:
            raise Problem(400, "Say how many minutes.")
        names = self.chosen(exam)
        reopened = proctoring.add_time(self.course, exam, names, minutes)
        again = f" {counted(len(reopened), 'sitting')} had ended, and can go on." * bool(reopened)
        return f"Added {minutes:g} minutes for {self.named(names)}.{again}"

    def do_take_back(self, exam: str) -> str:
        if not (taken := proctoring.take_back_time(self.course, exam, self.chosen(exam))):
            raise Problem(400, "There is no added time that can be taken back.")
        return f"Took back the time that was last added, from {self.named(taken)}."

    def do_publish(self, exam: str) -> str:
        self.ask("Publish", f"Publish the results of {exam}?", *proctoring.risks(self.course, exam))
        proctoring.publish(self.course, exam)
        return "Students can see their scores and feedback."

    def do_hide(self, exam: str) -> str:
        proctoring.publish(self.course, exam, False)
        return "The results are hidden."

    def chosen(self, exam: str) -> list[str]:
        if name := self.field("student"):
            return [self.course.student(name).id]
        section = self.get_query_argument("section", "")
        among = self.course.section(section) if section else None
        return proctoring.still_in_the_room(self.course, exam, among)

    @staticmethod
    def named(names: list[str]) -> str:
        return names[0] if len(names) == 1 else counted(len(names), "student")
