"""What `nbgrader autograde`, `nbgrader generate_feedback` and Formgrader's buttons run here.

nbgrader builds its exporter after it has chosen the submissions and before it touches any. These
exporters do the whole job at that moment and leave it none, so it never runs a student's code,
records a zero for a renamed file, or skips a student whom a crash interrupted.
"""

from fnmatch import fnmatchcase
from glob import has_magic
from typing import Any

from nbconvert.exporters.exporter import Exporter
from nbgrader.converters.base import NbGraderException

from autograde.course.batch import grade_batch
from autograde.course.course import Course
from blocklab.errors import BlocklabError


class _TakeOver(Exporter):
    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)  # type: ignore[no-untyped-call]
        parent.assignments.clear()
        chosen = parent.coursedir
        try:
            course = Course.open(chosen.root)
            names = [n for n in course.assignments() if fnmatchcase(n, chosen.assignment_id)]
            problems = [
                problem
                for assignment in names or course.chosen(chosen.assignment_id)
                for student in _students(course, chosen.student_id, chosen.student_id_exclude)
                for problem in self.run(parent, course, assignment, student)
            ]
        except (BlocklabError, OSError) as error:
            problems = [str(error)]
        for problem in problems:
            parent.log.error("%s", problem)
        if problems:
            raise NbGraderException(problems[0])

    def run(
        self, converter: Any, course: Course, assignment: str, student: str | None
    ) -> list[str]:
        """Do the command's work, and give what went wrong."""
        raise NotImplementedError


class SandboxedAutograde(_TakeOver):
    def run(
        self, converter: Any, course: Course, assignment: str, student: str | None
    ) -> list[str]:
        if converter.force and (student is None or course.attempts(student, assignment)):
            course.regrade(assignment, student)
        if graded := grade_batch(course, assignment, student).graded:
            converter.log.info("Graded %d of %s in the sandbox", graded, assignment)
        return [
            f"{attempt.student}'s {assignment} needs attention: {attempt.problem}"
            for attempt in course.needs_attention(assignment)
            if student in (None, attempt.student)
        ]


class SafeFeedback(_TakeOver):
    def run(
        self, converter: Any, course: Course, assignment: str, student: str | None
    ) -> list[str]:
        course.publish(assignment, student)
        converter.log.info("The feedback on %s is up to date", assignment)
        return []


def _students(course: Course, pattern: str, excluded: str) -> list[str | None]:
    """Whom --student and student_id_exclude choose; [None] is everyone."""
    if pattern == "*" and not excluded:
        return [None]
    names = [pattern]
    if has_magic(pattern):
        names = sorted(path.name for path in (course.root / "submitted").glob(pattern))
    return [name for name in names if name not in excluded.split(",")]
