"""What the reference and the known mistakes did on an exercise's visible trials.

A wrong implementation is nearly a solution, so only its symptoms are shipped, never its code.
"""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from blocklab.catalog import Exercise
from blocklab.errors import BlocklabError
from blocklab.observation import Fault, Layout, Observation
from blocklab.symptoms import Symptom


@dataclass(frozen=True)
class KnownMistake:
    message: str
    boundary: str | None = None  # where the trace alone would point elsewhere


@dataclass(frozen=True)
class Pattern:
    """The symptoms of one way of making a mistake, or two mistakes at once."""

    mistakes: tuple[str, ...]
    symptoms: dict[str, Symptom]  # by trial


@dataclass(frozen=True)
class Recording:
    expected: dict[str, Observation]  # by trial
    mistakes: dict[str, KnownMistake]
    patterns: list[Pattern]

    def to_text(self) -> str:
        # Patterns share most of their symptoms, so each is stored once and referred to by number.
        numbers: dict[tuple[str, Symptom], int] = {}
        patterns = [
            [p.mistakes, [numbers.setdefault(item, len(numbers)) for item in p.symptoms.items()]]
            for p in self.patterns
        ]
        sections = {
            "expected": [[key, _pack(asdict(seen))] for key, seen in self.expected.items()],
            "mistakes": [[name, m.message, m.boundary] for name, m in self.mistakes.items()],
            "symptoms": [[key, *symptom] for key, symptom in numbers],
            "patterns": patterns,
        }
        compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
        rows = {name: ",\n".join(map(compact, section)) for name, section in sections.items()}
        return "{" + ",\n".join(f'"{name}":[\n{text}]' for name, text in rows.items()) + "}\n"


def recording_for(exercise: Exercise) -> Recording:
    path = exercise.recording_file
    if not path.exists():
        raise BlocklabError(f"{path} is missing. An instructor makes it with `blocklab build`.")
    return _read(path, path.stat().st_mtime_ns)


@cache
def _read(path: Path, modified: int) -> Recording:
    data = json.loads(path.read_text("utf-8"))
    symptoms = [
        (key, Symptom(form, tuple(sketch), slack, telling))
        for key, form, sketch, slack, telling in data["symptoms"]
    ]
    return Recording(
        {key: _observation(_unpack(fields)) for key, fields in data["expected"]},
        {name: KnownMistake(message, boundary) for name, message, boundary in data["mistakes"]},
        [Pattern(tuple(names), dict(symptoms[n] for n in ns)) for names, ns in data["patterns"]],
    )


def _observation(fields: dict[str, Any]) -> Observation:
    layout, fault = fields.pop("layout"), fields.pop("fault")
    return Observation(**fields, layout=layout and Layout(**layout), fault=fault and Fault(**fault))


def _pack(value: Any) -> Any:
    match value:
        case Tensor():
            flat = value.flatten().tolist()
            flat = [float(f"{x:.7g}") if value.is_floating_point() else int(x) for x in flat]
            dtype = str(value.dtype).removeprefix("torch.")
            return {"tensor": flat, "shape": list(value.shape), "dtype": dtype}
        case dict():
            return {key: _pack(item) for key, item in value.items()}
        case list() | tuple():
            return [_pack(item) for item in value]
    return value


def _unpack(value: Any) -> Any:
    match value:
        case {"tensor": flat, "shape": shape, "dtype": dtype}:
            return torch.tensor(flat, dtype=getattr(torch, dtype)).reshape(shape)
        case dict():
            return {key: _unpack(item) for key, item in value.items()}
        case list():
            return [_unpack(item) for item in value]
    return value
