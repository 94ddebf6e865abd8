"""Tensors and trials, put into words short enough for a message."""

from typing import Any

import numpy as np
from torch import Tensor

from blocklab.trials import Keyword, Part, Trial

SHOWN_IN_FULL = 25  # elements


def listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def kind(value: Any) -> str:
    match value:
        case Tensor():
            return "a tensor"
        case tuple() | list():
            return f"a sequence of {len(value)} values"
        case dict():
            return f"a dict with the keys {', '.join(sorted(value))}"
        case bool():
            return "a bool"
        case int() | float():
            return "a number"
        case str():
            return value if value.startswith("<") else "a string"
    return "None"


def side_by_side(expected: Tensor, found: Tensor) -> str:
    """Both tensors if they are small; otherwise the row or the element that differs most."""
    place = ""
    if expected.numel() > SHOWN_IN_FULL:
        gap = (expected.double() - found.double()).abs().nan_to_num(np.inf)
        gap[expected == found] = 0
        index = [int(i) for i in np.unravel_index(int(gap.argmax()), expected.shape)]
        index = index[:-1] if expected.shape[-1] <= 12 else index
        expected, found = expected[tuple(index)], found[tuple(index)]
        place = f"    at {index}:\n"
    return f"{place}{_labelled('expected', expected)}\n{_labelled('yours', found)}"


def trial_text(name: str, trial: Trial) -> str:
    """The call, as the student could type it, and its tensors."""
    if trial.script:
        return ""
    text = name if trial.construction is None else f"{name}({_arguments(trial.construction)})"
    text += "" if trial.training else ".eval()"
    text += f".{trial.member}" if trial.member else ""
    text += "" if trial.arguments is None else f"({_arguments(trial.arguments)})"
    text += "" if trial.weights is None else ", with random parameters"
    text += "" if trial.earlier is None else ", after an earlier call with other input"
    return "\n".join([f"Tried: {text}", *(_labelled(n, t) for n, t in trial.tensors())])


def _arguments(arguments: dict[str, Any]) -> str:
    return ", ".join(_argument(name, value) for name, value in arguments.items())


def _argument(name: str, value: Any) -> str:
    if isinstance(value, Keyword):
        return f"{name}={_argument(name, value.value)}"
    is_object = isinstance(value, Tensor | Part | list | tuple | dict) or callable(value)
    return name if is_object else repr(value)


def _labelled(label: str, tensor: Tensor) -> str:
    start = f"    {label:<8} "
    if tensor.numel() > SHOWN_IN_FULL or tensor.dim() > 4:
        return f"{start}of shape {tuple(tensor.shape)}"
    values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    styles: Any = {"float": "{:.5g}".format, "bool": lambda b: " True" if b else "False"}
    text = np.array2string(values, 100, separator=", ", prefix=start, formatter=styles)
    return start + "\n".join(line for line in text.split("\n") if line)
