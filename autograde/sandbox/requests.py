"""A program or a trial as a frame for the child, which `inside.child` turns back into one."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from autograde.sandbox.inside import wire
from blocklab.notebook.programs import Program
from blocklab.trials import Oracle, Trial


class Request(NamedTuple):
    frame: bytes
    oracles: list[Oracle]  # these stay outside; the frame holds only their numbers


def encode(request: Program | Trial) -> Request:
    oracles: list[Oracle] = []

    def special(value: Any) -> tuple[str, Any]:
        if isinstance(value, Oracle):
            oracles.append(value)
            return "oracle", len(oracles) - 1
        if is_dataclass(value) and not isinstance(value, type):
            return "record", [type(value).__name__, [getattr(value, f.name) for f in fields(value)]]
        module = getattr(value, "__module__", None) or ""
        package = module.partition(".")[0]
        if package not in ("blocklab", "torch"):
            raise TypeError(f"no answer can be given {value!r}, which is not in the kit or torch")
        # torch's C functions have a qualified name that cannot be looked up.
        return "name", [module, value.__name__ if package == "torch" else value.__qualname__]

    return Request(wire.encode(request, special), oracles)
