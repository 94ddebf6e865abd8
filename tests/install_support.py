"""Installing a wheel into an environment of its own, with no network."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from tests.support import lacking

PEERS = Path(__file__).with_name("peers")


def peer(name):
    """The programs of an environment that `scripts/setup peers` has made from tests/peers/."""
    folder = Path(sys.prefix, "peers", name)
    if not (folder / "installed").exists():
        lacking("Run scripts/setup peers first.")
    return folder / "bin"


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def needed_by(requirements, extras=("",), found=None):
    found = {} if found is None else found
    for requirement in map(Requirement, requirements or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in extras):
            installed = distribution(requirement.name)
            if installed.name not in found or requirement.extras:
                found[installed.name] = installed
                needed_by(installed.requires, ("", *requirement.extras), found)
    return found


def install(wheel, prefix):
    """A new environment with the wheel and only what it requires, linked from this one's copies."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = next(name for name in archive.namelist() if name.endswith("/METADATA"))
        requirements = message_from_bytes(archive.read(metadata)).get_all("Requires-Dist")
    python = link(needed_by(requirements), prefix)
    pip = (sys.executable, "-m", "pip", "--python", python)
    status, said = run(*pip, "install", "--no-index", wheel, cwd=prefix)
    assert status == 0, said
    return prefix / "bin"


def link(distributions, prefix):
    """The Python of a new environment that has only these."""
    venv.create(prefix, symlinks=True)
    python = prefix / "bin" / "python"
    for installed in distributions.values():
        for file in installed.files:
            source = os.path.normpath(file.locate())
            target = prefix / os.path.relpath(source, sys.prefix)
            if target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.parent == python.parent:  # a script, which names its interpreter
                script = Path(source).read_bytes()
                target.write_bytes(script.replace(sys.prefix.encode(), bytes(prefix)))
                target.chmod(0o755)
                continue
            try:
                os.link(source, target)
            except OSError:
                shutil.copy(source, target)
    return python
