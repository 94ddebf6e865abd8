"""The database's tables: nbgrader's, as its own models define them, and ours beside them.

Importing nbgrader takes over a second, so its schema is stated here; a test compares the two.
"""

from typing import Any
from uuid import uuid4

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Double,
    Enum,
    Float,
    ForeignKey,
    Index,
    Integer,
    Interval,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

COURSE_ID = "blocklab"
NBGRADER_REVISION = "e43177bfe90b"

metadata = MetaData()


def new_id() -> str:
    return uuid4().hex


def _table(name: str, *parts: Any) -> Table:
    return Table(name, metadata, *parts)


def _id() -> Column[str]:
    return Column("id", String(32), primary_key=True, default=new_id)


def _name(name: str = "name", **options: Any) -> Column[str]:
    return Column(name, String(128), nullable=False, **options)


def _link(name: str, table: str, **options: Any) -> Column[str]:
    return Column(name, ForeignKey(f"{table}.id"), **options)


def _cell_type(enum: str) -> Column[str]:
    return Column("cell_type", Enum("code", "markdown", name=enum), nullable=False)


def _graded_cells(name: str) -> Table:
    points = Column("max_score", Float, nullable=False)
    cell = _link("id", "base_cell", primary_key=True)
    return _table(name, cell, points, _cell_type("grade_cell_type"))


def _per_cell(name: str, *columns: Column[Any]) -> Table:
    links = _link("notebook_id", "submitted_notebook"), _link("cell_id", "base_cell")
    return _table(name, _id(), *links, *columns, UniqueConstraint("cell_id", "notebook_id"))


def _per_submission(name: str, *columns: Column[Any]) -> Table:
    key = _name("assignment", primary_key=True), _name("student", primary_key=True)
    return _table(name, *key, *columns)


# nbgrader's

alembic_version = _table("alembic_version", Column("version_num", String(32), nullable=False))
course = _table("course", _name("id", primary_key=True, unique=True))
assignment = _table(
    "assignment",
    _id(),
    _name(unique=True),
    Column("duedate", DateTime),
    _link("course_id", "course", nullable=False),
)
notebook = _table(
    "notebook",
    _id(),
    _name(),
    _link("assignment_id", "assignment"),
    Column("kernelspec", String(1024)),
    UniqueConstraint("name", "assignment_id"),
)
base_cell = _table(
    "base_cell",
    _id(),
    _name(),
    _link("notebook_id", "notebook", nullable=False),
    Column("type", String(50)),
    UniqueConstraint("name", "notebook_id", "type"),
)
grade_cells = _graded_cells("grade_cells")
task_cells = _graded_cells("task_cells")
solution_cells = _table("solution_cells", _link("id", "base_cell", primary_key=True))
source_cell = _table(
    "source_cell",
    _id(),
    _name(),
    _cell_type("source_cell_type"),
    Column("locked", Boolean, nullable=False),
    Column("source", Text),
    Column("checksum", String(128)),
    _link("notebook_id", "notebook"),
    UniqueConstraint("name", "notebook_id"),
)
student = _table(
    "student",
    _name("id", primary_key=True),
    *(Column(name, String(128)) for name in ("first_name", "last_name", "email", "lms_user_id")),
)
submitted_assignment = _table(
    "submitted_assignment",
    _id(),
    _link("assignment_id", "assignment"),
    _link("student_id", "student"),
    Column("timestamp", DateTime),
    Column("extension", Interval),
    UniqueConstraint("assignment_id", "student_id"),
)
submitted_notebook = _table(
    "submitted_notebook",
    _id(),
    _link("assignment_id", "submitted_assignment"),
    _link("notebook_id", "notebook"),
    Column("flagged", Boolean, default=False),
    Column("late_submission_penalty", Float),
    UniqueConstraint("notebook_id", "assignment_id"),
)
grade = _per_cell(
    "grade",
    *(Column(name, Float) for name in ("auto_score", "manual_score", "extra_credit")),
    Column("needs_manual_grade", Boolean, nullable=False),
)
comment = _per_cell("comment", Column("auto_comment", Text), Column("manual_comment", Text))

# nbgrader has no indexes. With these, adding up a class's scores reads nothing but an index.
Index("blocklab_notebooks", *submitted_notebook.c["assignment_id", "id", "notebook_id"])
Index("blocklab_grades", grade.c.notebook_id, *list(grade.c)[2:])
Index("blocklab_comments", comment.c.notebook_id)

# Ours. Times are seconds since the epoch. No foreign key points at nbgrader's rows, so its own
# commands can still remove them.

meta = _table("blocklab_meta", Column("key", String(200), primary_key=True), Column("value", Text))
released = _table("blocklab_released", _name("assignment", primary_key=True))
lms_ids = _table("blocklab_lms_ids", _name("student", primary_key=True), Column("json", Text))
extension = _per_submission("blocklab_extension", Column("due", Double, nullable=False))
attempt = _table(
    "blocklab_attempt",
    Column("id", Integer, primary_key=True, autoincrement=False),
    _name("student", index=True),
    _name("assignment"),
    Column("number", Integer, nullable=False),
    Column("time", Double, nullable=False),
    Column("timed", Boolean, nullable=False),
    Column("checksum", String(64), nullable=False),
    Column("score", Double),
    Column("problem", Text, nullable=False),
    Column("suite_version", String(64), nullable=False, default=""),
    Column("sandboxed", Boolean, nullable=False, default=True),
    Column("lane", Integer),
    Column("ticket", Integer, nullable=False, default=0),
    Column("our_fault", Boolean, nullable=False, default=False),  # so worth trying again
    UniqueConstraint("assignment", "student", "number"),
    Index("blocklab_queue", "lane", "id"),
)
result = _table(
    "blocklab_result",
    _link("attempt_id", "blocklab_attempt", primary_key=True),
    Column("seed", Text, nullable=False),
    Column("json", Text, nullable=False),
)
outcome = _table(
    "blocklab_outcome",
    _link("attempt_id", "blocklab_attempt", primary_key=True),
    Column("exercise", String(260), primary_key=True),
    Column("status", String(16), nullable=False),
    Column("mistake", Text),
)
# What the policy makes of a student's attempts. It can always be worked out again from them.
standing = _per_submission(
    "blocklab_standing",
    Column("state", String(16), nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("attempt_id", Integer),
    Column("time", Double),
    Column("penalty", Double, nullable=False),
    Column("extended_by", Double),
    Column("revision", Integer, nullable=False),  # goes up when the files have to be written again
    Column("published", Integer, nullable=False, default=0),  # the revision that the files show
    Column("marks", String(64), nullable=False, default=""),  # digest of the marks that they show
)
# What is in submitted/, so that our own copy of an attempt is not taken for a new one.
inbox = _per_submission(
    "blocklab_inbox",
    Column("signature", String(64)),  # of the names, sizes and times of its files
    Column("holds", String(100)),
    Column("incoming", String(100)),  # what is about to replace it
)
