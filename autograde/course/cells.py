"""An assignment's notebooks and cells in nbgrader's tables, as `generate_assignment` leaves them.

Unlike that command, this also works once there are submissions: rows are changed in place, so the
marks on cells that remain are kept.
"""

import hashlib
import json
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table

from autograde.course import tables as t
from autograde.course.database import find, insert, upsert
from autograde.course.outline import Cell, Outline, tagged, tags, text_of

# nbgrader's tag, and its name and table for a cell that has it.
KINDS = {
    "grade": ("GradeCell", t.grade_cells),
    "solution": ("SolutionCell", t.solution_cells),
    "task": ("TaskCell", t.task_cells),
}


def save(db: Connection, outline: Outline, due: datetime | None) -> None:
    assignment_id = _row_id(db, t.assignment, {"name": outline.id}, course_id=t.COURSE_ID)
    naive = due.replace(tzinfo=None) if due else None
    upsert(db, t.assignment, {"id": assignment_id}, {"duedate": naive})
    for row in find(db, t.notebook, assignment_id=assignment_id).all():
        if row.name not in outline.notebooks:
            _save_cells(db, row.id, {})
            for column in (t.submitted_notebook.c.notebook_id, t.notebook.c.id):
                db.execute(column.table.delete().where(column == row.id))
    for name, notebook in outline.notebooks.items():
        notebook_id = _row_id(db, t.notebook, {"name": name, "assignment_id": assignment_id})
        kernelspec = json.dumps(notebook["metadata"].get("kernelspec", {}))
        upsert(db, t.notebook, {"id": notebook_id}, {"kernelspec": kernelspec})
        _save_cells(db, notebook_id, trusted_cells(outline, name))


def trusted_cells(outline: Outline, notebook: str) -> dict[str, Cell]:
    """By grade_id: answer cells as released, and the others with their hidden tests."""
    cells = tagged(outline.notebooks[notebook])
    for grade_id, cell in cells.items():
        if tags(cell).get("solution") and (stub := outline.stubs.get((notebook, grade_id))):
            cells[grade_id] = {**cell, "source": stub["source"]}
    return cells


def is_locked(cell: Cell) -> bool:
    tag = tags(cell)
    return not tag.get("solution") and bool(tag.get("grade") or tag.get("locked"))


def checksum(cell: Cell) -> str:
    """nbgrader's checksum of a cell."""
    tag = tags(cell)
    flags = bool(tag.get("grade")), bool(tag.get("solution")), is_locked(cell)
    points = float(tag["points"]) if tag.get("grade") else ""
    parts = (text_of(cell), cell["cell_type"], *flags, tag["grade_id"], points)
    return hashlib.md5("".join(map(str, parts)).encode(), usedforsecurity=False).hexdigest()


def _save_cells(db: Connection, notebook_id: str, cells: dict[str, Cell]) -> None:
    for tag, (kind, table) in KINDS.items():
        wanted = {name: cell for name, cell in cells.items() if tags(cell).get(tag)}
        key = {"notebook_id": notebook_id, "type": kind}
        for row in find(db, t.base_cell, **key).all():
            if row.name not in wanted:
                for column in (t.grade.c.cell_id, t.comment.c.cell_id, table.c.id):
                    db.execute(column.table.delete().where(column == row.id))
                db.execute(t.base_cell.delete().where(t.base_cell.c.id == row.id))
        for name, cell in wanted.items():
            values: dict[str, Any] = {"id": _row_id(db, t.base_cell, {**key, "name": name})}
            if tag != "solution":
                values |= {"max_score": float(tags(cell)["points"]), "cell_type": cell["cell_type"]}
            upsert(db, table, {"id": values["id"]}, values)
    db.execute(t.source_cell.delete().where(t.source_cell.c.notebook_id == notebook_id))
    for name, cell in cells.items():
        values = {"name": name, "notebook_id": notebook_id, "cell_type": cell["cell_type"]}
        values |= {"locked": is_locked(cell), "source": text_of(cell), "checksum": checksum(cell)}
        db.execute(t.source_cell.insert(), values)


def _row_id(db: Connection, table: Table, key: dict[str, str], **initial: str) -> str:
    if row := find(db, table, **key).first():
        return row.id
    row_id = t.new_id()
    insert(db, table, {"id": row_id, **key, **initial})
    return row_id
