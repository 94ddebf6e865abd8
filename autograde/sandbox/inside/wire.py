"""Messages from an answer to the grader: JSON, followed by the bytes of its arrays.

Nothing in such a frame can run code or name an object.
"""

import json
import math
import re
import socket
import struct
import time
from typing import Any

import numpy as np

from blocklab.running.values import MAX_BYTES, Opaque, as_numpy, from_data, is_tensor, to_data

MAX_JSON_BYTES = 16 * 2**20
MAX_ARRAY_BYTES = 2 * MAX_BYTES  # a result, and its gradients or its changed arguments
MAX_AXES = 16
HEADER = struct.Struct("!II")
DTYPES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_NUMPY_DTYPE = re.compile(r"[<>|](?:[biufcUS][1-9]\d{0,6}|[Mm]8\[\d{0,4}\w{1,2}\])")


class BadFrame(Exception):
    pass


def ticket(kind: str, *details: Any) -> Any:
    """Stands in a request for something that the child gets by itself. See `child.Unpacker`."""
    raise NotImplementedError


def encode(message: Any) -> bytes:
    blob = bytearray()

    def pack(value: Any) -> Any:
        tag, dtype = (
            ("tensor", str(value.dtype)[6:]) if is_tensor(value) else ("array", value.dtype.str)
        )
        if not _is_known(tag, dtype) or value.ndim > MAX_AXES or str(value.device) != "cpu":
            return to_data(Opaque(f"<a {value.dtype} {tag} on {value.device}>"), pack)
        start = len(blob)
        blob.extend(as_numpy(value).tobytes())
        return {tag: [dtype, list(value.shape), start]}

    text = json.dumps(to_data(message, pack)).encode()
    return HEADER.pack(len(text), len(blob)) + text + blob


def _is_known(tag: str, dtype: str) -> bool:
    return (
        dtype in (*DTYPES, "bfloat16") if tag == "tensor" else bool(_NUMPY_DTYPE.fullmatch(dtype))
    )


def receive(channel: socket.socket, deadline: float | None = None) -> Any:
    """The next message. Raises EOFError, TimeoutError or BadFrame."""
    return decode(receive_frame(channel, deadline))


def decode(frame: bytes) -> Any:
    end = HEADER.size + HEADER.unpack_from(frame)[0]
    text, blob, position = frame[HEADER.size : end], memoryview(frame)[end:], 0

    def unpack(wrapped: dict[str, Any]) -> Any:
        nonlocal position
        ((tag, content),) = wrapped.items()
        if tag not in ("tensor", "array"):
            return from_data(tag, content)
        dtype, shape, start = content
        # Each byte belongs to one array, so a small frame cannot unpack into much memory.
        if not _is_known(tag, dtype) or start != position or len(shape) > MAX_AXES:
            raise ValueError("not an array")
        if not all(type(size) is int and 0 <= size <= MAX_ARRAY_BYTES for size in shape):
            raise ValueError("not a shape")
        if dtype == "bfloat16":  # which NumPy lacks, so it travels as float32
            return unpack({tag: ["float32", shape, start]}).bfloat16()
        stored = "uint8" if np.dtype(dtype) == bool else dtype
        values = np.frombuffer(blob, stored, math.prod(shape), start)
        position += values.nbytes
        values = values.astype(dtype).reshape(shape)
        return as_tensor(values) if tag == "tensor" else values

    try:
        return json.loads(text, object_hook=unpack)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise BadFrame("it cannot be decoded") from error


def receive_frame(channel: socket.socket, deadline: float | None = None) -> bytes:
    text_size, blob_size = HEADER.unpack(header := bytes(_read(channel, HEADER.size, deadline)))
    if text_size > MAX_JSON_BYTES or blob_size > MAX_ARRAY_BYTES:
        raise BadFrame("it is too large")
    return header + _read(channel, text_size + blob_size, deadline)


def as_tensor(values: Any) -> Any:
    import torch

    return torch.from_numpy(values)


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


MISSED = encode(["missed", None])  # the answer has called something that was removed
