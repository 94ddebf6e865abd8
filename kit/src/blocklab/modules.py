"""Importing a Python file by its path, afresh whenever its text changes."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from blocklab.errors import BlocklabError


def load_file(path: Path) -> ModuleType:
    try:
        return _load(path, path.read_bytes())
    except Exception as error:
        raise BlocklabError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error


@cache
def _load(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"_blocklab_file_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses look for it
    exec(compile(source, path, "exec"), vars(module))
    return module
