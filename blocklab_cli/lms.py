"""Commands that take a class and its work from an LMS, and give grades back."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from blocklab.errors import BlocklabError
from blocklab_cli.course import (
    HERE,
    AnyAssignment,
    CourseDir,
    OneAssignment,
    Section,
    open_course,
    say,
)

app = typer.Typer()
roster = typer.Typer(help="The class list.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(roster, name="roster")

Worksheet = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The assignment's Moodle grading worksheet.")
]


class Format(StrEnum):
    CSV = "csv"
    CANVAS = "canvas"
    MOODLE = "moodle"


@roster.command("import")
def import_roster(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, text or .xlsx.")],
    folder: CourseDir = HERE,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp1250; detected if left out.")
    ] = None,
) -> None:
    """Add the people in a Canvas export, a Moodle export or a plain list, with hub logins."""
    from autograde.course import notices
    from autograde.lms import canvas
    from autograde.lms.roster import people_of
    from autograde.lms.table import read_file, read_table
    from blocklab_cli.course_views import count
    from hub_config import enrolment

    table = read_table(file.name, read_file(file), encoding)
    listed, course = people_of(table), open_course(folder)
    people, notes = enrolment.matched(course, listed)
    done = enrolment.enrol(course, people)
    canvas.remember_points(course, table)
    staff = sum(person.role != "student" for person in people)
    found = count(len(people) - staff, "student") + (
        f" and {count(staff, 'instructor')}" if staff else ""
    )
    summary = f"{file.name} lists {found}. Students added: {done.added}; updated: {done.updated}."
    for note in (*notes, summary, *done.notes, *notices.people(course)):
        say(note)
    if done.sheet:
        say(f"The new logins and their passwords are in {done.sheet}")


@app.command()
def collect(
    assignment: OneAssignment,
    file: Annotated[Path, typer.Argument(metavar="ZIP", help="As Canvas or Moodle made it.")],
    worksheet: Worksheet = None,
    folder: CourseDir = HERE,
) -> None:
    """Put an LMS's "download all submissions" zip in submitted/."""
    from autograde.lms import collect as collecting
    from blocklab_cli.course_views import count

    course = open_course(folder)
    done = collecting.collect(course, assignment, file, worksheet)
    say(f"Collected {count(len(done.new), 'submission')}; {len(done.unchanged)} unchanged.")
    if done.replaced:
        kept = count(len(done.replaced), "earlier folder")
        say(f"{kept} moved to {course.root / collecting.REPLACED}; earlier attempts still stand.")
    if done.late:
        say(f"Late in Canvas, with no penalty taken here: {', '.join(sorted(done.late))}.")
    if done.timed:
        timed, zone = count(len(done.timed), "time"), course.settings.timezone
        say(f"Took {timed} of submission from the worksheet, in the course's time zone, {zone}.")
    if done.untimed:
        say(f"Collected earlier with no time, and so never late: {', '.join(done.untimed)}.")
    if done.new:
        say(f"Grade with `blocklab autograde {assignment}`.")
    if done.skipped:
        say("Not collected:")
        for what, why in done.skipped:
            say(f"  {what}: {why}.")
        raise typer.Exit(1)


@app.command()
def export(
    assignment: AnyAssignment = None,
    kind: Annotated[
        Format | None, typer.Option("--format", help="csv if left out; moodle with --worksheet.")
    ] = None,
    worksheet: Worksheet = None,
    column: Annotated[
        str | None, typer.Option(metavar="TITLE", help="The assignment's title in Canvas.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Standard output if left out."),
    ] = None,
    folder: CourseDir = HERE,
    section: Section = None,
    points: Annotated[
        float | None, typer.Option(metavar="N", help="What the assignment is worth in Canvas.")
    ] = None,
) -> None:
    """Write the grades as plain CSV, as a Canvas import file, or into a Moodle worksheet."""
    from autograde import lms
    from autograde.lms.table import read_file

    for_canvas = bool(column) or points is not None
    kind = kind or (Format.MOODLE if worksheet else Format.CANVAS if for_canvas else Format.CSV)
    if worksheet and kind != Format.MOODLE or for_canvas and kind != Format.CANVAS:
        raise BlocklabError(
            "--worksheet goes with --format moodle, and --column and --points with canvas."
        )
    if section is not None and kind == Format.MOODLE:
        raise BlocklabError("--section does not go with a worksheet: download that group's.")
    course = open_course(folder)
    if kind == Format.CSV:
        made = lms.plain_csv(course, assignment, section)
    elif kind == Format.CANVAS:
        made = lms.canvas_csv(course, assignment, column, section, points)
    elif assignment is None or worksheet is None:
        raise BlocklabError("Moodle needs the assignment's id and its --worksheet FILE.")
    elif output and output.resolve() == worksheet.resolve():
        raise BlocklabError("Give another --output: the worksheet would lose its ungraded rows.")
    else:
        made = lms.moodle_worksheet(course, assignment, read_file(worksheet), worksheet.name)
    if output:
        output.write_bytes(made.content)
    else:
        sys.stdout.buffer.write(made.content)
    for note in made.notes:
        say(note, aside=True)
