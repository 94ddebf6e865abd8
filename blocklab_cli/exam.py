"""Commands for making an exam and its papers."""

from pathlib import Path
from typing import Annotated

import typer

from blocklab.errors import BlocklabError
from blocklab_cli.course import HERE, CourseDir, open_course
from blocklab_cli.terminal import printable

app = typer.Typer(help="Make and run exams, with a paper of their own for each student.")

ExamId = Annotated[str, typer.Argument(metavar="ID", help="The exam, such as midterm.")]


@app.command()
def new(
    exam: ExamId,
    lessons: Annotated[
        list[str], typer.Option("--from", metavar="ID", help="An assignment to examine on.")
    ],
    folder: CourseDir = HERE,
) -> None:
    """Write an exam's blueprint, to edit or to build as it is."""
    from autograde.authoring.exam.new import new_exam

    course = open_course(folder)
    path = new_exam(course.materials, exam, lessons)
    print(f"Wrote {path.relative_to(course.root)}. Edit it, or run `blocklab build {exam}`.")
    print(f"For its time limit, put `minutes = 60` under [assignments.{exam}] in course.toml.")


@app.command()
def paper(
    exam: ExamId,
    student: Annotated[str, typer.Argument(metavar="STUDENT")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")],
    solved: Annotated[bool, typer.Option("--solved", help="With its answers.")] = False,
    folder: CourseDir = HERE,
) -> None:
    """Write one student's paper, which is the same every time."""
    from autograde.authoring.exam.blueprint import read_blueprint
    from autograde.course.students import is_valid_id
    from autograde.materials.exams import BLUEPRINT

    course = open_course(folder)
    if not is_valid_id(student):
        raise BlocklabError(f"{student[:80]!r} cannot be a student's id.")
    if any(output.resolve().is_relative_to(course.root / top) for top in ("source", "release")):
        raise BlocklabError(f"Students could fetch {output}. Write the paper somewhere else.")
    student = course.identify(student)
    files = course.paper(student, exam, solved)
    blueprint = read_blueprint(course.materials.exam_folder(exam) / BLUEPRINT)
    if blueprint.digest != course.exam(exam).blueprint:
        raise BlocklabError(f"The blueprint has been edited. Run `blocklab build {exam}` first.")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(files.pop(f"{exam}.ipynb"))
    for name, content in files.items():
        (output.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (output.parent / name).write_bytes(content)
    beside = f", and beside it {', '.join(sorted({n.split('/')[0] for n in files}))}" * bool(files)
    print(f"Wrote {output}{beside}.")
    if (known := course.students()) and all(other.id != student for other in known):
        print(f"The class has no {student}. A paper is graded as that of the id that hands it in.")


@app.command("open")
def open_(exam: ExamId, folder: CourseDir = HERE) -> None:
    """Let students start, though not before the exam's `opens`."""
    from autograde.course import proctoring

    course = open_course(folder)
    course.exam(exam)
    proctoring.set_open(course, exam)
    print(proctoring.whether_open(course, exam))


@app.command()
def close(exam: ExamId, folder: CourseDir = HERE) -> None:
    """Let nobody else start. Those who have started keep their time."""
    from autograde.course import proctoring

    proctoring.set_open(open_course(folder), exam, False)
    print(f"Nobody else can start {exam}.")


@app.command()
def code(
    exam: ExamId,
    text: Annotated[str, typer.Argument(metavar="[CODE]", help="By default, a random one.")] = "",
    none: Annotated[bool, typer.Option("--none", help="Ask for no code.")] = False,
    folder: CourseDir = HERE,
) -> None:
    """Set the proctor's code, which Start then asks for."""
    from autograde.course import proctoring

    course = open_course(folder)
    proctoring.set_code(course, exam, None if none else text or proctoring.new_code())
    print(proctoring.code(course, exam) or "Start asks for no code.")


@app.command()
def add_time(
    exam: ExamId,
    minutes: Annotated[float, typer.Argument(metavar="MINUTES")],
    students: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STUDENT]...", help="By default, all who have not finished."),
    ] = None,
    folder: CourseDir = HERE,
) -> None:
    """Add minutes to the clock. A sitting that is over goes on, from now."""
    from autograde.course import proctoring

    course = open_course(folder)
    names = sorted({course.student(name).id for name in students or ()})
    names = names or proctoring.still_in_the_room(course, exam, None)
    reopened = proctoring.add_time(course, exam, names, minutes)
    print(f"Added {minutes:g} minutes for {len(names)} student{'s' * (len(names) != 1)}.")
    if reopened:
        print(f"These had ended, and can go on: {', '.join(reopened)}.")


@app.command()
def status(exam: ExamId, folder: CourseDir = HERE) -> None:
    """Who has started and who has finished."""
    from autograde.course import proctoring
    from autograde.course.views.room import places

    course = open_course(folder)
    rules, local = proctoring.rules(course, exam), course.settings.local
    print(proctoring.whether_open(course, exam))
    print(f"The results are {'published' if rules.announced.is_published else 'hidden'}.")
    for place in places(course, exam):
        times = place.sitting and f"{local(place.sitting.began)} to {local(place.sitting.ends)}"
        columns = times or "", "handed in" * bool(place.handed_in)
        print(f"{printable(place.student.id):<24}{place.state:<13}{'  '.join(columns)}".rstrip())


@app.command()
def publish(
    exam: ExamId,
    hide: Annotated[bool, typer.Option("--hide", help="Take that back.")] = False,
    folder: CourseDir = HERE,
) -> None:
    """Show students their scores and feedback, and send the scores to the LMS."""
    from autograde.course import proctoring

    course = open_course(folder)
    proctoring.publish(course, exam, not hide)
    if hide:
        print("The results are hidden.")
    else:
        print(f"The results are published; `blocklab exam publish {exam} --hide` takes that back.")
        print(*proctoring.risks(course, exam), sep="\n")
