"""Putting an exception into the student's terms, from the line that raised it and its values."""

import ast
import builtins
import inspect
import linecache
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import islice
from traceback import walk_stack
from types import FrameType, TracebackType
from typing import Any

from blocklab.running.values import is_array

LEFT_OVER = "this line is left over from the blank exercise, and stops your code. Delete it."
MAX_DESCRIBED = 5  # names
_WANTS_WHOLE = re.compile(r"\bfloat\b|indices must be int|invalid combination of arguments")
_WANTS_ONE = re.compile(r"Boolean value of Tensor|truth value of an array")
_ABOUT_DTYPES = re.compile(r"dtype|scalar type|\b(Float|Double|Long|[Bb]ool(ean)?)\b")
_MISSING = object()


def explain(error: BaseException, message: str, entry: TracebackType) -> tuple[str, str]:
    """A `Fault`'s cause and detail. Either is empty where there is nothing sure to say."""
    try:
        return _explain(error, message, entry)
    except Exception:  # the source may be out of reach, and the values are the student's
        return "", ""


def _explain(error: BaseException, message: str, entry: TracebackType) -> tuple[str, str]:
    frame = entry.tb_frame
    if isinstance(error, NameError | AttributeError) and (name := _in_place_of_self(frame)):
        return "", f"A method's first parameter is self. Here {name} gets the object itself."
    if isinstance(error, NameError) and error.name:
        return "", _unknown_name(error.name, frame)
    if isinstance(error, AttributeError) and error.name:
        return "", _unknown_attribute(error.name, error.obj, frame)
    if "values to unpack" in message:  # the error points at the names, and not at their source
        line = linecache.getline(frame.f_code.co_filename, entry.tb_lineno).strip()
        if ".shape" not in line and ".size(" not in line:
            return "", "If the right side is one tensor, unpacking cuts it along its first axis."
        return "", _held(dict(_values(ast.parse(line), frame)), message)
    node = _failed_node(entry)
    if isinstance(node, ast.Raise) or isinstance(error, AssertionError):
        is_left_over = isinstance(error, NotImplementedError) and _is_left_over(entry)
        return LEFT_OVER * is_left_over, ""
    values = dict(_values(node, frame))
    operator = getattr(node, "op", None)
    if isinstance(operator, ast.BitXor) and re.search(r"xor|\^", message):
        return "in Python ^ is not a power, but the exclusive or of bits. A power is **.", ""
    is_about_type = isinstance(error, TypeError | IndexError)
    if is_about_type and _WANTS_WHOLE.search(message) and (size := _float_size(node, values)):
        return f"{size}, where a whole number is needed. / always gives a float; // does not.", ""
    if _WANTS_ONE.search(message):
        cause = "a condition needs one True or False, and this one holds several values."
        return cause, _held(values, message)
    if "view size is not compatible" in message:
        return "view needs values that lie in order, as they do not after a transpose.", (
            "reshape takes any tensor."
        )
    if isinstance(error, KeyError) and isinstance(node, ast.Subscript):
        return "", _unknown_key(error.args[0], ast.unparse(node.value), values)
    return "", _held(values, message)


