"""Carrying out a trial on a definition in this process. The sandbox runs this same code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from blocklab import faults
from blocklab.bans import Rules, watching
from blocklab.observation import Fault, Layout, Observation
from blocklab.parts import BlockMaker, parameters_of, randomise
from blocklab.trials import Draw, Keyword, Part, Trial

TRACED = ("norm1", "attn", "norm2", "mlp", "dropout")
MAX_ELEMENTS = 2**20  # an output beyond this is wrong already, and is reported by its shape


@dataclass
class LocalSubject:
    definition: Any
    namespace: dict[str, Any] = field(default_factory=dict)  # the student's globals
    rules: Rules = Rules("", (), ())
    causes: dict[str, Fault] = field(default_factory=dict)  # why a name was never defined

    def observe(self, trial: Trial) -> Observation:
        seen, banned_calls = self._run(trial, nudge=False)
        if banned_calls and not seen.fault and self._moves_when_nudged(trial, seen):
            seen.borrowed = banned_calls[0]
        return seen

    def _moves_when_nudged(self, trial: Trial, seen: Observation) -> bool:
        nudged, _ = self._run(trial, nudge=True)
        if nudged.fault or _identical(seen.output, nudged.output):
            return False
        again, _ = self._run(trial, nudge=False)  # it may move on every run, for reasons of its own
        return _identical(seen.output, again.output)

    def _run(self, trial: Trial, nudge: bool) -> tuple[Observation, list[str]]:
        seen = Observation()
        with _standard_state(trial), watching(self.rules, nudge) as watch:
            try:
                self._carry_out(trial, seen)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                seen.fault = self._describe(error)
        return seen, watch.seen

    def _carry_out(self, trial: Trial, seen: Observation) -> None:
        target, parameters = self.definition, {}
        if trial.construction is not None:
            made = _made(trial.construction)
            target = _invoke(target, made)
            if not isinstance(target, nn.Module):
                raise TypeError(f"it should make an nn.Module, but made {_plain(target)}")
            _prepare(target, trial)
            parameters = _parameters(target, made)
            if trial.arguments is None:
                seen.layout = _layout(target, parameters, made, trial.kept)
                return
            if trial.traced:
                _trace(target, made, seen.trace)
            target = getattr(target, trial.member) if trial.member else target
        if trial.earlier is not None:
            _invoke(target, _made(trial.earlier))

        arguments = _made(trial.arguments or {})
        leaves = {}
        for name, tensor in trial.tensors():
            if trial.gradients and tensor.is_floating_point():
                leaves[name] = tensor.clone().requires_grad_()
                # Not a leaf itself, so that writing to it shows as a change and does not raise.
                given = leaves[name].clone()
                arguments[name] = Keyword(given) if isinstance(arguments[name], Keyword) else given
        output = trial.script(target, **arguments) if trial.script else _invoke(target, arguments)
        seen.output = _plain(output)
        given_now = dict(replace(trial, arguments=arguments).tensors())
        seen.changed = [n for n, was in trial.tensors() if not _identical(was, given_now[n])]
        if trial.gradients:
            try:
                seen.gradients = _gradients(output, leaves | parameters)
            except Exception as error:
                seen.backward_fault = self._describe(error)

    def _describe(self, error: BaseException) -> Fault:
        cause = self.causes.get(error.name or "") if isinstance(error, NameError) else None
        return cause or faults.describe(error, self.namespace)


@contextmanager
def _standard_state(trial: Trial) -> Iterator[None]:
    """torch's global settings as a fresh kernel has them, and the notebook's back afterwards."""
    dtype, random_state = torch.get_default_dtype(), torch.get_rng_state()
    torch.set_default_dtype(torch.float32)
    torch.default_generator.manual_seed(trial.weights or 0)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)
        torch.set_rng_state(random_state)


def _made(value: Any) -> Any:
    """Fresh arguments: copies of the tensors, and each Part built."""
    match value:
        case Tensor():
            return value.clone()
        case Part():
            return value.maker(*_made(value.arguments))
        case Keyword():
            return Keyword(_made(value.value))
        case dict():
            return {name: _made(item) for name, item in value.items()}
        case list() | tuple():
            return type(value)(map(_made, value))
    return value


def _invoke(target: Any, arguments: dict[str, Any]) -> Any:
    keywords = {name: a.value for name, a in arguments.items() if isinstance(a, Keyword)}
    return target(*(a for name, a in arguments.items() if name not in keywords), **keywords)


def _passed_modules(made: dict[str, Any]) -> dict[str, nn.Module]:
    values = {name: a.value if isinstance(a, Keyword) else a for name, a in made.items()}
    if isinstance(maker := values.get("make_block"), BlockMaker):
        values |= {f"blocks.{n}": block for n, block in enumerate(maker.made)}
    return {name: value for name, value in values.items() if isinstance(value, nn.Module)}


def _prepare(module: nn.Module, trial: Trial) -> None:
    if trial.weights is not None:
        randomise(module, trial.weights)
    if any(tensor.dtype == torch.float64 for _, tensor in trial.tensors()):
        module.double()
    if not trial.training:
        module.eval()


def _parameters(module: nn.Module, made: dict[str, Any]) -> dict[str, Tensor]:
    """By name. Those of a module that was passed in go by that argument's, wherever it is kept."""
    passed = {
        id(parameter): name
        for label, part in _passed_modules(made).items()
        for name, parameter in part.named_parameters(label)
    }
    own = parameters_of(module).items()
    return {passed.get(id(p), name): p for name, p in own if p.requires_grad}


