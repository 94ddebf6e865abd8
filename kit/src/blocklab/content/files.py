"""Reading files as people leave them: in any editor's encoding, among other programs' litter."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from blocklab.errors import BlocklabError

LITTER_FOLDERS = {".git", ".ipynb_checkpoints", ".pytest_cache", ".venv", "__MACOSX", "__pycache__"}
LITTER = {*LITTER_FOLDERS, ".DS_Store", "Thumbs.db", "desktop.ini"}
_WINDOWS_LETTERS = dict(enumerate(bytes(range(128, 256)).decode("cp1252", "replace"), 0xDC80))
_QUOTED_OR_SPACE = re.compile(r"""("(?:\\.|[^"\\\n])*"|'[^'\n]*')|[^\S\n]""")


def is_litter(path: PurePath | str) -> bool:
    """Whether a relative path is hidden, or was left there by a program."""
    return any(part.startswith(".") or part in LITTER for part in PurePath(path).parts)


def files_under(folder: Path) -> Iterator[Path]:
    """All but the litter, in order of name."""
    for here, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        yield from (Path(here, name) for name in sorted(names) if not is_litter(name))


def signature(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """Changes when one of the files does, and costs no reading."""
    stats = ((path, os.lstat(path)) for path in sorted(paths))
    return [(str(path), s.st_size, s.st_ctime_ns, s.st_ino) for path, s in stats]


def _as_windows_meant(error: Any) -> tuple[str, int]:
    """All the rest at once: a call for each byte would take a minute on a large file."""
    rest, end = error.object[error.start :], len(error.object)
    if error.encoding != "utf-8":
        return rest.decode(error.encoding, "replace"), end
    return rest.decode("utf-8", "surrogateescape").translate(_WINDOWS_LETTERS), end


codecs.register_error("blocklab.windows", _as_windows_meant)


def decode(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "blocklab.windows")


def storable(text: str) -> str:
    """Text that every file and database accepts: no NUL and no lone surrogate."""
    return text.replace("\0", "").encode("utf-8", "replace").decode()


def read_text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", decode(path.read_bytes()))


def toml_text(path: Path) -> str:
    # Text copied from a web page has no-break spaces, which TOML refuses and nobody can see.
    return _QUOTED_OR_SPACE.sub(lambda found: found[1] or " ", read_text(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = toml_text(path)
        return tomllib.loads(text)
    except OSError as error:
        raise BlocklabError(f"{path} cannot be read: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise BlocklabError(f"{path}: {explain_syntax(error, text)}") from None


def explain_syntax(error: tomllib.TOMLDecodeError, text: str) -> str:
    where = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(where[1]) - 1] if where else text.rstrip().split("\n")[-1]
    if re.match(r"\s*url\b", line):
        line = "url = ..."  # it may hold a password
    hint = ""
    if re.search("[“”‘’]", line):
        hint = ' Use straight quotes (").'
    elif "\\" in line:
        hint = " Write a path with / or in 'single quotes'."
    elif re.match(r"\s*due\b", line):
        hint = " Write a date like 2027-01-31 or 2027-01-31 17:00:00."
    return f"cannot read `{line.strip()[:80]}`: {error}.{hint}"
