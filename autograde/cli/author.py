"""Commands for writing a course."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
CourseOption = Annotated[Path, typer.Option("--course", metavar="DIR", help="The course folder.")]


@app.command()
def build(
    assignment: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: all.")] = None,
    folder: CourseOption = Path(),
    bundled: Annotated[bool, typer.Option(help="Build the course of this checkout.")] = False,
    every_mistake: Annotated[bool, typer.Option(help="Also try the shipped mistakes.")] = False,
    sandbox: Annotated[bool, typer.Option(help="Turn off where there is none.")] = True,
) -> None:
    """Fill in the lessons, regenerate the release, and prove it with the real grader."""
    from autograde.authoring import build as builder
    from autograde.authoring.release import generate_release
    from autograde.course import Course
    from autograde.grader import Grader
    from autograde.materials import BUNDLED, Materials

    sound = True
    with ExitStack() as stack:
        course = None if bundled else stack.enter_context(closing(Course.open(folder)))
        materials = course.materials if course else Materials()
        release = course.sync_assignment if course else partial(generate_release, BUNDLED)
        grader = stack.enter_context(Grader(materials, sandbox))
        for name in [assignment] if assignment else materials.assignments():
            if materials.is_plain(name):
                release(name)
                print(f"{name}: released, as a plain nbgrader assignment")
                continue
            builder.build(materials, name, release)
            faults = list(
                builder.faults(grader, name, course.seed if course else "", every_mistake)
            )
            print(f"{name}: {'NOT SOUND' if faults else 'built and proved'}", *faults, sep="\n  ")
            sound &= not faults
    raise typer.Exit(0 if sound else 1)