def _failed_node(entry: TracebackType) -> ast.AST:
    # inspect.getframeinfo would search all of torch's modules for the cell's file.
    code = entry.tb_frame.f_code
    first, last, start, end = next(islice(code.co_positions(), entry.tb_lasti // 2, None))
    assert first
    rows = [line.encode() for line in linecache.getlines(code.co_filename)[first - 1 : last]]
    rows[-1] = rows[-1][:end]
    text = b"".join(rows)[start:].decode()
    try:
        return ast.parse(f"({text})", mode="eval").body
    except SyntaxError:
        pass
    try:
        return ast.parse(text).body[0]
    except SyntaxError:  # the head of an if or a while, with an indented body
        return ast.parse(text.splitlines()[0] + " pass").body[0]


def _is_left_over(entry: TracebackType) -> bool:
    """Whether the raise ends, or begins, a function that has been written."""
    lines, first = inspect.getsourcelines(entry.tb_frame.f_code)
    indented = lines[0][0].isspace()
    function: Any = ast.parse("if True:\n" * indented + "".join(lines)).body[0]
    body = (function.body[0] if indented else function).body
    line = entry.tb_lineno - first + 1 + indented
    raises = [node for node in body if isinstance(node, ast.Raise) and node.lineno == line]
    given = re.compile(r"""['"]|pass$|\.\.\.$|super\(\)\.__init__\(\)$""")
    written = [node for node in body if node not in raises and not given.match(ast.unparse(node))]
    # A function that returns nothing yet is still being written. __init__ never returns anything.
    returns = any(isinstance(inner, ast.Return) for node in written for inner in ast.walk(node))
    return bool(raises and written) and (returns or entry.tb_frame.f_code.co_name == "__init__")


def _values(node: ast.AST, frame: FrameType) -> Iterator[tuple[str, Any]]:
    """What it reads from variables, from dicts and from modules. Nothing is computed again."""
    scope = frame.f_globals | frame.f_locals

    def read(inner: ast.AST) -> Any:
        match inner:
            case ast.Name(id=name, ctx=ast.Load()):
                return scope.get(name, _MISSING)
            case ast.Subscript(value=holder, slice=ast.Constant(value=key)):
                return held.get(key, _MISSING) if type(held := read(holder)) is dict else _MISSING
            case ast.Attribute(value=holder, attr=name):
                held = read(holder)
                is_own = held is scope.get("self") or hasattr(held, "named_parameters")
                return getattr(held, name, _MISSING) if is_own else _MISSING
        return _MISSING

    expressions = (inner for inner in ast.walk(node) if isinstance(inner, ast.expr))
    for inner in sorted(expressions, key=lambda inner: (inner.lineno, inner.col_offset)):
        if (value := read(inner)) is not _MISSING:
            yield ast.unparse(inner), value


def _float_size(node: ast.AST, values: dict[str, Any]) -> str:
    """A division, or a float that holds a whole number, which is given as a size or an index."""
    match node:
        case ast.Call(args=arguments, keywords=keywords):
            given: list[ast.AST] = [*arguments, *(keyword.value for keyword in keywords)]
        case ast.Subscript(slice=index):
            given = [index]
        case _:
            return ""
    while given:
        inner = given.pop(0)
        text = ast.unparse(inner)
        if isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.Div):
            if not any(is_array(values.get(name)) for name in re.findall(r"\w+(?![\w.])", text)):
                return f"{text} is a float"
        elif type(value := values.get(text)) is float:
            if value.is_integer() and value < 1000:  # a larger one is a setting, such as a base
                return f"{text} is {value}"
        elif isinstance(inner, ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List | ast.Slice):
            given += (part for part in ast.iter_child_nodes(inner) if isinstance(part, ast.expr))
    return ""


def _held(values: dict[str, Any], message: str) -> str:
    has_dtypes = bool(_ABOUT_DTYPES.search(message))
    said = []
    for name, value in values.items():
        if is_array(value):
            dtype = f" and dtype {value.dtype}" * has_dtypes
            said.append(f"{name} has shape {tuple(value.shape)}{dtype}")
        elif value is None or type(value) in (int, float, bool):
            said.append(f"{name} is {value!s:.20}")
        elif type(value) in (tuple, list):
            said.append(f"{name} is a {type(value).__name__} of {len(value)} values")
    return f"There, {'; '.join(said[:MAX_DESCRIBED])}." if said else ""


def _in_place_of_self(frame: FrameType) -> str:
    """The first parameter of a method that reads `self` without having it."""
    code = frame.f_code
    if not (code.co_argcount and "self" in code.co_names):
        return ""
    first = code.co_varnames[0]
    owner = type(frame.f_locals.get(first)).__name__
    return first if code.co_qualname == f"{owner}.{code.co_name}" else ""


def _unknown_name(name: str, frame: FrameType) -> str:
    callers = (outer for outer, _ in walk_stack(frame) if outer.f_globals is frame.f_globals)
    own = next((outer.f_locals["self"] for outer in callers if "self" in outer.f_locals), _MISSING)
    if own is not _MISSING and hasattr(own, name):
        return f"Did you mean self.{name}?"
    if frame.f_code.co_name != "__init__" and name in _variables_of_init(own):
        return f"{name} exists only inside __init__. Store it there as self.{name}, and use that."
    return _did_you_mean(name, [*frame.f_locals, *frame.f_globals, *vars(builtins)])


def _unknown_attribute(name: str, holder: Any, frame: FrameType) -> str:
    if holder is not frame.f_locals.get("self", _MISSING):
        return _did_you_mean(name, dir(holder))
    if name in _variables_of_init(holder):
        return f"In __init__, {name} is a plain variable. Store it as self.{name}."
    return _did_you_mean(name, dir(holder)) or f"Nothing has set self.{name} by then."


def _unknown_key(key: Any, name: str, values: dict[str, Any]) -> str:
    if not isinstance(held := values.get(name), dict):
        return ""
    keys = [other for other in held if isinstance(other, str)]
    if len(held) <= MAX_DESCRIBED:
        return f"There, {name} {f'has the keys {list(held)!r:.200}' if held else 'is empty'}."
    nearest = get_close_matches(str(key), keys, 1, 0.5)
    return f"The nearest key of {name} is {nearest[0]!r}." if nearest else ""


def _variables_of_init(instance: Any) -> tuple[str, ...]:
    code = getattr(type(instance).__init__, "__code__", None)
    return code.co_varnames + code.co_cellvars if code else ()


def _did_you_mean(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, [other for other in known if other[:1] != "_"], 1, 0.7)
    return f"Did you mean {close[0]}?" if close else ""
