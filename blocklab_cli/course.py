"""Commands that make a course, grade it and change its policy."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blocklab.errors import BlocklabError

if TYPE_CHECKING:
    from autograde.course import Course

app = typer.Typer()

CourseDir = Annotated[Path, typer.Option("--course", metavar="DIR", help="The course folder.")]
OneAssignment = Annotated[str, typer.Argument(metavar="ID", help="The assignment.")]
AnyAssignment = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="One assignment; all of them if left out.")
]
Section = Annotated[str | None, typer.Option(metavar="NAME", help="Only this section.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Local workers; by default one for each core."),
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Run students' code unconfined; noted in each grade.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Grade on a Dask cluster: tls://host:port. '' for none."),
]
HERE = Path()


def say(text: str, *, aside: bool = False) -> None:
    """For a line that may hold users' text."""
    from blocklab_cli.terminal import printable

    print(printable(text), file=sys.stderr if aside else sys.stdout)


def open_course(folder: Path) -> "Course":
    from autograde.course import Course

    return Course.open(folder)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    empty: Annotated[bool, typer.Option("--empty", help="Start with no assignment.")] = False,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Keep the nbgrader course in DIR, with its grades.")
    ] = False,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", metavar="COURSE", help="Next year's: its materials and policy."),
    ] = None,
    days: Annotated[
        int | None,
        typer.Option(min=0, max=36500, metavar="N", help="Moves --from's dates; by default 364."),
    ] = None,
) -> None:
    """Make a course folder: with every assignment, with none, or from another course."""
    from autograde.course import Course

    if empty + adopt + (earlier is not None) > 1:
        raise BlocklabError("Give only one of --empty, --adopt and --from.")
    if earlier is not None:
        return _next_year(folder, earlier, days)
    if days is not None:
        raise BlocklabError("--days goes with --from.")
    if adopt:
        return _adopt(folder)
    count = len(Course.create(folder, empty).assignments())
    if empty:
        print(f"Made an empty course in {folder}. Add an assignment there with")
        print("`blocklab new EXERCISE --assignment ID`, or copy an nbgrader one into source/.")
        return
    print(f"Made a course with {count} assignments in {folder}.")
    print(f"Set due dates in {folder / 'course.toml'}. Then serve it with `blocklab hub`,")
    print("or put work in submitted/<student>/<assignment>/ and run `blocklab autograde`.")


def _next_year(folder: Path, earlier: Path, days: int | None) -> None:
    from autograde.course import Course, next_year
    from blocklab_cli.course_views import count

    days = next_year.A_YEAR if days is None else days
    left = next_year.lay_out(folder, earlier, days)
    assignments = count(len(Course.begin(folder).assignments()), "assignment")
    print(f"Made a course in {folder} with {assignments}, a new seed, and no students.")
    print(f"Its dates are {days} days later. Check them in {folder / 'course.toml'}.")
    if left:
        print(f"Not copied from {earlier}: {', '.join(left)}.")


def _adopt(folder: Path) -> None:
    from autograde.course.adoption.adopt import ORIGINALS, adopt
    from blocklab_cli.course_views import count

    course, notes = adopt(folder)
    graded = count(sum(row.score is not None for row in course.scores()), "graded submission")
    print(
        f"{folder} is a course with {count(len(course.assignments()), 'assignment')} and {graded}."
    )
    if (folder / ORIGINALS).exists():
        print(f"nbgrader's gradebook, config and feedback are kept in {folder / ORIGINALS}.")
    for note in notes:
        print(note)
    if waiting := course.queue():
        print(f"`blocklab autograde` will grade {count(len(waiting), 'more submission')}.")
    if troubled := course.needs_attention():
        print(f"`blocklab status` lists {count(len(troubled), 'submission')} needing attention.")
    print(f"Due dates are in {folder / 'course.toml'}. For the hub, run `blocklab release ID`.")


