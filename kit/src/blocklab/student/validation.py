"""Validate's button, for a lesson: the checks that `pytest` runs, with no kernel or picture."""

import json
import sys
from contextlib import chdir
from html import escape
from pathlib import Path

from blocklab.checking.report import Report
from blocklab.content.manifest import Manifest
from blocklab.errors import BlocklabError
from blocklab.notebook.editions import parse
from blocklab.notebook.submission import read_submission
from blocklab.notebook.whose import manifest_of
from blocklab.student.self_check import check_saved

Failed = dict[str, str]  # a cell, as nbgrader's dialog takes it
UNWRITTEN = "You did not provide a response."  # nbgrader's words
STUBS = ("", "YOUR ANSWER HERE", "# YOUR CODE HERE\nraise NotImplementedError()")


def failures(manifest: Manifest, path: Path) -> list[Failed]:
    content = path.read_bytes()
    answers, done = read_submission(manifest, {path.name: content}).answers, dict[str, Report]()
    with chdir(path.parent):
        reports = [check_saved(answers, exercise, done) for exercise in manifest.exercises]
    failed = [(f'check("{r.exercise}")', r.wrapped()) for r in reports if not r.passed]
    for cell in parse(path.name, content)["cells"]:
        tags, text = cell.get("metadata", {}).get("nbgrader", {}), "".join(cell["source"]).strip()
        if tags.get("grade") and tags.get("solution") and text in STUBS:
            failed.append((text, UNWRITTEN))
    return [{"source": cell, "error": escape(said), "raw_error": said} for cell, said in failed]


def outcome(path: Path) -> dict[str, object]:
    try:
        manifest = manifest_of(path)
        assert manifest
        failed = failures(manifest, path)
    except (BlocklabError, OSError) as fault:
        return {"success": False, "value": str(fault)}
    return {"success": True, "value": {"failed": failed} if failed else {}}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(outcome(Path(sys.argv[1]))))
