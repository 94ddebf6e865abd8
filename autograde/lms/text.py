"""Text as spreadsheets save it."""

import json
import re
import unicodedata

from blocklab.errors import BlocklabError, log

# What Excel saves "CSV" in, most common first. A detector needs more text than a few names.
LATIN_CODE_PAGES = ("cp1252", "cp1250", "mac_roman", "cp850")
INVISIBLE = re.compile(  # terminal colours, control characters and marks of no width
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
)


def decode(name: str, content: bytes, encoding: str | None = None) -> str:
    unicode = json.detect_encoding(content)
    try:
        return content.decode(encoding or unicode)
    except LookupError:
        raise BlocklabError(f"There is no encoding called {encoding!r}.") from None
    except UnicodeError:
        if encoding:
            raise BlocklabError(f"{name} is not in the encoding {encoding}.") from None
    if unicode != "utf-8" or _ends_in_half_a_letter(content):
        log.warning("%s has damaged letters, which were read as \ufffd. Check its names.", name)
        return content.decode(unicode, "replace")
    found, advice = _guess_encoding(content), "If names look wrong, save it as CSV UTF-8."
    log.warning("%s is not UTF-8, and was read as %s. %s", name, found, advice)
    return content.decode(found, "replace")


def _ends_in_half_a_letter(content: bytes) -> bool:
    """It is UTF-8 beyond ASCII up to a last letter that was cut in two."""
    before, _, after = content.decode("utf-8", "replace").partition("\ufffd")
    return not (after or before.isascii())


def _guess_encoding(content: bytes) -> str:
    import charset_normalizer

    lines = [line for line in content.splitlines() if not line.isascii()]
    sample = b"\n".join(lines)[:20_000]
    oddities = {page: _oddities(sample.decode(page, "replace")) for page in LATIN_CODE_PAGES}
    latin = min(oddities, key=oddities.__getitem__)
    if not re.search(rb"[\x80-\xff]{4}", sample):  # so no word is in another script
        return latin
    others = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
    best = charset_normalizer.from_bytes(sample, cp_isolation=[latin, *others]).best()
    return best.encoding if best else latin


def _oddities(text: str) -> int:
    """How often something stands in a word that no name has there."""
    count = 0
    for before, char, after in zip(f" {text}", text, f"{text[1:]} ", strict=False):
        if (
            char.isascii()
            or char in "\xa0–—"
            or char == "’"
            and before.isalpha()
            and after.isupper()
        ):
            continue
        misplaced = char.isupper() and before.islower() or char in "ƒˆµªº"
        count += misplaced or not char.isalpha()
    return count


def tidy(cell: str) -> str:
    """Without stray spaces, and without the marks that keep a cell text in a spreadsheet."""
    cell = " ".join(INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).split())
    if kept := re.fullmatch(r'="(.*)"|\'([-=+@].*|\d+)', cell):
        return kept[1] or kept[2] or ""
    return cell


def number(text: str) -> float | None:
    """Points as an LMS shows them, with either decimal mark. None for anything else."""
    if re.fullmatch(r"\d[.,]\d+E\+0\d", text):
        return float(text.replace(",", "."))
    if re.fullmatch(r"\d{1,3}(,\d{3}\.|[. ]\d{3},)\d\d", text):  # with a mark for thousands
        return int(re.sub(r"\D", "", text)) / 100
    # Both show two decimals; a mark before three digits could be of either kind.
    found = re.fullmatch(r"(\d{1,6})(?:[.,](\d{1,2}|\d\d0{2,3}))?", text)
    return float(f"{found[1]}.{found[2] or 0}") if found else None


def squash(text: str) -> str:
    """For comparing headers and names: only letters and digits, in lower case, with no accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
