"""Commands for marking written answers, and for who may do it."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from blocklab.errors import BlocklabError
from blocklab_cli.course import HERE, CourseDir, OneAssignment, Section, open_course, say

app = typer.Typer()
marks = typer.Typer(help="Written answers as CSV.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(marks, name="marks")


class Role(StrEnum):
    INSTRUCTOR = "instructor"
    MARKER = "marker"
    NONE = "none"


@marks.command("export")
def export_answers(
    assignment: OneAssignment,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Standard output if left out."),
    ] = None,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Leave out who wrote it.")] = False,
    section: Section = None,
    folder: CourseDir = HERE,
) -> None:
    """Write the class's written answers, with columns for their marks."""
    from autograde.course.marking.desk import Desk
    from autograde.lms.marks import answers_csv

    content = answers_csv(Desk(open_course(folder)), assignment, section, anonymous)
    if output is None:
        sys.stdout.buffer.write(content)
    elif output.exists() and output.read_bytes() != content:
        raise BlocklabError(f"{output} exists, and may hold marks. Give another name.")
    else:
        output.write_bytes(content)


@marks.command("import")
def import_marks(
    assignment: OneAssignment,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or .xlsx.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Even marks given since the file was made.")
    ] = False,
    folder: CourseDir = HERE,
) -> None:
    """Take the marks in a file of answers: all of them, or none."""
    from autograde.course.marking.desk import Desk
    from autograde.lms import marks as files
    from autograde.lms.table import read_file

    course = open_course(folder)
    content = read_file(file)
    done = files.import_marks(Desk(course), course.who, assignment, file.name, content, replace)
    course.publish(assignment)
    print(done)


@app.command()
def rubric(
    assignment: OneAssignment,
    apply: Annotated[
        bool, typer.Option("--apply", help="Use the file as it is now, and score again.")
    ] = False,
    folder: CourseDir = HERE,
) -> None:
    """Show an assignment's rubrics, and what an edit of their file would do."""
    from autograde.course.marking.desk import Desk
    from autograde.materials.rubrics import topic_of
    from blocklab_cli.course_views import count

    course = open_course(folder)
    desk, outline = Desk(course), course.outline(assignment)
    say(f"The file: {course.materials.file('rubric', topic_of(outline))}")
    for key in outline.manual:
        asked = desk.paper(assignment, key).question
        filed = desk.rubric_in_file(asked)
        say(f"{key}, out of {asked.worth:g}:")
        for item in filed if apply else asked.rubric:
            say(f"  {item.points:>5g}  {item.id}: {item.text}")
        if filed != asked.rubric and apply:
            moved = count(len(desk.set_rubric(course.who, asked, filed)), "mark")
            print(f"That moved {moved}.")
        elif filed != asked.rubric:
            moved = count(len(desk.effect(asked, filed)), "mark")
            print(f"The file has changed since marking began. --apply would move {moved}.")
    if apply:
        course.publish(assignment)


@app.command()
def role(
    given: Annotated[Role, typer.Argument(metavar="ROLE", help="instructor, marker or none.")],
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Their logins.")],
    folder: CourseDir = HERE,
) -> None:
    """Give people a role on the hub, or take theirs away. It holds at once."""
    from hub_config import roles

    course = open_course(folder)
    for name in names:
        if given == Role.NONE:
            roles.take(course, name)
            say(f"{course.identify(name)} has no role now.")
        else:
            name, password = roles.give(course, name, given.value)
            login = f" Their new login has the password {password}" if password else ""
            say(f"{name} has the role {given}.{login}")


@app.command("roles")
def list_roles(folder: CourseDir = HERE) -> None:
    """List the instructors and the markers. A roster's and a group's appear once the hub runs."""
    from hub_config import roles

    course = open_course(folder)
    for fact in (found := roles.staff(course)):
        when = course.settings.local(fact.time)
        say(f"{fact.student:<20} {fact.value or 'taken away':<12} by {fact.who}, {when}")
    if not found:
        print("No role is recorded yet. Give one: `blocklab role marker NAME`.")
