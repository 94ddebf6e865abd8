"""What students get is current, and gives nothing away."""

import ast
import io
import shutil
import tomllib
import zipfile
from dataclasses import replace

import pytest

from autograde.authoring.facts import facts_of
from autograde.authoring.fill import filled
from autograde.authoring.laptop import kit_wheel
from autograde.authoring.leaks import leaks, public_texts
from autograde.materials import BUNDLED
from autograde.stock.release import generate_release
from blocklab.content import catalog
from blocklab.content.facts import lesson_facts
from tests.support import LESSONS, MATERIALS, reference


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def wheel_texts():
    with zipfile.ZipFile(io.BytesIO(kit_wheel()[1])) as wheel:
        return {name: wheel.read(name).decode() for name in wheel.namelist()}


def test_source_holds_one_notebook_for_each_assignment_and_nothing_else():
    expected = {f"{name}/{assignment.notebook}" for name, assignment in catalog.built_in().items()}
    assert set(map(str, files_in(BUNDLED / "source"))) == expected


def test_source_and_release_are_current(tmp_path):
    """If not, run `make release`."""
    shutil.copytree(BUNDLED / "source", tmp_path / "source")
    for name, lesson in LESSONS.items():
        assert filled(MATERIALS, name) == lesson.path.read_text("utf-8")
        recorded = lesson_facts(lesson.manifest)
        assert recorded == replace(facts_of(MATERIALS, lesson), python=recorded.python)
        generate_release(tmp_path, name)
    assert files_in(tmp_path / "release") == files_in(BUNDLED / "release")


@pytest.mark.parametrize("name", LESSONS)
@pytest.mark.sampled(2)
def test_nothing_leaks_into_a_release_or_the_kits_wheel(name, wheel_texts):
    public = public_texts(BUNDLED / "release") | wheel_texts
    assert list(leaks(MATERIALS, LESSONS[name], public)) == []


def test_the_scan_finds_a_leak():
    hidden = MATERIALS.file("suite", "norms").read_text()
    for text in (reference("layer_norm"), hidden):
        assert list(leaks(MATERIALS, LESSONS["01-norms"], {"a file": text}))


def test_the_kit_imports_nothing_private_and_nothing_unix_only(wheel_texts):
    barred = {"autograde", "solutions", "hub_config", "tests", "transformers"}
    barred |= {"fcntl", "resource", "pwd", "grp", "termios"}
    for name, text in wheel_texts.items():
        nodes = list(ast.walk(ast.parse(text))) if name.endswith(".py") else []
        modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        also = set() if "/exchange/" in name else {"nbgrader"}
        assert not {module.partition(".")[0] for module in modules} & (barred | also), name


def test_the_platform_installs_all_that_the_kit_needs():
    kit, root = (
        tomllib.loads((BUNDLED / f / "pyproject.toml").read_text())["project"] for f in ("kit", ".")
    )
    assert set(kit["dependencies"]) <= set(root["dependencies"])
    assert (kit["version"], kit["requires-python"]) == (root["version"], root["requires-python"])
