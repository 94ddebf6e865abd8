"""What a trial does with torch: modules' weights, traces and gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from blocklab.running.observation import Layout
from blocklab.running.values import plain
from blocklab.trials import Draw, Keyword, Trial

MAX_TRACED = 200


class EveryCall(TorchFunctionMode):
    """Passes each call of a `wanted` torch function through `watch`, whatever alias called it."""

    def __init__(
        self, wanted: Callable[[str], bool], watch: Callable[[str, Callable[[], Any]], Any]
    ) -> None:
        super().__init__()
        self.wanted, self.watch = wanted, watch

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if self.wanted(name := getattr(func, "__name__", "")):
            return self.watch(name, partial(func, *args, **(kwargs or {})))
        return func(*args, **(kwargs or {}))


@contextmanager
def standard_state(trial: Trial) -> Iterator[None]:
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


def parameters_of(module: nn.Module) -> dict[str, nn.Parameter]:
    """Each once. One that is also held in a container goes by its shortest path: `up.weight`."""
    every = list(module.named_parameters(remove_duplicate=False))
    names: dict[int, str] = {}
    for name, parameter in sorted(every, key=lambda item: item[0].count(".")):
        names.setdefault(id(parameter), name)
    return {name: parameter for name, parameter in every if names[id(parameter)] == name}


def randomise(module: nn.Module, seed: int) -> nn.Module:
    """Give each parameter values that depend only on the seed and on its name and shape."""
    with torch.no_grad():
        for name, parameter in parameters_of(module).items():
            parameter.copy_(_random_values(seed, name, parameter.shape))
    return module


@lru_cache(maxsize=256)  # an exercise's trials load the same weights again and again
def _random_values(seed: int, name: str, shape: torch.Size) -> Tensor:
    if len(shape) > 1:
        return Draw(seed, name).normal(*shape, scale=max(1, shape[-1]) ** -0.5)
    return Draw(seed, name).normal(*shape, scale=0.4, mean=float(name.endswith("weight")))


class Built:
    """A module that an answer has made from these arguments, made ready for the trial."""

    def __init__(self, module: Any, arguments: dict[str, Any], trial: Trial) -> None:
        if not isinstance(module, nn.Module):
            raise TypeError(f"it should make an nn.Module, but made {plain(module)!s:.80}")
        if trial.weights is not None:
            randomise(module, trial.weights)
        if any(tensor.dtype == torch.float64 for _, tensor in trial.tensors()):
            module.double()
        if not trial.training:
            module.eval()
        self.module, self.passed = module, _passed_modules(arguments)
        # Those of a module that was passed in go by that argument's name, wherever it is kept.
        names = {
            id(parameter): name
            for label, part in self.passed.items()
            for name, parameter in part.named_parameters(label)
        }
        own = parameters_of(module).items()
        self.parameters: dict[str, Tensor] = {
            names.get(id(p), name): p for name, p in own if p.requires_grad
        }

    def layout(self, kept: tuple[str, ...]) -> Layout:
        layers = self.module.named_modules(remove_duplicate=False)
        linear = [name for name, layer in layers if isinstance(layer, nn.Linear)]
        starts = {
            name: p.min().item()
            for name, p in self.parameters.items()
            if name.rpartition(".")[0] not in linear and p.numel() and p.min() == p.max()
        }
        lost = [name for name in kept if getattr(self.module, name, None) is not self.passed[name]]
        shapes = {name: list(p.shape) for name, p in self.parameters.items()}
        return Layout(shapes, starts, linear, lost)

    def trace_into(self, trace: list[tuple[str, Any]]) -> None:
        def note(label: str, values: tuple[Any, ...]) -> None:
            if values and isinstance(copy := plain(values[0]), Tensor) and len(trace) < MAX_TRACED:
                trace.append((label, copy))

        for name, layer in (dict(self.module.named_children()) | self.passed).items():
            layer.register_forward_pre_hook(lambda _, ins, name=name: note(f"{name}.in", ins))
            layer.register_forward_hook(lambda _, __, out, name=name: note(f"{name}.out", (out,)))


def _passed_modules(arguments: dict[str, Any]) -> dict[str, nn.Module]:
    """With those that an argument has made for the answer, if it lists them in `modules_made`."""
    values = {name: a.value if isinstance(a, Keyword) else a for name, a in arguments.items()}
    for value in list(values.values()):
        values |= getattr(value, "modules_made", {})
    return {name: value for name, value in values.items() if isinstance(value, nn.Module)}


def follow_gradients(trial: Trial, arguments: dict[str, Any]) -> dict[str, Tensor]:
    """Put tensors that need a gradient into `arguments`, and give the leaves behind them."""
    leaves = {}
    for name, tensor in trial.tensors():
        if tensor.is_floating_point() or tensor.is_complex():
            leaves[name] = tensor.clone().requires_grad_()
            # Not a leaf itself, so that writing to it shows as a change and does not raise.
            given = leaves[name].clone()
            arguments[name] = Keyword(given) if isinstance(arguments[name], Keyword) else given
    return leaves


def gradients(output: Any, inputs: dict[str, Tensor]) -> dict[str, Tensor | None]:
    """Against a random upstream gradient: a plain sum hides any error that keeps the sum."""
    outputs = output if isinstance(output, tuple | list) else [output]
    tensors = {n: t for n, t in enumerate(outputs) if isinstance(t, Tensor) and t.requires_grad}
    real = {
        n: torch.view_as_real(t.resolve_conj()) if t.is_complex() else t for n, t in tensors.items()
    }
    terms = [(t * Draw(n, "upstream").normal(*t.shape)).sum() for n, t in real.items()]
    if not (terms and inputs):
        return dict.fromkeys(inputs)
    found = torch.autograd.grad(terms, list(inputs.values()), allow_unused=True)
    return dict(zip(inputs, map(plain, found), strict=True))
