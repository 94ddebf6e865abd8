"""Messages between the grader and an answer: JSON, followed by the bytes of its tensors.

Nothing in a frame can run code or name an object, unless the reader brings `special` decoders.
"""

import json
import math
import socket
import struct
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

MAX_JSON_BYTES = 4 * 2**20
MAX_TENSOR_BYTES = 32 * 2**20
MAX_AXES = 16
HEADER = struct.Struct("!II")
DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")


class BadFrame(Exception):
    pass


def encode(message: Any, special: Callable[[Any], tuple[str, Any]] | None = None) -> bytes:
    blob = bytearray()

    def pack(value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [pack(item) for item in value]
            case tuple():
                return {"tuple": [pack(item) for item in value]}
            case dict():
                return {"dict": [[key, pack(item)] for key, item in value.items()]}
            case Tensor():
                dtype = str(value.dtype).removeprefix("torch.")
                if dtype not in DTYPES or value.dim() > MAX_AXES or value.device.type != "cpu":
                    return f"<a {value.dtype} tensor on {value.device}>"
                start = len(blob)
                blob.extend(value.detach().resolve_neg().numpy().tobytes())
                return {"tensor": [dtype, list(value.shape), start]}
        if special is None:
            raise TypeError(f"{type(value).__name__} cannot be sent")
        tag, content = special(value)
        return {tag: pack(content)}

    text = json.dumps(pack(message)).encode()
    return HEADER.pack(len(text), len(blob)) + text + blob


def receive(
    channel: socket.socket,
    deadline: float | None = None,
    special: Mapping[str, Callable[[Any], Any]] | None = None,
) -> Any:
    """The next message. Raises EOFError, TimeoutError or BadFrame."""
    text_size, blob_size = HEADER.unpack(_read(channel, HEADER.size, deadline))
    if text_size > MAX_JSON_BYTES or blob_size > MAX_TENSOR_BYTES:
        raise BadFrame("it is too large")
    text, blob = _read(channel, text_size, deadline), _read(channel, blob_size, deadline)
    position = 0

    def unpack(wrapped: dict[str, Any]) -> Any:
        nonlocal position
        ((tag, content),) = wrapped.items()
        if tag == "tuple":
            return tuple(content)
        if tag == "dict":
            return {str(key): item for key, item in content}
        if tag != "tensor":
            return (special or {})[tag](content)
        dtype, shape, start = content
        # Each byte belongs to one tensor, so a small frame cannot unpack into much memory.
        if dtype not in DTYPES or start != position or len(shape) > MAX_AXES:
            raise ValueError("not a tensor")
        if not all(type(size) is int and 0 <= size <= MAX_TENSOR_BYTES for size in shape):
            raise ValueError("not a shape")
        values = np.frombuffer(blob, "uint8" if dtype == "bool" else dtype, math.prod(shape), start)
        position += values.nbytes
        return torch.from_numpy(values.astype(dtype).reshape(shape))

    try:
        return json.loads(text, object_hook=unpack)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise BadFrame("it cannot be decoded") from error


def _read(channel: socket.socket, size: int, deadline: float | None) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if deadline is not None:
            channel.settimeout(max(deadline - time.monotonic(), 1e-3))
            if time.monotonic() > deadline:
                raise TimeoutError
        try:
            count = channel.recv_into(rest)
        except ConnectionError:
            count = 0
        if count == 0:
            raise EOFError
        rest = rest[count:]
    return data
