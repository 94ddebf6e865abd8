"""From a file's bytes to its cells, however it was saved."""

import json
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from blocklab.content.files import decode, storable
from blocklab.errors import BlocklabError

MAX_FILE_BYTES = 64 * 2**20
MAX_FILES = 200  # in one submission
MAX_CELLS = 2_000
MAX_CODE_LINES = 10_000
MAX_TEXT_BYTES = 2**20  # of all cells together; outputs and pasted images do not count
MAX_JSON_DEPTH = 100
MAX_JSON_VALUES = 4_000_000
MAX_JSON_CONTAINERS = 500_000

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_PASTED_IMAGE = re.compile(r"data:image/[\w+.-]+;base64,[\w+/=]+")
_SCRIPT_CELL = re.compile(r"^# ?(?:%%|In ?\[).*\n", re.MULTILINE)
_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a zip archive",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"{\\rtf": "a rich-text document",
}
_DECODER = json.JSONDecoder(strict=False)


class Unreadable(BlocklabError):
    """A person must look at this submission. It is never given a zero."""


@dataclass(frozen=True)
class Cell:
    number: int  # from 1, counting every cell
    is_code: bool
    source: str
    tag: str  # the id that the cell claims: a hint, since a submission's metadata is not trusted


@dataclass(frozen=True)
class NotebookFile:
    cells: list[Cell]
    notices: list[str]
    cut_short: bool = False


def read_cells(name: str, content: bytes) -> NotebookFile:
    if len(content) > MAX_FILE_BYTES:
        raise Unreadable(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
    text, notices = _decode(name, content)
    cut_short = False
    if name.lower().endswith(".py"):
        raw = [{"cell_type": "code", "source": part} for part in _SCRIPT_CELL.split(text)]
        notices.append(f"{name} is a script; it was read as a notebook.")
    else:
        _check_structure(name, text)
        try:
            raw = _raw_cells(name, _DECODER.decode(text), notices)
        except ValueError as error:
            raw, cut_short = _whole_cells(text), True
            if not raw:
                raise Unreadable(f"{name} is cut short or is not a notebook ({error}).") from None
    if len(raw) > MAX_CELLS:
        raise Unreadable(f"{name} has {len(raw):,} cells; the limit is {MAX_CELLS:,}.")
    cells = [_cell(number, cell) for number, cell in enumerate(raw, 1) if isinstance(cell, dict)]
    if sum(len(cell.source) for cell in cells) > MAX_TEXT_BYTES:
        raise Unreadable(f"{name} has over {MAX_TEXT_BYTES >> 20} MB of code and text.")
    if sum(cell.source.count("\n") for cell in cells if cell.is_code) > MAX_CODE_LINES:
        raise Unreadable(f"{name} has over {MAX_CODE_LINES:,} lines of code.")
    return NotebookFile(cells, notices, cut_short)


def _decode(name: str, content: bytes) -> tuple[str, list[str]]:
    for start, kind in _OTHER_FORMATS.items():
        if content[:200].lstrip().lower().startswith(start.lower()):
            raise Unreadable(f"{name} is {kind}, not a notebook. Hand in the .ipynb file itself.")
    text = decode(content)
    notices = [f"{name} was not plain UTF-8, and was converted."] * (text.encode() != content)
    if not (text := text.strip("\ufeff\x00\x1a \t\r\n")):
        raise Unreadable(f"{name} is empty.")
    return text, notices


def _check_structure(name: str, text: str) -> None:
    """Refuse JSON that would cost far more memory than its size, before parsing it."""
    skeleton, strings = _STRING.subn("", text, count=MAX_JSON_VALUES)
    brackets = skeleton.encode("ascii", "ignore").translate(None, _NOT_BRACKETS)
    too_many = max(strings, skeleton.count(",")) >= MAX_JSON_VALUES
    if too_many or len(brackets) > 2 * MAX_JSON_CONTAINERS:
        raise Unreadable(f"{name} holds too many JSON values. Clear its outputs and save it again.")
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    if any(depth > MAX_JSON_DEPTH for depth in depths):
        raise Unreadable(f"{name} nests JSON more than {MAX_JSON_DEPTH} levels deep.")


def _raw_cells(name: str, notebook: Any, notices: list[str]) -> list[Any]:
    match notebook:
        case {"cells": list(cells)}:
            return cells
        case {"worksheets": [{"cells": list(cells)}, *_]}:
            notices.append(f"{name} is in an old notebook format; it was converted.")
            return cells
    raise Unreadable(f"{name} is JSON, but not a notebook: it has no list of cells.")


def _whole_cells(text: str) -> list[Any]:
    """The cells that stand complete before the place where a damaged file breaks off."""
    cells: list[Any] = []
    gap = re.search(r'"cells"\s*:\s*\[\s*', text)
    while gap and len(cells) <= MAX_CELLS:
        try:
            cell, end = _DECODER.raw_decode(text, gap.end())
        except ValueError:
            break
        cells.append(cell)
        gap = re.compile(r"\s*,\s*").match(text, end)
    return cells


def _cell(number: int, raw: dict[str, Any]) -> Cell:
    source = raw.get("source", raw.get("input"))
    if isinstance(source, list):
        source = "".join(line for line in source if isinstance(line, str))
    source = source if isinstance(source, str) else ""
    source = re.sub(r"\r\n?", "\n", storable(source))
    is_code = raw.get("cell_type") == "code"
    match raw:
        case {"metadata": {"nbgrader": {"grade_id": str(tag)}}} | {"id": str(tag)}:
            pass
        case _:
            tag = ""
    return Cell(number, is_code, source if is_code else _PASTED_IMAGE.sub("", source), tag)