def _layout(
    module: nn.Module, parameters: dict[str, Tensor], made: dict[str, Any], kept: tuple[str, ...]
) -> Layout:
    layers = module.named_modules(remove_duplicate=False)
    linear = [name for name, layer in layers if isinstance(layer, nn.Linear)]
    starts = {
        name: p.min().item()
        for name, p in parameters.items()
        if name.rpartition(".")[0] not in linear and p.numel() and p.min() == p.max()
    }
    passed = _passed_modules(made)
    lost = [name for name in kept if getattr(module, name, None) is not passed[name]]
    return Layout({name: list(p.shape) for name, p in parameters.items()}, starts, linear, lost)


def _trace(block: nn.Module, made: dict[str, Any], trace: list[tuple[str, Tensor]]) -> None:
    def note(label: str, values: tuple[Any, ...]) -> None:
        if values and isinstance(plain := _plain(values[0]), Tensor) and len(trace) < 50:
            trace.append((label, plain))

    for name, layer in (dict(block.named_children()) | _passed_modules(made)).items():
        if name in TRACED:
            layer.register_forward_pre_hook(lambda _, ins, name=name: note(f"{name}.in", ins))
            layer.register_forward_hook(lambda _, __, out, name=name: note(f"{name}.out", (out,)))


def _gradients(output: Any, inputs: dict[str, Tensor]) -> dict[str, Tensor | None]:
    """Against a random upstream gradient: a plain sum would hide a norm's or a softmax's errors."""
    outputs = output if isinstance(output, tuple | list) else [output]
    terms = [
        (tensor * Draw(n, "upstream").normal(*tensor.shape)).sum()
        for n, tensor in enumerate(outputs)
        if isinstance(tensor, Tensor) and tensor.requires_grad
    ]
    if not (terms and inputs):
        return dict.fromkeys(inputs)
    found = torch.autograd.grad(terms, list(inputs.values()), allow_unused=True)
    return dict(zip(inputs, map(_plain, found), strict=True))


def _plain(value: Any, depth: int = 0) -> Any:
    """A copy made of tensors and built-in types. Anything else becomes a description of itself."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return int(value) if abs(value) < 2**63 else "<a huge integer>"
        case float():
            return float(value)
        case np.generic():
            return _plain(value.item(), depth)
        case Tensor() if value.numel() > MAX_ELEMENTS or value.is_complex() or value.is_sparse:
            return f"<a {value.dtype} tensor of shape {tuple(value.shape)}>"
        case Tensor():
            return value.detach().as_subclass(Tensor).clone()
        case tuple() | list() if depth < 8 and len(value) <= 10_000:
            items = [_plain(item, depth + 1) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        case dict() if depth < 8 and len(value) <= 10_000:
            return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    return f"<{type(value).__name__} object>"


def _identical(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        same_kind = a.shape == b.shape and a.dtype == b.dtype
        return same_kind and (torch.equal(a, b) or bool(((a == b) | (a != a) & (b != b)).all()))
    if isinstance(a, dict) and isinstance(b, dict):
        return _identical(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(_identical, a, b))
    return type(a) is type(b) and (a == b or (a != a and b != b))
