"""What the LMS has been sent, and whom it has named that the course cannot place."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from autograde.course import Course
from autograde.course.views.overview import Snapshot
from autograde.lti import matching, members, notes, outbox, tool
from autograde.lti.outbox import Status
from hub_config.service.forms import FormPage, counted


def summary(course: Course, seen: Snapshot) -> dict[str, Any] | None:
    """For the course page. None for a course with no LMS."""
    if not course.settings.lti.url:
        return None
    scores = ((own, a not in row.hidden) for row in seen.listed for a, own in row.scores.items())
    return _summary(course, outbox.entries(course, scores=scores))


def _summary(course: Course, entries: list[outbox.Entry]) -> dict[str, Any]:
    counts, lti = Counter(entry.status for entry in entries), course.settings.lti
    return {
        "counts": {status: counts[status] for status in Status if counts[status]},
        "known": notes.read(course),
        "lacking": tool.lacking(lti) + ["context_id"] * (not lti.context_id),
    }


class LmsPage(FormPage):
    template = "lms.html"

    def contents(self, *path: str) -> dict[str, Any]:
        course, wanted = self.course, self.get_query_argument("status", "")
        entries = outbox.entries(course) if course.settings.lti.url else []
        students, tied = course.students(), set(members.ties(course).values())
        shown = {student.id: student for student in self.found(students)}
        rows = [
            (shown[entry.key[0]], entry)
            for entry in sorted(entries, key=lambda entry: list(Status).index(entry.status))
            if entry.key[0] in shown and wanted in ("", entry.status)
        ]
        lms = _summary(course, entries)
        return {
            "lms": lms,
            "left": [s for s in students if s.id in lms["known"].sync.left],
            "untied": [s.id for s in students if s.id not in tied],
            "at": lambda seconds: course.settings.local(datetime.fromtimestamp(seconds, UTC)),
            **self.one_page(rows),
        }

    def do_retry(self, *_: str) -> str:
        outbox.try_again(self.course)
        return "The members are being read, and unsent grades tried. Reload to see how it went."

    def do_resend(self, *_: str) -> str:
        effect = "This course's scores replace those in the LMS, but for overrides in Moodle."
        self.ask("Send", "Send every grade again?", effect)
        outbox.try_again(self.course, everything=True)
        waiting = sum(bool(entry.owed) for entry in outbox.entries(self.course))
        return f"{counted(waiting, 'grade')} will be sent."

    def do_tie(self, *_: str) -> str:
        user, name = self.field("user"), self.course.identify(self.field("name"))
        question = f"Is {self.field('label')} {name}?"
        self.ask("Yes", question, matching.effect(self.course, user, name))
        return f"They are {matching.tie(self.course, user, name)} from now on."
