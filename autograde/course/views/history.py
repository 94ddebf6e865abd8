"""A fact in words, for `blocklab history` and the course page."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from autograde.course.layout import Layout
from autograde.course.records import Fact, Kind
from autograde.course.settings import Settings
from autograde.course.sitting import Start

NUMBERED = (Kind.ATTEMPT, Kind.GRADE, Kind.DAYS_LATE)  # their item is an attempt's number
TIES = ("checksum", "work", "recheck")  # of a mark to its work


class Line(NamedTuple):
    when: str
    who: str
    student: str
    assignment: str
    what: str
    was: str
    now: str


def describe(fact: Fact, settings: Settings) -> Line:
    of = "of attempt" if fact.kind in NUMBERED[1:] else ""
    what = " ".join(filter(None, (fact.kind, of, fact.item)))
    was, now = (_value(fact.kind, value, settings) or "-" for value in (fact.before, fact.value))
    return Line(settings.local(fact.time), fact.who, fact.student, fact.assignment, what, was, now)


def _value(kind: str, value: Any, settings: Settings) -> str:
    match kind if value is not None else None:
        case Kind.EXTENSION | Kind.FINISHED:
            return settings.local(datetime.fromisoformat(value))
        case Kind.STARTED:
            return f"with {round(Start(**value).allowed, 1):g} minutes"
        case Kind.ADDED_TIME:
            return f"{value['minutes']:g} minutes"
        case Kind.REGRADE:
            return _plain({"attempts": value["attempts"]})
        case Kind.ATTEMPT:
            mends = f", in place of attempt {value['mends']}" if value["mends"] else ""
            return (f"files {value['checksum'][:12]}" if value["checksum"] else "unread") + mends
        case Kind.LAYOUT:
            return _plain(Layout(**value).worth)
        case Kind.MARK:
            return _plain({key: part for key, part in value.items() if key not in TIES})
    return _plain(value)


def _plain(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:g}"
        case dict():
            parts = ((key, _plain(part)) for key, part in value.items())
            return ", ".join(f"{key} {text}" for key, text in parts if text)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
