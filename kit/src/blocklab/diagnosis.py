"""Naming a mistake from behaviour, and finding the first boundary of a block that goes wrong."""

from dataclasses import dataclass

from torch import Tensor

from blocklab.compare import close
from blocklab.observation import Observation
from blocklab.recording import Pattern
from blocklab.symptoms import Symptom
from blocklab.trials import TOLERANCE


@dataclass(frozen=True)
class Match:
    mistakes: tuple[str, ...]
    complete: bool  # whether they explain every symptom


def match(symptoms: dict[str, Symptom], patterns: list[Pattern]) -> Match | None:
    """The one known mistake, or pair, that behaves like this. Never a guess between two."""

    def shared(pattern: Pattern) -> set[str]:
        known = pattern.symptoms.items()
        return {key for key, own in known if key in symptoms and own.matches(symptoms[key])}

    exact = [p for p in patterns if p.symptoms.keys() == symptoms.keys() == shared(p)]
    if exact:
        return _the_simplest(exact, complete=True)

    # The answer may make a known mistake and another besides. That takes the same wrong numbers
    # on more than one trial, and no right result where the mistake would have given a wrong one.
    evidence = []
    for pattern in patterns:
        telling = {key for key, symptom in pattern.symptoms.items() if symptom.telling}
        agreed = len(telling & shared(pattern))
        if telling and telling <= symptoms.keys() and agreed >= min(2, len(telling)):
            evidence.append((agreed, pattern))
    most = max((agreed for agreed, _ in evidence), default=0)
    return _the_simplest(
        [pattern for agreed, pattern in evidence if agreed == most], complete=False
    )


def _the_simplest(patterns: list[Pattern], complete: bool) -> Match | None:
    fewest = min((len(pattern.mistakes) for pattern in patterns), default=0)
    names = {pattern.mistakes for pattern in patterns if len(pattern.mistakes) == fewest}
    if len(names) == 1:
        return Match(names.pop(), complete)
    # Pairs that fit equally well may still agree on one of their two mistakes.
    agreed = set.intersection(*map(set, names)) if names else set()
    return Match(tuple(sorted(agreed)), complete=False) if agreed else None


# Each boundary: the place in a trace where its right value stands, and the part that must be
# given that value. A value of the stream is sound if it turns up anywhere.
_PRE_NORM = {
    "norm1": ("norm1.out", "attn.in"),
    "attention_update": ("attn.out", "attn.out"),
    "residual1": ("norm2.in", None),
    "norm2": ("norm2.out", "mlp.in"),
    "mlp_update": ("mlp.out", "mlp.out"),
}
_POST_NORM = {
    "attention_update": ("attn.out", "attn.out"),
    "residual1": ("norm1.in", None),
    "norm1": ("norm1.out", None),
    "mlp_update": ("mlp.out", "mlp.out"),
}


def first_wrong_boundary(expected: Observation, seen: Observation) -> str | None:
    """For a traced trial whose result is wrong."""
    if seen.changed:
        return "input"
    if not seen.trace:  # the parts were not called as modules, so nothing can be said
        return None
    right = dict(expected.trace)
    values = list(seen.trace)
    values += [("output", seen.output)] if isinstance(seen.output, Tensor) else []
    # The stream that the last update was added to, which may have been given to no part.
    last = [value for label, value in values if label in ("mlp.out", "dropout.out")][-1:]
    sums = [value for label, value in values if label in ("norm2.in", "output")]
    values += [("stream", s - update) for s in sums for update in last if s.shape == update.shape]
    called = {label for label, _ in values}
    order = _PRE_NORM if expected.trace[0][0] == "norm1.in" else _POST_NORM
    for boundary, (source, place) in order.items():
        if place and place.endswith(".in") and place not in called:
            continue  # the branch was left out, which is the fault of the next boundary
        found = [value for label, value in values if place in (None, label)]
        found = found[-1:] if place == "mlp.out" else found  # if it ran twice, the last one counts
        if not any(close(right[source], value, TOLERANCE) for value in found):
            return boundary
    return "output"
