"""An instructor's page whose forms post back to it.

A refusal shows the page again with what was typed, an action can ask first, and a second click
gets the first one's answer.
"""

import hashlib
import math
import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from tornado.httputil import HTTPFile

from autograde.course import Conflict, Student
from autograde.course.settings import parse_time
from autograde.course.students import folded
from blocklab.content.files import storable
from blocklab.errors import BlocklabError
from hub_config.service.base import Page, Problem, status_of

ROWS = 100  # on one page of a long table
MAX_FORM_BYTES = 20 * 2**20  # a submission has its own limit
MAX_NOTICE_BYTES = 2500  # it travels in a cookie


class Question(Exception):
    def __init__(self, button: str, title: str, details: tuple[str, ...]) -> None:
        self.button, self.title, self.details = button, title, details


class Reply(NamedTuple):
    """Another page, from an action that changes nothing."""

    template: str
    values: dict[str, Any]


class Answered(NamedTuple):
    request: str  # a digest
    answer: str | Reply


# By person, and only the latest, so both stay small.
ANSWERED: dict[str, Answered] = {}
HELD: dict[str, tuple[str, dict[str, list[HTTPFile]]]] = {}  # uploads that wait for a yes


class FormPage(Page):
    """`contents(*path)` fills the template. A form's action x calls `do_x(*path)`, which says what
    it did."""

    instructors_only = True
    template: str

    def contents(self, *path: str) -> dict[str, Any]:
        raise NotImplementedError

    async def get(self, *path: str) -> None:
        await self.display(path)

    async def post(self, *path: str) -> None:
        if self.field("cancel"):
            HELD.pop(self.name, None)
            return await self.display(path)
        try:
            answer = await self.in_thread(self.act_once, path)
        except Question as question:
            await self.put_to_them(question)
        except BlocklabError as error:
            self.set_status(status_of(error))
            await self.display(path, str(error), isinstance(error, Conflict))
        else:
            if isinstance(answer, Reply):
                return await self.show(answer.template, **answer.values)
            notice = storable(answer).encode()[:MAX_NOTICE_BYTES].decode(errors="ignore")
            self.done(notice, self.request.uri or "")

    async def display(
        self, path: tuple[str, ...], refusal: str = "", in_conflict: bool = False
    ) -> None:
        await self.show(
            self.template,
            **await self.in_thread(self.contents, *path),
            refusal=storable(refusal),
            in_conflict=in_conflict,
            sent=self.field("form"),
            field=self.field,
            once=secrets.token_urlsafe(12),
            max_form_bytes=MAX_FORM_BYTES,
        )

    def act_once(self, path: tuple[str, ...]) -> str | Reply:
        sent = path, self.request.body_arguments, self.request.files
        request = hashlib.sha256(repr(sent).encode()).hexdigest()
        if self.field("once") and (last := ANSWERED.get(self.name)) and last.request == request:
            return last.answer
        if self.field("held"):
            ticket, self.request.files = HELD.get(self.name, ("", {}))
            if ticket != self.field("held"):
                raise Problem(400, "That file is no longer here. Choose it again.")
            del HELD[self.name]
        if not (action := getattr(self, f"do_{self.field('action')}", None)):
            raise Problem(400, f"There is no action called {self.field('action')!r}.")
        ANSWERED[self.name] = Answered(request, action(*path))
        return ANSWERED[self.name].answer

    def ask(self, button: str, title: str, *details: str) -> None:
        """Returns once the answer is yes. A script's post has no `ask` field, and is not asked."""
        if self.field("ask"):
            raise Question(button, title, details)

    async def put_to_them(self, question: Question) -> None:
        names = self.request.body_arguments.keys() - {"ask"}
        fields = {name: self.field(name) for name in sorted(names)}
        if self.request.files:
            fields["held"] = secrets.token_urlsafe(12)
            HELD[self.name] = fields["held"], self.request.files
        await self.show("question.html", question=question, fields=fields)

    # Reading a form

    def field(self, name: str) -> str:
        return self.get_body_argument(name, "").replace("\r\n", "\n")

    def number(self, name: str, label: str) -> float | None:
        """None for an empty field."""
        if not (text := self.field(name)):
            return None
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise Problem(400, f"{label}: {text[:40]!r} is not a number like 2 or 2.5.")

    def whole_number(self, name: str, label: str) -> int:
        if (value := self.number(name, label) or 0) % 1:
            raise Problem(400, f"{label}: {value:g} is not a whole number.")
        return int(value)

    def time(self, name: str) -> datetime:
        try:
            return self.course.settings.in_utc(parse_time(self.field(name)))
        except ValueError as error:
            raise Problem(400, f"{error}.") from None

    def upload(self, name: str) -> HTTPFile:
        if not (uploads := self.request.files.get(name)):
            raise Problem(400, "Choose a file.")
        return uploads[0]

    # Showing part of a class

    def in_section(
        self, everyone: list[Student] | None = None
    ) -> tuple[list[Student], dict[str, Any]]:
        """The class or the section that the address asks for, and what its filter shows."""
        everyone = self.course.students() if everyone is None else everyone
        wanted = self.get_query_argument("section", "")
        chosen = [s for s in everyone if not wanted or folded(s.section) == folded(wanted)]
        return chosen, {"sections": section_names(everyone), "section": wanted}

    def found(self, rows: list[Any], whose: Callable[[Any], Student] = lambda s: s) -> list[Any]:
        """Those that the page's search finds."""
        if not (wanted := folded(self.get_query_argument("find", ""))):
            return rows
        pairs = zip(rows, map(whose, rows), strict=True)
        return [row for row, s in pairs if wanted in folded(f"{s.id} {s.name} {s.email}")]

    def one_page(self, rows: list[Any]) -> dict[str, Any]:
        pages = max(1, -(-len(rows) // ROWS))
        asked = self.get_query_argument("page", "1")[:9]
        page = min(pages, max(1, int(asked))) if asked.isdecimal() else 1
        return {
            "rows": rows[(page - 1) * ROWS : page * ROWS],
            "page": page,
            "pages": pages,
            "query": {name: self.get_query_argument(name) for name in self.request.query_arguments},
        }


def section_names(students: list[Student]) -> list[str]:
    return sorted(
        {folded(name): name for name in dict.fromkeys(s.section for s in students) if name}.values()
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
