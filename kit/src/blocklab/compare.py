"""Comparing what an answer did with what was expected, and saying how they differ."""

import math
from typing import Any

import torch
from torch import Tensor

from blocklab import faults, wording
from blocklab.observation import Layout, Observation, Raised, Stopped, Wrong
from blocklab.trials import Trial


def stop_if_borrowed(seen: Observation) -> None:
    if seen.borrowed:
        raise Stopped(
            "banned",
            f"Your result comes from {seen.borrowed}, which is the thing that this exercise asks "
            "you to write. You may call it to check your own result, but not to produce it.",
        )


def check_result(trial: Trial, expected: Observation, seen: Observation) -> None:
    """The exception, the module's layout or the output: whichever the trial is about."""
    if expected.fault:
        kind = expected.fault.kinds[0]
        if not seen.fault:
            message = f"Your code should raise {kind} here, but it carried on."
            raise Wrong(message, "bad_input_accepted")
        if kind not in seen.fault.kinds:
            message = f"Your code should raise {kind} itself. {faults.sentence(seen.fault)}"
            raise Wrong(
                message,
                "wrong_exception"
                if seen.fault.code.startswith(("raise", "assert"))
                else "bad_input_accepted",
            )
        return
    if seen.fault:
        raise Raised(faults.sentence(seen.fault), faults.mistake(seen.fault))
    if expected.layout:
        _check_layout(expected.layout, seen.layout or Layout({}, {}, [], []))
    check_form(expected.output, seen.output)
    check_values(expected.output, seen.output, trial.tolerance)


def check_gradients(trial: Trial, expected: Observation, seen: Observation) -> None:
    if fault := seen.backward_fault:
        raise Wrong(f"The backward pass failed. {faults.sentence(fault)}", faults.mistake(fault))
    wanted = {name: g for name, g in expected.gradients.items() if g is not None}
    scale = max(map(_largest, wanted.values()), default=1.0)
    for name, gradient in wanted.items():
        found = seen.gradients.get(name)
        if found is None or found.shape != gradient.shape:
            found = torch.zeros_like(gradient)
        if close(gradient, found, 2 * trial.tolerance, scale):
            continue
        if not found.isfinite().all():
            raise Wrong(
                f"The gradient for {name} is not finite, although the output is. Somewhere a "
                "0/0 or an infinity is computed and then hidden; the backward pass still meets it.",
                "gradient_not_finite",
            )
        if not found.any():
            raise Wrong(
                f"No gradient reaches {name}, so training could not improve it. Look for "
                "detach, .data, .item(), no_grad, NumPy, or torch.tensor(...) around a tensor.",
                "missing_gradient",
            )
        raise Wrong(
            f"Your output is right, but the gradient for {name} is not: part of the computation "
            "is cut out of the graph, or has another slope. Look for detach, .data, .item() or "
            f"no_grad.\n{wording.side_by_side(gradient, found)}",
            "wrong_gradient",
        )


def check_unchanged(seen: Observation) -> None:
    if seen.changed:
        raise Wrong(
            f"Your code changes the tensor {seen.changed[0]} that it was given, and the caller "
            "still needs it. Look for +=, -=, *=, /=, assignment to a slice, or a method that "
            "ends in _.",
            "changes_input",
        )


def check_form(expected: Any, found: Any, what: str = "result") -> None:
    """The same types, shapes and dtypes, whatever the values. Nothing is broadcast."""
    if found is None and expected is not None:
        raise Wrong(f"Your {what} is None. Is a return missing?", "returns_nothing")
    if wording.kind(found) != wording.kind(expected):
        message = f"Your {what} is {wording.kind(found)}, but should be {wording.kind(expected)}."
        raise Wrong(message, "wrong_return_type")
    if isinstance(expected, Tensor):
        if found.shape != expected.shape:
            shapes = f"{tuple(found.shape)}, but should have shape {tuple(expected.shape)}"
            raise Wrong(f"Your {what} has shape {shapes}.", "wrong_shape")
        if found.dtype != expected.dtype:
            dtypes = f"{found.dtype}, but should have dtype {expected.dtype}"
            raise Wrong(f"Your {what} has dtype {dtypes}.", "wrong_dtype")
    for label, wanted, item in _members(expected, found, what):
        check_form(wanted, item, label)


def check_values(expected: Any, found: Any, tolerance: float, what: str = "result") -> None:
    if isinstance(expected, Tensor):
        if close(expected, found, tolerance):
            return
        shown = wording.side_by_side(expected, found)
        if expected.isfinite().all() and not found.isfinite().all():
            raise Wrong(f"Your {what} holds NaN or infinity.\n{shown}", "not_finite")
        raise Wrong(f"Your {what} differs from the expected one.\n{shown}")
    if isinstance(expected, tuple | list | dict):
        for label, wanted, item in _members(expected, found, what):
            check_values(wanted, item, tolerance, label)
    elif isinstance(expected, float):
        check_values(torch.tensor(expected), torch.tensor(float(found)), tolerance, what)
    elif found != expected:
        raise Wrong(f"Your {what} is {found!r:.200}, but should be {expected!r}.")


def close(expected: Tensor, found: Tensor, tolerance: float, scale: float | None = None) -> bool:
    if expected.shape != found.shape:
        return False
    if not expected.is_floating_point():
        return expected.dtype == found.dtype and torch.equal(expected, found)
    allowed = tolerance * max(1.0, _largest(expected) if scale is None else scale)
    return torch.allclose(found.to(expected.dtype), expected, rtol=0, atol=allowed)


def _largest(tensor: Tensor) -> float:
    return float(tensor.nan_to_num(0, 0, 0).abs().max()) if tensor.numel() else 0.0


def _members(expected: Any, found: Any, what: str) -> list[tuple[str, Any, Any]]:
    if isinstance(expected, dict):
        return [(f"{what}[{key!r}]", expected[key], found[key]) for key in expected]
    if isinstance(expected, tuple | list):
        return [(f"{what}[{n}]", item, found[n]) for n, item in enumerate(expected)]
    return []


def _check_layout(expected: Layout, found: Layout) -> None:
    missing = sorted(expected.shapes.keys() - found.shapes.keys())
    extra = sorted(found.shapes.keys() - expected.shapes.keys())
    if found.lost:
        raise Wrong(
            f"Your module does not keep the {found.lost[0]} that it was given as "
            f"self.{found.lost[0]}. Checkpoints and later lessons find it by that name.",
            "module_not_kept",
        )
    if missing and extra:
        raise Wrong(
            f"Your module has {wording.listed(extra)} where the exercise asks for "
            f"{wording.listed(missing)}. Weights are loaded by name, so the names must match.",
            "misnamed_parameter",
        )
    if missing:
        raise Wrong(
            f"Your module has no trainable {wording.listed(missing)}. An optimiser finds only an "
            "nn.Parameter that requires a gradient, or a submodule's, stored on self.",
            "missing_parameter",
        )
    if extra:
        message = f"Your module has {wording.listed(extra)}, which it should not have here."
        raise Wrong(message, "extra_parameter")
    for name, shape in expected.shapes.items():
        if found.shapes[name] != shape:
            shapes = f"{tuple(found.shapes[name])}, but should have shape {tuple(shape)}"
            raise Wrong(f"Your {name} has shape {shapes}.", "parameter_shape")
    for name, start in expected.starts.items():
        if not math.isclose(found.starts.get(name, math.nan), start):
            raise Wrong(f"Every entry of {name} should start at {start:g}.", "initial_value")
    for name in set(expected.linear) - set(found.linear):
        raise Wrong(f"Your {name} should be an nn.Linear.", "not_linear")
