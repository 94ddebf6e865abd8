"""The guide's route for Colab: one upload, one cell, one notebook, and a kernel with no kit.

`make versions` runs this on Colab's own versions of Python and the packages, by COLAB_PYTHON.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from autograde.authoring.laptop import laptop_zip
from autograde.course import Course
from tests.install_support import link, needed_by
from tests.support import LESSONS, grade

pytestmark = pytest.mark.slow

ON_COLAB = (
    "einops huggingface_hub ipykernel ipywidgets matplotlib pip pytest safetensors tokenizers"
)
FROM_THE_INDEX = ["jaxtyping", "ruff"]  # which Colab lacks, and a test cannot download
SOLVED = [*LESSONS] if os.environ.get("COLAB_PYTHON") else ["06-block"]


def test_one_upload_and_one_cell(tmp_path, monkeypatch, grader):
    if not (python := os.environ.get("COLAB_PYTHON")):
        python = link(needed_by([*ON_COLAB.split(), "torch", *FROM_THE_INDEX]), tmp_path / "colab")
        monkeypatch.setenv("PIP_NO_INDEX", "1")
    content, spec = tmp_path / "content", tmp_path / "kernels/colab/kernel.json"
    for folder in (content, spec.parent):
        folder.mkdir(parents=True)
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Colab", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert subprocess.call([python, "-c", "import blocklab"], cwd=content, stderr=sys.stdout) == 1

    upload = content / "my course (1).zip"
    upload.write_bytes(laptop_zip(Course.create(tmp_path / "course"), LESSONS))
    with zipfile.ZipFile(upload) as archive:
        readme, guide = (archive.read(f"blocklab-course/{n}") for n in ("README.txt", "GUIDE.md"))
    cell = textwrap.dedent(re.search(r" +!unzip.*%cd \S+/", readme.decode(), re.DOTALL)[0])
    assert cell in guide.decode()

    for name in SOLVED:
        work = nbformat.read(LESSONS[name].path, 4)
        first = nbformat.v4.new_code_cell(cell.replace("/content", str(content)) + name)
        last = nbformat.v4.new_code_cell("from blocklab import progress\nprogress()")
        work.cells = [first, nbformat.v4.new_code_cell(first.source), *work.cells, last]
        place = {"metadata": {"path": content}}
        NotebookClient(work, kernel_name="colab", timeout=900, resources=place).execute()
        said = json.dumps([cell.get("outputs") for cell in work.cells])
        assert "runs your own code" not in said and "ERROR" not in said, name
        assert "This cell stopped" not in said, name
        count = len(LESSONS[name].points)
        assert re.search(f"{name} +{count}/{count} ", said), name
        result = grade(grader, work, name)
        assert result.score == result.max_score and not result.notices
