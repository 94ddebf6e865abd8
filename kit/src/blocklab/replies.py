"""Reading a short answer the way a person would: `(2,4,12)` is `[2, 4, 12]`, and `B)` is `b`."""

import math
import re

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_THOUSANDS = r"[-+]?\d{1,3}([, _]\d{3})+"


def same_reply(reply: str, key: str, tolerance: float = 0.0) -> bool:
    wanted = _words(key)
    text = _bare(reply)
    if len(wanted) == 1 and re.fullmatch(_NUMBER, wanted[0]):
        text = _one_number(text, decimal="." in key)
    given = _words(text)
    return len(given) == len(wanted) and all(
        _same_word(a, b, tolerance) for a, b in zip(given, wanted, strict=True)
    )


def _bare(text: str) -> str:
    text = re.sub(r"torch\.size|tensor|np\.\w+|array", "", text.lower().replace("−", "-"))
    return text.strip("'\"()[]{} \t\n").rstrip(".")


def _one_number(text: str, decimal: bool) -> str:
    """Where one number is wanted, a comma is a decimal mark or a thousands separator."""
    if decimal and re.fullmatch(r"[-+]?\d+, ?\d+", text):
        return re.sub(", ?", ".", text)
    if re.fullmatch(_THOUSANDS, text.replace(", ", ",")):
        return re.sub("[, _]", "", text)
    if fraction := re.fullmatch(rf"({_NUMBER}) */ *([1-9]\d*)", text):
        return repr(float(fraction[1]) / float(fraction[2]))
    return text


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=\d) *[x×] *(?=\d)", ",", _bare(text))
    return re.findall(rf"{_NUMBER}|[a-z_][a-z_0-9]*", text)


def _same_word(given: str, wanted: str, tolerance: float) -> bool:
    if re.fullmatch(_NUMBER, given) and re.fullmatch(_NUMBER, wanted):
        return math.isclose(float(given), float(wanted), abs_tol=tolerance * (1 + 1e-9))
    return given == wanted
