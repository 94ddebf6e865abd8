"""An exam, for the student who sits it: the page with Start, and the clock that their Lab shows."""

from datetime import UTC, datetime
from typing import Any

from autograde.course import Course, Refused, proctoring
from autograde.course.sitting import ExamRules
from hub_config import desks
from hub_config.service.api import Api
from hub_config.service.base import Handler, Problem
from hub_config.service.downloads import Download
from hub_config.service.forms import FormPage
from hub_config.service.standing import standing

NOT_HERE = (
    "Exams cannot be sat on this hub, since it starts the students' servers in its own way. "
    "Your instructor will hand out the papers."
)


def rules_of(handler: Handler, exam: str) -> ExamRules:
    """To a student, an exam that has not been announced does not exist."""
    if exam in handler.course.materials.exams():
        rules = proctoring.rules(handler.course, exam, handler.name)
        if rules.is_announced or handler.is_instructor:
            return rules
    raise Problem(404, f"There is no exam called {exam!r}.")


def clock(course: Course, student: str, exam: str) -> dict[str, Any]:
    if not (sitting := proctoring.sitting(course, student, exam)):
        raise Problem(404, f"You have not started {exam!r}.")
    now = datetime.now(UTC)
    return {
        "now": now.isoformat(),
        "began": sitting.start.at,
        "ends": sitting.ends.isoformat(),
        "seconds_left": max(0, (sitting.ends - now).total_seconds()),
    }


class ExamPage(FormPage):
    template = "exam.html"
    instructors_only = False
    in_closed_book = True

    def contents(self, *path: str) -> dict[str, Any]:
        (name,) = path
        rules, now = rules_of(self, name), datetime.now(UTC)
        own, sitting = standing(self.course, self.name, name), rules.sitting
        exam = self.course.source(name).exam
        assert exam
        return {
            "exam": exam,
            "own": own,
            "why_shut": self.why_shut(rules, exam.is_built),
            "minutes": rules.start_at(now, exam.closed_book).allowed,
            "has_code": bool(proctoring.code(self.course, name)),
            "sitting": sitting,
            "is_on": sitting and sitting.is_on(now),
            "seconds_left": sitting and (sitting.ends - now).total_seconds(),
            "saved": sitting and desks.last_saved(self.course, sitting),
            "has_desk": sitting and desks.desk_of(self.course, sitting).exists(),
            "handed_in": sitting and sitting.handed_in(own.attempts),
        }

    def why_shut(self, rules: ExamRules, is_built: bool) -> str:
        if not self.settings["holds_exams"]:
            return NOT_HERE
        if self.role:
            return "Only students can sit it. `blocklab exam paper` shows you any paper."
        return rules.why_shut(datetime.now(UTC)) or "Its papers are not ready yet." * (not is_built)

    def do_start(self, exam: str) -> str:
        rules, guesses = rules_of(self, exam), self.settings["code_guesses"]
        if not rules.sitting:
            if why := self.why_shut(rules, self.course.exam(exam).is_built):
                raise Refused(why)
            if not guesses.allow(self.name):
                raise Problem(429, "Too many wrong codes. Wait a minute, and ask the proctor.")
            self.course.paper(self.name, exam)  # a fault of ours shows before the clock runs
            proctoring.start(self.course, self.name, exam, self.field("code"))
        return ""

    def do_finish(self, exam: str) -> str:
        effect = "Your paper is handed in as it was last saved, and you cannot go back to it."
        self.ask("Finish", f"Finish {exam}?", effect)
        proctoring.finish(self.course, self.name, exam)
        return ""

    def done(self, notice: str, where: str = "") -> None:
        if self.field("action") == "start":
            where = f"{self.hub_auth.hub_host}{self.hub_auth.hub_prefix}exam"
        self.redirect(where, status=303)


class BlankPaper(Download):
    """For whoever has spoilt the code that they were given to repair."""

    in_closed_book = True

    async def get(self, exam: str) -> None:
        sitting = await self.in_thread(proctoring.current, self.course, self.name)
        if not sitting or sitting.exam != exam:
            raise Problem(404, f"You are not sitting {exam!r}.")
        files = await self.in_thread(self.course.paper, self.name, exam)
        self.send(f"{exam}-blank.ipynb", "application/json", files[desks.paper_name(sitting)])


class Clock(Api):
    in_closed_book = True

    async def get(self, exam: str) -> None:
        self.write(await self.in_thread(clock, self.course, self.name, exam))


class Finish(Api):
    in_closed_book = True

    async def post(self, exam: str) -> None:
        await self.in_thread(clock, self.course, self.name, exam)  # a 404, if they never started
        await self.in_thread(proctoring.finish, self.course, self.name, exam)
        self.write(await self.in_thread(clock, self.course, self.name, exam))
