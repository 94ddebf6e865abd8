"""Commands for writing a course."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def build(
    assignment: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    bundled: Annotated[bool, typer.Option(help="Build the course in this checkout.")] = False,
) -> None:
    """Fill in the lessons and regenerate the release."""
    from autograde.authoring.fill import filled
    from autograde.authoring.release import generate_release
    from autograde.materials import BUNDLED, Materials

    materials = Materials()
    for assignment_id in [assignment] if assignment else materials.assignments():
        materials.lesson(assignment_id).path.write_text(filled(materials, assignment_id), "utf-8")
        generate_release(BUNDLED, assignment_id)
