"""The class at a glance: the whole course, and one assignment."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from statistics import fmean, median
from typing import Any, NamedTuple

from autograde import lms
from autograde.course import ClassRow, Outline
from autograde.course.views import reports
from autograde.materials.keys import read_keys
from blocklab.errors import BlocklabError
from blocklab.notebook.replies import as_text
from hub_config.service import attention
from hub_config.service.downloads import offered
from hub_config.service.forms import FormPage, Reply
from hub_config.service.lms import summary
from hub_config.service.policy import unsound_settings
from hub_config.service.regrade import queued
from hub_config.service.standing import scheduled


class Spread(NamedTuple):
    """Of the grades that exist: ungraded work is not a zero."""

    graded: int
    mean: float | None
    median: float | None
    bins: list[int]


def spread(scores: Iterable[float | None], most: float) -> Spread:
    known = [score for score in scores if score is not None]
    mean, middle = (fmean(known), median(known)) if known else (None, None)
    return Spread(len(known), mean, middle, reports.distribution(known, most))


class ClassPage(FormPage):
    def availability(self) -> dict[str, str]:
        """Of each assignment: released, scheduled, hidden or exam."""
        course = self.course
        return (
            dict.fromkeys(course.assignments(), "hidden")
            | dict.fromkeys(scheduled(course), "scheduled")
            | dict.fromkeys(course.released(), "released")
            | dict.fromkeys(course.materials.exams(), "exam")
        )

    def do_release(self, *_: str) -> str:
        self.course.release(name := self.field("assignment"))
        opens = self.course.settings.policy_for(name).opens
        if opens and name not in self.course.released():
            return f"{name} opens {self.course.settings.local(opens)}."
        return f"{name} is released."

    def do_withdraw(self, *_: str) -> str:
        name = self.course.source(self.field("assignment")).id
        effect = "Nobody can fetch it or hand it in until you release it again. Attempts are kept."
        self.ask("Withdraw", f"Withdraw {name}?", effect)
        self.course.release(name, False)
        return f"{name} is withdrawn."

    def do_regrade(self, *_: str) -> str:
        """For scripts; the page leads to RegradePage."""
        return queued(self.course.regrade(self.field("assignment")))


class Overview(ClassPage):
    template = "overview.html"

    def contents(self, *path: str) -> dict[str, Any]:
        course, settings, seen = self.course, self.course.settings, self.course.overview.read()
        students, choice = self.in_section(seen.roll.listed)
        everyone = seen.tallies(student.id for student in seen.roll.listed)
        tallies = seen.tallies(s.id for s in students) if choice["section"] else everyone
        assignments = []
        for name, state in self.availability().items():
            outline, counts = course.outline(name), tallies[name].items()
            scores = chain.from_iterable([tally.score] * count for tally, count in counts)
            assignments.append(
                {
                    "outline": outline,
                    "state": state,
                    "policy": settings.policy_for(name),
                    "unmarked": sum(tally.unmarked * count for tally, count in counts),
                    "spread": spread(scores, outline.max_score),
                }
            )
        return {
            "assignments": assignments,
            "class_size": len(students),
            "totals": spread((seen.rows[s.id].total.so_far for s in students), 100),
            "grace_days": settings.policy.grace_days,
            "queue": course.queue(),
            "loose": attention.loose_ends(course, seen, everyone),
            "unsound_settings": unsound_settings(course),
            "lms": summary(course, seen),
            "by_student": seen.rows,
            **choice,
            **self.one_page(self.found(students)),
        }


class AssignmentPage(ClassPage):
    template = "assignment.html"

    def contents(self, *path: str) -> dict[str, Any]:
        (assignment,) = path
        course, outline = self.course, self.course.outline(assignment)
        students, choice = self.in_section()
        everyone = {own.total.student: own for own in course.standings(assignment)}
        among = [everyone[s.id] for s in students if s.id in everyone]
        named = {student.id: student for student in students}
        table = [ClassRow(named[own.total.student], own.total, own.exercises) for own in among]
        graded = [row for row in table if row.total.score is not None]
        columns = {**outline.points, **outline.manual}
        mistakes = reports.mistakes(course, assignment, among)
        return {
            "outline": outline,
            "policy": course.settings.policy_for(assignment),
            "state": self.availability()[assignment],
            "columns": columns,
            "spreads": {
                key: spread((row.exercises[key].score for row in graded), most)
                for key, most in columns.items()
                if all(key in row.exercises for row in graded)
            },
            "spread": spread((row.total.score for row in graded), outline.max_score),
            "class_size": len(table),
            "mistakes": sorted(mistakes, key=lambda mistake: -len(mistake.students)),
            "replies": reports.replies(course, assignment, (row.total for row in graded)),
            "keys": self.keys(outline),
            "troubled": course.needs_attention(assignment),
            "older": len(course.graded_by_older_tests(assignment, among)),
            **choice,
            **self.one_page(self.found(table, lambda row: row.student)),
        }

    def do_moodle(self, assignment: str) -> Reply:
        file = self.upload("worksheet")
        made = lms.moodle_worksheet(self.course, assignment, file.body, file.filename)
        return Reply("export.html", offered(self.course, made, assignment, "Moodle"))

    def keys(self, outline: Outline) -> dict[str, str]:
        if outline.exam:
            return {}  # each paper has its own
        with suppress(BlocklabError):  # it has no questions, or their file is being edited
            keys = read_keys(self.course.materials.keys_file(outline.manifest.topic))
            return {
                question: " or ".join(map(as_text, [key["answer"], *key.get("also", ())]))
                for question, key in keys.items()
            }
        return {}
