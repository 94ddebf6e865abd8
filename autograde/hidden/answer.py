"""The `answer` fixture: a student's answer, with the reference beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from blocklab import compare, wording
from blocklab.faults import mistake, sentence
from blocklab.observation import Observation, Raised, Subject, Wrong
from blocklab.trials import Trial


class Answer:
    def __init__(self, name: str, student: Subject, reference: Subject) -> None:
        self._name, self._student, self._reference = name, student, reference
        self._first_change: tuple[Trial, Observation] | None = None

    def agrees(self, *trials: Trial) -> None:
        """The answer does as the reference does: same output and gradients, or same refusal."""
        for trial in trials:
            expected, seen = self._reference.observe(trial), self.observe(trial)
            if expected.fault and expected.fault.kinds[0] != "ValueError":
                raise RuntimeError(f"the reference fails this trial: {sentence(expected.fault)}")
            with self._showing(trial):
                compare.check_result(trial, expected, seen)
                compare.check_gradients(trial, expected, seen)

    def output(self, trial: Trial) -> Any:
        """The answer's output, which has the types, shapes and dtypes of the reference's."""
        expected, seen = self._reference.observe(trial), self.observe(trial)
        with self._showing(trial):
            if seen.fault:
                raise Raised(sentence(seen.fault), mistake(seen.fault))
            compare.check_form(expected.output, seen.output)
        return seen.output

    def raw_output(self, trial: Trial) -> list[Tensor]:
        """The tensors in the answer's output, whatever their shapes and dtypes."""
        return _tensors(self.observe(trial))

    def does_some_work(self, *trials: Trial) -> None:
        """On these trials it is not constant, not noise, and does not just hand its input back."""
        outputs = [self.raw_output(trial)[0] for trial in (*trials, trials[0])]
        inputs = [tensor for trial in trials for _, tensor in trial.tensors()]
        first, *others, again = outputs
        is_constant = all(_same(first, other) for other in others) or all(map(_flat, outputs))
        is_idle = any(_same(first, tensor) for tensor in inputs)
        if is_constant or is_idle or not _same(first, again):
            raise Wrong("Your result is a constant, noise, or just the input.", "does_nothing")

    def left_arguments_alone(self) -> None:
        """No trial of this exercise so far has changed a tensor that it was given."""
        if self._first_change:
            with self._showing(self._first_change[0]):
                compare.check_unchanged(self._first_change[1])

    def observe(self, trial: Trial) -> Observation:
        seen = self._student.observe(trial)
        compare.stop_if_borrowed(seen)
        if seen.changed and not self._first_change:
            self._first_change = (trial, seen)
        return seen

    @contextmanager
    def _showing(self, trial: Trial) -> Iterator[None]:
        try:
            yield
        except Wrong as wrong:
            wrong.args = (f"{wrong}\n{wording.trial_text(self._name, trial)}".strip(),)
            raise


def _tensors(seen: Observation) -> list[Tensor]:
    if seen.fault:
        raise Raised(sentence(seen.fault), mistake(seen.fault))
    output = seen.output
    output = list(output.values()) if isinstance(output, dict) else output
    members = output if isinstance(output, tuple | list) else [output]
    if not (tensors := [member for member in members if isinstance(member, Tensor)]):
        raise Wrong(f"Your result is {wording.kind(output)}, not a tensor.", "wrong_return_type")
    return [tensor.double().nan_to_num() for tensor in tensors]


def _same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and torch.equal(a.double(), b.double())


def _flat(tensor: Tensor) -> bool:
    return tensor.unique().numel() <= 1
