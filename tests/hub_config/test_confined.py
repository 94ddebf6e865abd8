"""Runs the files in confined/, each with a network of loopback alone and a small disk of its own.

A wrong address then opens no port to anyone, and a full disk is not the machine's.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DISK_BYTES = 200 * 2**20
FILES = sorted(Path(__file__).with_name("confined").glob("check_*.py"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_confined(file, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    confine = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    confine += ["--size", str(DISK_BYTES), "--tmpfs", str(disk)]
    run = subprocess.run(
        [*confine, sys.executable, "-m", "pytest", file, f"--basetemp={tmp_path / 'inner'}"],
        env={**os.environ, "SMALL_DISK": str(disk)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
