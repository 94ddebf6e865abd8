"""Install what a learner needs into .venv/, and nothing of the hub's; then run `blocklab learn`.

This is `make learn`, for a machine without make too: python scripts/learn.py [DIR]
"""

import os
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
STAMP = VENV / "installed-learn"
NO_VENV = "Python could not make .venv/. On Debian and Ubuntu: sudo apt-get install python3-venv"
INTEL_MAC = """\
The course needs torch 2.5, and pip's torch for a Mac with an Intel processor stops at 2.2.2.
Take the lessons on Colab, or try conda-forge's build: docs/learn.md says how, under "An Intel Mac".
On a Mac with Apple's processor, this Python is one for Intel: use one for arm64."""


def requirements() -> list[str]:
    import tomllib

    kit, root = (
        tomllib.loads((ROOT / f / "pyproject.toml").read_text("utf-8")) for f in ("kit", "")
    )
    return kit["project"]["dependencies"] + root["dependency-groups"]["learn"]


def run(failure: str, *command: object) -> None:
    if subprocess.call([*map(str, command)]):
        sys.exit(failure)


def is_met(requirement: str) -> bool:
    """By what is in .venv/ already."""
    command = [str(BIN / "python"), "-m", "pip", "install", "--no-index", "--no-deps", requirement]
    return any(BIN.glob("pip*")) and not subprocess.run(command, capture_output=True).returncode


def install() -> None:
    wanted = requirements()
    if STAMP.exists() and STAMP.read_text().splitlines() == wanted:
        return
    torch = next(requirement for requirement in wanted if requirement.startswith("torch"))
    if (sys.platform, platform.machine()) == ("darwin", "x86_64") and not is_met(torch):
        sys.exit(INTEL_MAC)
    if not any(BIN.glob("pip*")):
        run(NO_VENV, sys.executable, "-m", "venv", VENV)
    print("Installing Python packages into .venv/ (a few minutes, the first time)", flush=True)
    if sys.platform == "linux" and not is_met(torch):
        print("pip's torch for Linux is several GB. docs/learn.md has a smaller way.", flush=True)
    failure = "pip could not install them; its words are above. Run this again to carry on."
    pip = (BIN / "python", "-m", "pip", "install", "-q", "--no-warn-conflicts")
    # No constraints.txt: the tested torch has no build for some laptops that an older one runs on.
    run(failure, *pip, *wanted)
    run(failure, *pip, "--no-deps", "--editable", ROOT)
    STAMP.write_text("\n".join(wanted))


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("blocklab needs Python 3.11 or later. Name one: make learn PYTHON=python3.12")
    install()
    with subprocess.Popen([BIN / "blocklab", "learn", *sys.argv[1:]]) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # JupyterLab has had it too, and is shutting down
                continue


if __name__ == "__main__":
    sys.exit(main())
