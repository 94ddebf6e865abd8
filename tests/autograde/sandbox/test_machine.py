"""An older bubblewrap works, and a machine on which none can is told the true cause."""

import os
import shutil
import subprocess
import sys

import pytest

from autograde.grading.grader import Grader
from autograde.sandbox import bubblewrap, machine
from tests.support import MATERIALS, grade, notebook

APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
REFUSAL = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
# The installed one, without the option that came with 0.7.
OLD_BWRAP = f"""
case "$1" in
  --version) echo bubblewrap 0.6.1; exit;;
  --help) {shutil.which("bwrap")} --help | grep -v -e --size; exit;;
esac
for word; do [ "$word" != --size ] || {{ echo "bwrap: Unknown option --size" >&2; exit 1; }}; done
exec {shutil.which("bwrap")} "$@"
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes a file of a made-up machine."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)

    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    return write


def python(prefix, code):
    code = f"from autograde.sandbox.bubblewrap import *\n{code}"
    return subprocess.run([*prefix, sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.slow
def test_a_notebook_is_graded_without_the_size_option(install):
    install("bwrap", OLD_BWRAP)
    with Grader(MATERIALS) as grader:
        result = grade(grader, notebook())
    assert (result.score, result.sandboxed) == (12, True)


@pytest.mark.parametrize("prefix", [[], ORDINARY_USER], ids=["as it is", "ordinary user"])
@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.sampled(3)
def test_scratch_space_is_bounded_and_no_privilege_is_left(install, is_old, prefix):
    if is_old:
        install("bwrap", OLD_BWRAP)
    script = """id -u; grep -E 'Cap(Prm|Inh|Amb)' /proc/self/status | cut -f2
    for folder in /tmp /dev/shm; do
        mount -n -o remount,size=9M tmpfs $folder
        head -c 3000000 /dev/zero > $folder/big; wc -c < $folder/big
    done"""
    code = f"require(); subprocess.run(command(['sh', '-c', {script!r}], tmp_bytes=2**20))"
    user = 1000 if prefix else os.geteuid() or bubblewrap.NOBODY
    done = python(prefix, code)
    assert list(map(int, done.stdout.split())) == [user, 0, 0, 0, 2**20, 2**20], done.stderr


@pytest.mark.parametrize("kind", ["user", "net"])
def test_a_real_limit_on_namespaces_is_named(kind):
    # Each user namespace has its own limits, so the machine's stay as they are.
    limit = f"echo 0 > /proc/sys/user/max_{kind}_namespaces"
    inside = ["unshare", "--map-root-user", "sh", "-c", f'{limit} && exec "$@"', "sh"]
    said = python(inside, "os.geteuid = lambda: 1000; require()").stderr
    assert f"echo user.max_{kind}_namespaces=16384 | sudo tee -a /etc/sysctl.d/" in said


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('[ "$1" != --version ] || { echo bubblewrap 0.4.0; exit; }; exit 1', "0.5 or later"),
        (
            '[ "$1" != --version ] || { echo bubblewrap 0.9.0; exit; }\n'
            'echo "bwrap: execvp sh: Permission denied" >&2; exit 1',
            "execvp sh: Permission denied",
        ),
        ("echo 'libcap.so.2: cannot open' >&2; exit 127", "does not run (libcap.so.2"),
    ],
)
def test_namespaces_are_not_blamed_for_something_else(install, system, script, cause):
    install("bwrap", script)
    system(f"proc/sys/{APPARMOR.replace('.', '/')}", "1")
    with pytest.raises(bubblewrap.NoSandbox) as lack:
        bubblewrap.require()
    said = lack.value.cause.replace(str(machine.ROOT), "")
    assert cause in said and "namespace" not in said and "sysctl" not in said


def test_an_old_util_linux_is_named(install):
    install("unshare", "echo unshare from util-linux 2.34")
    assert "util-linux 2.34, and 2.36 or later" in machine.explain(REFUSAL)


def test_each_of_ubuntus_restrictions_gets_a_lasting_cure(system):
    assert "a container" in machine.explain(REFUSAL)
    system(f"proc/sys/{APPARMOR.replace('.', '/')}", "1")
    system("proc/sys/kernel/unprivileged_userns_clone", "1")
    said = machine.explain(REFUSAL)
    assert f"echo {APPARMOR}=0 | sudo tee -a /etc/sysctl.d/zz-blocklab.conf" in said
    assert "profile" not in said and "userns_clone" not in said and "container" not in said
    system("etc/apparmor.d/bwrap-userns-restrict")
    said = machine.explain("unshare: write failed /proc/self/uid_map: Operation not permitted")
    assert "ln -s /etc/apparmor.d/bwrap-userns-restrict /etc/apparmor.d/disable/" in said
    system("etc/apparmor.d/disable/bwrap-userns-restrict")
    assert "profile" not in machine.explain(REFUSAL)


def test_a_setting_that_a_reboot_undoes_is_named_until_it_is_cured(system):
    system("usr/lib/sysctl.d/10-apparmor.conf", f"# {APPARMOR} = 0\n{APPARMOR} = 1")
    assert machine.lost_at_reboot() == []  # this kernel has no such setting
    system(f"proc/sys/{APPARMOR.replace('.', '/')}", "0")
    system("etc/sysctl.d/05-too-early.conf", f"{APPARMOR}=0")
    (lost,) = machine.lost_at_reboot()
    assert "10-apparmor.conf sets" in lost and machine.OUR_SYSCTLS in lost
    system(machine.OUR_SYSCTLS.lstrip("/"), f"{APPARMOR}=0")
    assert machine.lost_at_reboot() == []
