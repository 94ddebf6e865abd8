"""The `blocklab` command.

Each module holds the commands of one topic and imports what they need only when they run, so that
`blocklab --help` answers at once.
"""

import sys

import typer

from autograde.cli import author, course, grade, hub, lms, models
from blocklab.errors import BlocklabError

app = typer.Typer(
    help="An autograded course on the inside of a Transformer block.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(course.app)
app.add_typer(grade.app)
app.add_typer(author.app)
app.add_typer(lms.app)
app.add_typer(hub.app)
app.add_typer(models.app)


def main() -> None:
    try:
        app()
    except (BlocklabError, OSError) as error:
        print(f"blocklab: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BlocklabError) else 1)
