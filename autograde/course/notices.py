"""What an instructor should know of, beside the scores and the attempts that need attention."""

from collections import defaultdict

from autograde.course.course import Course
from autograde.course.layout import Layout
from autograde.course.records import Student
from autograde.course.standings import Standing
from autograde.course.students import folded

NAMES_SHOWN = 10


def notices(course: Course, assignment: str | None = None) -> list[str]:
    found = [f"{path} is not graded. {why}" for path, why in course.strays()]
    found += people(course)
    for name in course.chosen(assignment):
        standings = course.standings(name)
        found += unbuilt(course, name)
        if older := course.graded_by_older_tests(name, standings):
            found.append(
                f"{name} has newer tests than graded {len(older)} of its submissions. The scores "
                f"stand; `blocklab regrade {name} --dry-run` shows whose would move."
            )
        found += [notice for own in standings for notice in _lapsed_overrides(own)]
        doubts = defaultdict(list)
        for own in standings:
            for key, doubt in own.doubts.items():
                doubts[f"{name} {key} has its points, but look at it. {doubt} By"].append(
                    own.total.student
                )
        found += [line for what, names in doubts.items() for line in listing(what, names)]
    return found


def people(course: Course) -> list[str]:
    """Whose work is kept, and may be missed in an export."""
    roll = course.roll()
    found = listing("Not on the roster, so kept but not exported", [s.id for s in roll.unlisted])
    return found + [
        f"{' and '.join(ids)} may be one person. If so, `blocklab merge {ids[1]} {ids[0]}`."
        for ids in spellings(roll.listed)
    ]


def spellings(students: list[Student]) -> list[list[str]]:
    """The ids that differ only in case or Unicode form."""
    alike = defaultdict(list)
    for student in students:
        alike[folded(student.id)].append(student.id)
    return [ids for ids in alike.values() if len(ids) > 1]


def listing(what: str, names: list[str]) -> list[str]:
    """One sentence, or none if there is no name."""
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return [f"{what}: {', '.join(names[:NAMES_SHOWN])}{more}."] if names else []


def unbuilt(course: Course, assignment: str) -> list[str]:
    with course.db.read() as db:
        layout = course.next_layout(db, assignment, new_points=True)
    if layout == Layout.of(course.source(assignment)):
        return []
    return [
        f"source/{assignment} has other cells than at its last build. Scores and marks follow "
        f"that build until `blocklab build {assignment}`."
    ]


def _lapsed_overrides(own: Standing) -> list[str]:
    student, assignment = own.total.student, own.total.assignment
    return [
        f"{student}'s {key} was set to {mark.points:g} for other code, and now has "
        f"{own.exercises[key].score or 0:g}. Settle it with `blocklab mark {assignment} {student} "
        f"{key}` and --points or --clear."
        for key, mark in own.lapsed.items()
    ]
