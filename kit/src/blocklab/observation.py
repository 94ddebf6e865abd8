"""What a trial shows of an answer."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from torch import Tensor

from blocklab.trials import Trial


@dataclass(frozen=True)
class Fault:
    """An exception, located in the student's own code."""

    kinds: list[str]  # its class, then that class's bases
    message: str
    place: str = ""  # "line 7 of your layer_norm cell"
    code: str = ""


@dataclass(frozen=True)
class Layout:
    """What a module is made of."""

    shapes: dict[str, list[int]]  # of the trainable parameters
    starts: dict[str, float]  # of those that start at one value throughout, outside any nn.Linear
    linear: list[str]  # attributes that are an nn.Linear
    lost: list[str]  # arguments that it should have kept under their names


@dataclass
class Observation:
    output: Any = None  # tensors, numbers and text, or tuples, lists and dicts of them
    layout: Layout | None = None
    fault: Fault | None = None
    gradients: dict[str, Tensor | None] = field(default_factory=dict)
    backward_fault: Fault | None = None
    changed: list[str] = field(default_factory=list)  # arguments that were written to
    trace: list[tuple[str, Tensor]] = field(default_factory=list)
    borrowed: str | None = None  # the banned built-in that the result came from

    # The grader validates what comes out of the sandbox against these annotations.
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}


class Subject(Protocol):
    """An answer that can be experimented on: in this process, or in a sandbox."""

    def observe(self, trial: Trial) -> Observation: ...


class Wrong(AssertionError):
    """A check has failed. The message is a sentence about the student's code."""

    def __init__(self, message: str, mistake: str | None = None) -> None:
        super().__init__(message)
        self.mistake = mistake


class Raised(Wrong):
    """The check failed because the answer raised an exception."""


class Stopped(Exception):
    """No further check of this exercise makes sense."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status