@app.command()
def autograde(
    assignment: AnyAssignment = None,
    folder: CourseDir = HERE,
    jobs: Jobs = None,
    force: Annotated[bool, typer.Option("--force", help="Grade everything again.")] = False,
    no_sandbox: NoSandbox = False,
    scheduler: Scheduler = None,
) -> None:
    """Grade what has been submitted, into the gradebook."""
    course = open_course(folder)
    if force:
        course.regrade(assignment)
    _grade(course, assignment, None, jobs, no_sandbox, scheduler)


@app.command()
def regrade(
    assignment: OneAssignment,
    student: Annotated[str | None, typer.Argument(metavar="[STUDENT]")] = None,
    folder: CourseDir = HERE,
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
    scheduler: Scheduler = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show whose scores would move, and write nothing.")
    ] = False,
) -> None:
    """Grade every attempt again, for the class or one student. Manual marks are kept."""
    from autograde.course.batch import preview
    from blocklab_cli import course_views as views

    course = open_course(folder)
    student = student and course.identify(student)
    if dry_run:
        with views.progress_bar() as advance:
            found = preview(
                course,
                assignment,
                student,
                jobs=jobs,
                sandbox=not no_sandbox,
                scheduler=scheduler,
                progress=advance,
            )
        return views.show_preview(found)
    course.regrade(assignment, student)
    _grade(course, assignment, student, jobs, no_sandbox, scheduler)


def _grade(
    course: "Course",
    assignment: str | None,
    student: str | None,
    jobs: int | None,
    no_sandbox: bool,
    scheduler: str | None,
) -> None:
    from autograde.course.batch import grade_batch
    from blocklab_cli import course_views as views

    with views.progress_bar() as advance:
        batch = grade_batch(
            course,
            assignment,
            student,
            jobs=jobs,
            sandbox=not no_sandbox,
            scheduler=scheduler,
            progress=advance,
        )
    views.show_grades(course, assignment, {student} if student else None)
    views.show_moves(batch.moves)
    troubled = [a for a in course.needs_attention(assignment) if student in (None, a.student)]
    views.show_attention(troubled)
    views.show_notices(course, assignment)
    done = f"Graded {views.count(batch.graded, 'submission')}" if batch.graded else "Nothing new"
    print(f"{done}. Feedback is in {course.root / 'feedback'}")
    if troubled:
        raise typer.Exit(1)


@app.command()
def release(
    assignments: Annotated[list[str], typer.Argument(metavar="ID...")],
    folder: CourseDir = HERE,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take them back.")] = False,
) -> None:
    """Let students on the hub fetch and submit these assignments."""
    course = open_course(folder)
    for outline in [course.outline(assignment) for assignment in assignments]:
        course.release(outline.id, not withdraw)
        opens = course.settings.policy_for(outline.id).opens
        if opens and not withdraw and outline.id not in course.released():
            print(f"{outline.id} opens {course.settings.local(opens)}, as course.toml says.")
        else:
            print(f"{outline.id} is {'withdrawn' if withdraw else 'released'}.")


@app.command()
def status(
    assignment: AnyAssignment = None, folder: CourseDir = HERE, section: Section = None
) -> None:
    """Show the class by exercise, the queue, and what needs attention."""
    from blocklab_cli import course_views as views

    course = open_course(folder)
    only = None if section is None else {student.id for student in course.section(section)}
    views.show_overview(course, assignment, only)
    views.show_grades(course, assignment, only)
    if assignment is None:
        views.show_totals(course, only)
    views.show_queue(course.queue(assignment))
    views.show_attention(course.needs_attention(assignment))
    views.show_notices(course, assignment)


@app.command()
def report(assignment: AnyAssignment = None, folder: CourseDir = HERE) -> None:
    """Show the class's most common mistakes by exercise, and who made them."""
    from blocklab_cli import course_views as views

    views.show_mistakes(open_course(folder), assignment)
