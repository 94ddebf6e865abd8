"""Plain values: those that can leave an answer's process, be recorded, and be compared.

torch is used only where something else has imported it, so a course without it never needs it.
"""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

MAX_BYTES = 64 * 2**20  # of one result's arrays
MAX_ITEMS = 400_000  # of its other values; 16 characters of text count as one
MAX_DEPTH = 50
MAX_INTEGER_BITS = 14_000  # Python refuses to print much more
MAX_ALIKE_HASHES = 64


class Opaque(str):
    """The description of a value that is not plain. Nothing is ever right by being equal to it."""


def _fraction(parts: list[int]) -> Fraction:
    numerator, denominator = parts
    return Fraction(numerator, denominator)


# The single values that JSON lacks: how each is written as data, and how it is read back.
SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    Opaque: (str, Opaque),
    bytes: (bytes.hex, bytes.fromhex),
    complex: (lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    Fraction: (lambda x: [x.numerator, x.denominator], _fraction),
    Decimal: (str, lambda text: Decimal(text.replace("sNaN", "NaN"))),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    timedelta: (lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
}
_READERS = {kind.__name__: read for kind, (_, read) in SCALARS.items()}


def torch_in_use() -> Any:
    return sys.modules.get("torch")


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: Any) -> bool:
    """NumPy's or torch's."""
    return isinstance(value, np.ndarray) or is_tensor(value)


def as_numpy(value: Any) -> Any:
    if not is_tensor(value):
        return np.asarray(value)
    is_foreign = value.is_floating_point() and "bfloat" in str(value.dtype)
    return (value.float() if is_foreign else value).numpy(force=True)


def plain(value: Any) -> Any:
    """A copy made of arrays and built-in types. Anything else becomes a description of itself."""
    return _Copier().copy(value, 0)


class _Copier:
    def __init__(self) -> None:
        self.items, self.bytes = MAX_ITEMS, MAX_BYTES  # what there is still room for

    def copy(self, value: Any, depth: int) -> Any:
        if is_array(value):
            return self._array(value, depth)
        if isinstance(value, str | bytes | bytearray):
            self.items -= len(value) // 16
        elif isinstance(value, tuple | list | deque | range | set | frozenset | dict):
            self.items -= len(value)
        if self.items < 0 or depth > MAX_DEPTH:
            return Opaque(f"<a {type(value).__name__}, in a result that is too large or too deep>")
        match value:
            case _ if value is None or type(value) in (bool, str, float, *SCALARS):
                return value
            case np.generic():
                return self._array(np.asarray(value), depth)
            case int():
                is_huge = value.bit_length() > MAX_INTEGER_BITS
                return Opaque("<a huge integer>") if is_huge else int(value)
            case float():
                return float(value)
            case str():
                return "".join(value)
            case bytearray():
                return bytes(value)
            case tuple():
                return tuple(self.copy(item, depth + 1) for item in value)
            case list() | deque() | range():
                return [self.copy(item, depth + 1) for item in value]
            case set() | frozenset():
                return frozenset(self._key(item, depth + 1) for item in value)
            case dict():
                return {self._key(k, depth + 1): self.copy(v, depth + 1) for k, v in value.items()}
        return Opaque(f"<{type(value).__name__} object>")

    def _key(self, value: Any, depth: int) -> Any:
        key = self.copy(value, depth)
        is_sound = not any(map(is_array, leaves(key))) and not isinstance(key, list)
        return key if is_sound else Opaque(f"<{type(value).__name__} object>")

    def _array(self, value: Any, depth: int) -> Any:
        if is_tensor(value):
            if value.layout != torch_in_use().strided or not self._has_room(value.nbytes):
                return _described(value)
            return value.detach().as_subclass(torch_in_use().Tensor).clone()
        if value.ndim == 0 and type(item := value.item()) is not value.dtype.type:
            return self.copy(item, depth + 1)
        is_sound = value.dtype.kind in "biufcUSMm" and not np.ma.is_masked(value)
        return np.array(value) if is_sound and self._has_room(value.nbytes) else _described(value)

    def _has_room(self, size: int) -> bool:
        self.bytes -= size
        return self.bytes >= 0


def _described(array: Any) -> Opaque:
    what = f"{array.dtype} {'tensor' if is_tensor(array) else 'array'}"
    return Opaque(f"<a {'masked ' * np.ma.isMA(array)}{what} of shape {tuple(array.shape)}>")


def leaves(value: Any) -> Iterator[Any]:
    """All that is not a container, a dict's keys included."""
    if isinstance(value, tuple | list | set | frozenset | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def identical(a: Any, b: Any) -> bool:
    """Of two plain values. NaN is the same as NaN."""
    if type(a) is not type(b):
        return False
    if is_array(a):
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        return (is_tensor(a) and a.equal(b)) or bool(((a == b) | (a != a) & (b != b)).all())
    if isinstance(a, dict):
        return identical(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(identical, a, b))
    return bool(a == b or (a != a and b != b))


def to_data(value: Any, array: Callable[[Any], Any]) -> Any:
    """A plain value as JSON's types, where each object is a tag. `array` writes the arrays."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in SCALARS:
        return {kind.__name__: SCALARS[kind][0](value)}
    if is_array(value):
        return array(value)
    if isinstance(value, dict):
        return {"dict": [[to_data(k, array), to_data(v, array)] for k, v in value.items()]}
    if isinstance(value, set | frozenset):
        return {"set": [to_data(item, array) for item in sorted(value, key=repr)]}
    if isinstance(value, tuple | list):
        items = [to_data(item, array) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise TypeError(f"{kind.__name__} is not a plain value")


def from_data(tag: str, content: Any) -> Any:
    """The inverse of `to_data` for one tag, whose content has been read already."""
    if tag == "tuple":
        return tuple(content)
    if tag == "set":
        _require_spread(content)
        return frozenset(content)
    if tag == "dict":
        _require_spread(key for key, _ in content)
        return dict(content)
    return _READERS[tag](content)


def _require_spread(keys: Iterable[Any]) -> None:
    """Keys that are chosen to share a hash would take quadratic time to store."""
    if max(Counter(map(hash, keys)).values(), default=0) > MAX_ALIKE_HASHES:
        raise ValueError("too many keys have the same hash")
