"""What `blocklab doctor` says of Node.js, SQLite, the course's disk and its network."""

import os
import sqlite3
from types import SimpleNamespace

import psutil
import pytest

from blocklab_cli import doctor


def finding(topic, folder):
    found = doctor.findings({"grading": lambda: "left out: it is slow"}, folder)
    return next(finding for finding in found if finding.topic == topic)


@pytest.mark.parametrize(
    ("node", "runs", "verdict", "words"),
    [
        ("12.22.9", False, (False, False), "Node.js 12.22.9 is older than the 20"),
        ("18.19.1", True, (True, True), "Node.js 18.19.1 is older than the 20"),
        ("22.1.0", False, (False, False), "(SyntaxError: Unexpected token). Install it again"),
        ("22.1.0", True, (True, False), "5.3.0, on Node.js 22.1.0"),
    ],
)
def test_node_and_the_proxy(tmp_path, monkeypatch, node, runs, verdict, words):
    proxy = "echo 5.3.0" if runs else "printf 'SyntaxError: Unexpected token\\n at x' >&2; exit 1"
    script = f'#!/bin/sh\nif [ "$1" = --version ]; then echo v{node}; else {proxy}; fi\n'
    (tmp_path / "node").write_text(script)
    (tmp_path / "node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    found = finding("hub", tmp_path)
    assert (found.ok, found.is_warning) == verdict and words in found.detail


@pytest.mark.parametrize(
    ("version", "ok", "has_bug"),
    [((3, 22, 0), False, False), ((3, 51, 2), True, True), ((3, 45, 1), True, True)]
    + [(fixed, True, False) for fixed in [(3, 44, 6), (3, 50, 7), (3, 51, 3)]],
)
def test_sqlite(tmp_path, monkeypatch, version, ok, has_bug):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    found = finding("sqlite", tmp_path)
    assert (found.ok, "WAL-reset" in found.detail) == (ok, has_bug)


@pytest.mark.parametrize(
    ("mounts", "ok"),
    [
        ({".": "nfs4"}, False),
        ({"course/hub": "fuse.sshfs"}, False),
        ({"db": "cifs"}, False),
        ({".": "nfs4", "course": "ext4", "db": "xfs", "cour": "nfs"}, True),
    ],
)
def test_a_network_file_system_under_any_database(tmp_path, monkeypatch, mounts, ok):
    for name in ("course/hub", "db"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "db/grades.db").touch()
    (tmp_path / "course/course.toml").write_text("[database]\nurl = 'sqlite:///../db/grades.db'")
    disks = [SimpleNamespace(mountpoint=tmp_path / at, fstype=kind) for at, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)
    found = finding("storage", tmp_path / "course")
    assert (found.ok, "on a local disk" in found.detail) == (ok, not ok)


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "LEAST_DISK_BYTES", 2**70)
    found = finding("disk", tmp_path)
    assert not found.ok and f"free for {tmp_path}" in found.detail


@pytest.mark.parametrize(
    ("network", "line", "ok", "words"),
    [
        ("shared", "c.JupyterHub.spawner_class = 'simple'", True, "share this machine's"),
        ("hub_only", "", True, "reach only the hub"),
        ("hub_only", "c.JupyterHub.spawner_class = 'simple'", False, "our spawner with simple"),
        ("hub_only", "c.JupyterHub.port = eight", False, "NameError"),
        ("hub-only", "", False, "hub_only"),
    ],
)
@pytest.mark.sampled(4)
def test_whether_the_network_setting_can_hold(tmp_path, network, line, ok, words):
    (tmp_path / "course.toml").write_text(f"[hub]\nnetwork = {network!r}")
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub/jupyterhub_config.py").write_text(line)
    found = finding("network", tmp_path)
    assert found.ok == ok and words in found.detail
