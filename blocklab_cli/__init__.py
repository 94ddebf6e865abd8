"""The `blocklab` command.

Each module holds the commands of one topic and imports what they need only when they run, so that
`blocklab --help` answers at once.
"""

import sys
from typing import Annotated, NoReturn

import typer

from blocklab.errors import BlocklabError
from blocklab.exchange import skip_slow_import
from blocklab_cli import (
    author,
    backup,
    course,
    demo,
    exam,
    grade,
    hub,
    join,
    learn,
    lms,
    lti,
    marking,
    models,
    similar,
    students,
)

app = typer.Typer(
    help="Write, serve and grade a course of notebooks.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(learn.app)
app.add_typer(course.app)
app.add_typer(students.app)
app.add_typer(grade.app)
app.add_typer(author.app)
app.add_typer(exam.app, name="exam")
app.add_typer(demo.app)
app.add_typer(lms.app)
app.add_typer(lti.app, name="lti")
app.add_typer(marking.app)
app.add_typer(similar.app)
app.add_typer(hub.app)
app.add_typer(join.app)
app.add_typer(models.app)
app.add_typer(backup.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"blocklab {version('blocklab')}")
        raise typer.Exit()


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    skip_slow_import()
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except BlocklabError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    print(f"blocklab: {message}", file=sys.stderr)
    sys.exit(status)
