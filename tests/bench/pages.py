"""Times the instructor's pages of a large class, on a real hub.

    python -m tests.bench.pages [--students 3000 30000]

The grades are generated and written straight into the gradebook. The grader is held still, so it
does not publish them. Before each load of the course page, another student hands something in.
"""

import argparse
import random
import re
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from autograde.course import Course, Fact, Kind, attempts, rows
from autograde.course import tables as t
from autograde.course.database import insert
from autograde.course.layout import Layout
from autograde.grading.result import ExerciseResult, Result
from autograde.stock import schema as nb
from tests.bench.measure import Row, show, timed
from tests.hub_support import NORMS, Hub, Person, make_course, norms

LOADS, MARKS, WAYS = 10, 40, 16
MARKED = "06-block"  # whose every written answer differs, and whose results are kept whole
WRITTEN = r"Pre-norm gives $x + f(\hat x)$, and post-norm *resets* the stream. Try {}."
# The course page's is a fifth of what it took in release 0b05ff7.
TARGETS = {3000: {"class": 0.98 / 5, f"class/{MARKED}": 1, "export/csv": 5, "export/canvas": 5}}


def result_for(source, way: int, written: str) -> Result:
    chance = random.Random(way)
    shares = {key: chance.choice([1, 1, 1, 0.75, 0.5, 0]) for key in source.points}
    exercises = {
        key: ExerciseResult("failed", worth * shares[key], worth, "generated")
        if shares[key] < 1
        else ExerciseResult("passed", worth, worth)
        for key, worth in source.points.items()
    }
    responses = dict.fromkeys(source.manual, written)
    return Result("", source.id, "graded", 0, [], exercises, responses, source.version)


def fill(course: Course, size: int) -> list[str]:
    names, now = [f"g{n:05}" for n in range(size)], datetime.now(UTC)
    checksum, chance = course.store.put(norms()), random.Random(0)
    facts = [(Kind.ENROLLED, name, "", "", True) for name in names]
    with course.write() as db:
        insert(db, nb.student, *({"id": name, "first_name": "Student"} for name in names))
        for count, source in enumerate(map(course.source, course.assignments())):
            layout, own = Layout.of(source), course.versions(source.id)[1]
            few = [result_for(source, way, WRITTEN.format(way)) for way in range(WAYS)]
            outcomes, made = [attempts.outcome(source, layout, r, own) for r in few], []
            for number, name in enumerate(names, 1 + count * size):
                outcome = outcomes[way := chance.randrange(WAYS)]
                if source.id == MARKED and size in TARGETS:
                    result = result_for(source, way, WRITTEN.format(number))
                    outcome = attempts.outcome(source, layout, result, own)
                    made.append({"attempt_id": number, "seed": "", "json": result.to_json()})
                row = {"id": number, "student": name, "assignment": source.id, "number": 1}
                row |= {"time": now.timestamp(), "timed": True, "checksum": checksum}
                insert(db, t.attempt, row | outcome)
                facts.append((Kind.ATTEMPT, name, source.id, "1", {"checksum": checksum}))
                facts.append((Kind.GRADE, name, source.id, "1", outcome["score"]))
                (course.root / "submitted" / name / source.id).mkdir(parents=True)
            insert(db, t.result, *made)
        numbered = enumerate(facts, rows.last_fact(db) + 1)
        rows.add_facts(db, *(Fact(number, now, "bench", *fact) for number, fact in numbered))
    return names


def pages(hub: Hub, instructor: Person, size: int) -> list[Row]:
    names = fill(hub.course, size)
    time.sleep(2)  # folders younger than this are listed anew each time
    label = f"{size:,} students, {len(hub.course.assignments())} assignments"
    first, loads = timed(instructor.page, "class"), []
    for name in names[:LOADS]:
        hub.course.submit(name, NORMS, norms(layer_norm=f"# {name}"))
        loads.append(timed(instructor.page, "class"))
    assert f"{LOADS} in the queue" in instructor.page("class").text
    others = TARGETS.get(size, {"class": 1}).copy()
    return [
        Row(f"{label}: class, read afresh", [first]),
        Row(f"{label}: class", loads, others.pop("class")),
        *(
            Row(f"{label}: {path}", [timed(instructor.page, path) for _ in range(3)], target)
            for path, target in others.items()
        ),
        *(marking(instructor, label) if size in TARGETS else ()),
    ]


def marking(marker: Person, label: str) -> list[Row]:
    """Every answer differs, so each is a page of its own."""
    start = time.monotonic()
    page = marker.page("marking/06-block/block_explain/next")
    first, saves, loads = time.monotonic() - start, [], []
    for _ in range(MARKS):
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        start = time.monotonic()
        saved = marker.browser.post(page.url, form | {"item": "pre_norm"})
        saved.raise_for_status()
        saves.append(time.monotonic() - start)
        page = marker.browser.get(marker.hub.url + saved.json()["next"])
        assert "<math" in page.text and page.url.split("?")[0] != saved.url.split("?")[0]
        loads.append(time.monotonic() - start - saves[-1])
    return [
        Row(f"{label}: first answer to mark", [first]),
        Row(f"{label}: save a mark", saves),
        Row(f"{label}: next answer", loads, 0.1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, nargs="+", default=[3000, 30000])
    for size in parser.parse_args().students:
        with (
            tempfile.TemporaryDirectory() as folder,
            Hub(make_course(Path(folder, "course"), 1)) as hub,
        ):
            grading = hub.suspend_grading()
            try:
                show(pages(hub, hub.log_in("instructor"), size))
                memory = hub.child("hub_config.service").memory_info().rss
                print(f"The course service holds {memory >> 20} MB.")
            finally:
                grading.resume()


if __name__ == "__main__":
    main()
