"""The command that shows the shipped course at work."""

import shlex
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from autograde.course import Course

app = typer.Typer()

NEXT = """
The course is in {folder}, and the feedback in {feedback}. Next:
  make hub (or `blocklab hub --course {folder}`): log in as a student, or mark the written answers
  make learn: take the lessons yourself
  blocklab new median --assignment 14-mine --course {folder}: write an exercise on any subject"""


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo-course"),
) -> None:
    """Make a course with a generated class of 20, and show its homework, an exam and an export."""
    from autograde.course import Course
    from blocklab_cli import course_views as views

    if (folder / "course.toml").exists():  # it may hold more than our samples by now
        print(f"{folder} is there already. Delete it for the whole tour. Its class so far:")
        course = Course.open(folder)
        _grade(course, None, sandbox=True)
        views.show_overview(course, None, None)
        views.show_attention(course.needs_attention())
    else:
        course = Course.create(folder)
        with chdir(course.root):
            _tour(course, context.find_root().command.main)
    print(NEXT.format(folder=shlex.quote(str(folder)), feedback=course.root / "feedback"))


def _tour(course: "Course", blocklab: Callable[..., object]) -> None:
    from autograde.sandbox import bubblewrap
    from autograde.suite import demo as samples

    def show(why: str, command: str, options: tuple[str, ...] = ()) -> None:
        print(f"\n$ blocklab {command}   # {why}", flush=True)
        blocklab([*command.split(), *options], standalone_mode=False)

    samples.submit_sample_class(course)
    for name in course.assignments():
        course.release(name)
    unconfined: tuple[str, ...] = ()
    try:
        bubblewrap.require()
    except bubblewrap.NoSandbox as lack:
        print(f"Grading the generated samples with no sandbox, since {lack.cause}.")
        unconfined = ("--no-sandbox",)
    print(f"Grading {', '.join(samples.ASSIGNMENTS)} for a generated class of 20.")
    print(f"These commands run in {course.root.name}/.", flush=True)
    for name in samples.ASSIGNMENTS[1:]:  # their tables would fill the screen
        _grade(course, name, sandbox=not unconfined)
    show("A dash is not marked yet; a broken file waits.", "autograde 01-norms", options=unconfined)
    show("Each mistake has a name.", "report 01-norms")
    show("Two students share what nobody else wrote.", "similar 04-attention --top 1")
    show("An exam gives each student a paper of their own.", "exam new quiz --from 01-norms")
    show("Every variant is proved with the grader.", "build quiz", options=unconfined)
    samples.sit_sample_exam(course, "quiz")
    show("s01 solves their paper, and s02 copies it.", "autograde quiz", options=unconfined)
    show("Grades go to Canvas or Moodle.", "export 04-attention --points 100 -o canvas.csv")


def _grade(course: "Course", assignment: str | None, sandbox: bool) -> None:
    from autograde.course.batch import grade_batch
    from blocklab_cli.course_views import progress_bar

    with progress_bar() as advance:
        grade_batch(course, assignment, sandbox=sandbox, progress=advance)
