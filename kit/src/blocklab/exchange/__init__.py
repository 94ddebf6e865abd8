"""How assignments reach a student, from the hub's course service or a laptop zip, and return."""

import sys
from pathlib import Path

LAB_EXTENSIONS = Path(__file__).with_name("labextensions")
EXAM_VARIABLE = "BLOCKLAB_EXAM"  # JSON: the exam's "id", and when this sitting "began"


def skip_slow_import() -> None:
    """Before Jupyter is imported. jsonschema would spend over a second on an optional grammar,
    for a format that none of Jupyter's schemas checks."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
