"""Changing keys of course.toml from a form, and nothing else in it: no comment, no other key.

Values come and go as a form holds them: text, with times on the course's clocks, and "" for a key
that is not set.
"""

import re
import stat
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, NamedTuple
from uuid import uuid4

import tomlkit
from tomlkit.items import Table

from autograde.course import facts
from autograde.course.database import StorageError
from autograde.course.folder import Folder
from autograde.course.records import Conflict, Kind
from autograde.course.settings import (
    DATES,
    END_OF_DAY,
    FILE,
    NO_SECONDS,
    Settings,
    parse_settings,
    parse_time,
    read_settings,
)
from blocklab.content.files import toml_text
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

Key = tuple[str, ...]  # such as ("assignments", "ps1", "due")
WORDS = ("timezone", "counts", "feedback", "url")


class Edit(NamedTuple):
    was: str  # when the form was opened
    now: str


def shown(settings: Settings, key: Key) -> str:
    value: Any = settings
    for part in key:
        if part not in (value if isinstance(value, dict) else value.model_fields_set):
            return ""
        value = value[part] if isinstance(value, dict) else getattr(value, part)
    if isinstance(value, datetime):
        return f"{settings.on_the_clock(settings.in_utc(value)):%Y-%m-%dT%H:%M}"
    return value if isinstance(value, str) else f"{value:.12g}"


def tried(course: Folder, edits: Mapping[Key, Edit]) -> Settings:
    """The settings as `save` would leave them."""
    return parse_settings(_edited(course, edits)[0])


def save(course: Folder, edits: Mapping[Key, Edit]) -> int:
    """Write those that differ from what they were into the file as it is now, all or none, and
    give their number. Conflict if someone else has changed one of the same keys."""
    path = (course.root / FILE).resolve()
    with course.write() as db:  # which is also the lock against another editor
        before = path.read_bytes()
        text, changed = _edited(course, edits)
        for key, edit in changed.items():
            assignment, item = (key[1], key[2:]) if key[0] == "assignments" else ("", key)
            item = item[1:] if item[0] == "policy" else item
            # The first adds nothing unless the file was changed by hand.
            for who, value in ((FILE, edit.was), (course.who, edit.now)):
                value = value.replace("T", " ") if key[-1] in DATES else value
                facts.append(db, who, Kind.POLICY, value or None, "", assignment, ".".join(item))
        if path.read_bytes() != before:
            raise Conflict(f"{FILE} was saved by someone else at the same moment. Save again.")
        if changed:
            content = text.replace("\n", "\r\n") if b"\r\n" in before else text
            try:
                mode = stat.S_IMODE(path.stat().st_mode)  # it may hold a database's password
                write_whole(path, content.encode(), durable=True, mode=mode)
            except OSError as error:
                raise StorageError(f"{FILE} could not be written: {error.strerror}.") from None
    return len(changed)


def _edited(course: Folder, edits: Mapping[Key, Edit]) -> tuple[str, dict[Key, Edit]]:
    settings, text = read_settings(course.root), toml_text(course.root / FILE)
    text, changed = NO_SECONDS.sub(r"\g<0>:00", text), {}
    for key, edit in edits.items():
        if edit.now in (edit.was, current := shown(settings, key)):
            continue
        if current != edit.was:
            now = current.replace("T", " ") if key[-1] in DATES else current
            raise Conflict(
                f"Since you opened this page, someone has set {'.'.join(key)} to "
                f"{now or 'nothing'}. Nothing was saved. Save again to put yours in its place."
            )
        text = _with(text, key, _value(key, edit.now)) if edit.now else _without(text, key)
        changed[key] = edit
    text = text if text.strip() else f"format = {settings.format}\n"
    parse_settings(text)
    return text, changed


def _value(key: Key, text: str) -> object:
    name = key[-1]
    if name in WORDS:
        return text
    try:
        if name in DATES:
            return _date(text, time.min if name == "opens" else END_OF_DAY)
        return int(text) if re.fullmatch(r"-?\d{1,15}", text) else float(text)
    except ValueError as error:
        cause = error if name in DATES else f"{text[:40]!r} is not a number like 2 or 2.5"
        raise BlocklabError(f"{'.'.join(key)}: {cause}.") from None


def _date(text: str, usual: time) -> date:
    """A form has no seconds, so its 23:59 is the end of the day."""
    moment = parse_time(text, usual)
    return moment.date() if moment.timetz() in (usual, usual.replace(second=0)) else moment


def _with(text: str, key: Key, value: object) -> str:
    document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    table: Any = document
    path = list(key)
    while path[1:] and path[0] in table:
        table = table[path.pop(0)]
    if path[0] in table:
        table[path[0]] = value
        return tomlkit.dumps(document)
    # At the end of the file, a new heading comes between no comment and what that is about.
    heading = ".".join(tomlkit.key(part).as_string() for part in key[:-1])
    longer = f"{text.rstrip()}\n\n[{heading}]\n{tomlkit.dumps({key[-1]: value})}"
    with suppress(tomllib.TOMLDecodeError):  # the table is there already, in one form or another
        tomllib.loads(longer)
        return longer
    for part in reversed(path[1:]):
        value = tomlkit.inline_table().add(part, value)
    _add(table, path[0], value)
    return tomlkit.dumps(document)


def _add(table: Any, name: str, value: object) -> None:
    """Above the comments that end a table, which may be an example with a heading of its own."""
    body = table.value.body if isinstance(table, Table) else []
    ending: list[Any] = []
    while body and body[-1][0] is None:
        ending.insert(0, body.pop())
    table[name] = value
    body += ending


def _without(text: str, key: Key) -> str:
    """A comment on the key's line stays."""
    mark = uuid4().hex
    marked = _with(text, key, mark)
    line = re.search(rf'(?m)^[^\n{{]*= *"{mark}"[ \t]*(#.*)?\n', marked)
    if line:
        return marked[: line.start()] + (f"{line[1]}\n" if line[1] else "") + marked[line.end() :]
    table: Any = (document := tomlkit.parse(text))
    for part in key[:-1]:
        table = table[part]
    del table[key[-1]]
    return tomlkit.dumps(document)
