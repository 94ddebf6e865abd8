"""After any sequence of submissions, edits, builds, marks, reads and kills, no fact is lost and
all views agree. The model here knows nothing of how a course is stored."""

import csv
import io
import re
import shutil
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from autograde.course import Course, Kind, Mark, Student
from autograde.lms import canvas_csv, plain_csv
from autograde.stock.totals import totals
from tests.course_support import (
    DEADLINE,
    FINISHED,
    NORMS,
    call,
    configure,
    drop,
    edit_source,
    grade,
    in_formgrader,
    interrupted,
    late,
    new_course,
    resave,
    stored,
    work,
)

pytestmark = pytest.mark.slow

EXPLAIN = "norms_explain"
WITHOUT = {"nothing": 14, EXPLAIN: 12, "rms_norm_check": 10}  # a lesson's maximum without a cell
NAMES = st.sampled_from(["AB1", "ab1", "Zoë", "zoe\u0308"])
IDS = {"ab1": "AB1", "zoe\u0308": "Zoë"}
POINTS = st.sampled_from([0, 1, 4])
MARKS = st.sampled_from([0.5, 1, 2])


class Term(RuleBasedStateMachine):
    def __init__(self, lessons, root):
        super().__init__()
        self.lessons, self.root = lessons, shutil.copytree(lessons["nothing"], root)
        self.course, self.history = Course.open(root), []
        self.in_source = self.built = "nothing"
        self.counts, self.serial = "last", count()
        self.made = defaultdict(list)  # by student: the points of layer_norm in each attempt
        self.marks, self.excused, self.extended = {}, set(), set()

    def teardown(self):
        self.course.close()
        shutil.rmtree(self.root)

    def files(self, points):
        return work(points, serial=next(self.serial))

    def folder(self, name):
        return self.root / "submitted" / IDS.get(name, name) / NORMS

    @rule(name=NAMES, points=POINTS)
    def submit(self, name, points):
        self.course.submit(name, NORMS, self.files(points))
        self.made[IDS.get(name, name)].append(points)

    @rule(name=NAMES, points=POINTS)
    def copy_in(self, name, points):
        drop(self.course, name, self.files(points), datetime.now(UTC).isoformat())
        self.course.take_in()
        self.made[IDS.get(name, name)].append(points)

    @rule(name=NAMES)
    def open_and_litter(self, name):
        if self.folder(name).exists():
            resave(self.folder(name) / "norms.ipynb")
            (self.folder(name) / ".DS_Store").write_text(str(next(self.serial)))

    @rule(name=NAMES, points=POINTS)
    def mend_the_first(self, name, points):
        if made := self.made[IDS.get(name, name)]:
            self.course.mend(self.course.attempts(name)[0], self.files(points))
            made[0] = points

    @rule(without=st.sampled_from(list(WITHOUT)))
    def edit(self, without):
        self.copy("source", without)
        self.in_source = without

    @rule(without=st.sampled_from(list(WITHOUT)))
    def build(self, without):
        self.edit(without)
        self.copy("release", without)
        self.course.regrade_outdated()
        self.built = without

    def copy(self, kind, without):
        shutil.copytree(self.lessons[without] / kind, self.root / kind, dirs_exist_ok=True)

    @rule(name=NAMES, points=MARKS, formgrader=st.booleans())
    def mark(self, name, points, formgrader):
        student = IDS.get(name, name)
        if self.built == EXPLAIN:
            return
        with self.course.db.read() as db:
            is_shown = (NORMS, student) in totals(db)
        if formgrader and is_shown and self.in_source == self.built:
            self.course.publish()
            in_formgrader(self.course, student, EXPLAIN, manual_score=points)
        else:
            self.course.mark(name, NORMS, EXPLAIN, Mark(points))
        self.marks[student] = points

    @rule(name=NAMES, excused=st.booleans(), extended=st.booleans())
    def grant(self, name, excused, extended):
        self.course.excuse(name, NORMS, excused)
        self.course.extend(name, NORMS, late(days=99_999) if extended else None)
        for among, holds in ((self.excused, excused), (self.extended, extended)):
            (among.add if holds else among.discard)(IDS.get(name, name))

    @rule(counts=st.sampled_from(["best", "last"]))
    def change_policy(self, counts):
        set_policy(self.course, counts)
        self.counts = counts

    @rule()
    def read(self):
        before = stored(self.root)
        for command in ("status", "report", "export", "history", "attempts ab1"):
            call(self.course, *command.split())
        assert stored(self.root) == before

    @rule(point=st.integers(0, 12))
    def grade_and_be_killed(self, point):
        self.course.close()
        assert interrupted(lambda: grade(Course.open(self.root)), point) in (FINISHED, -9)
        self.course = Course.open(self.root)

    @rule()
    def finish_grading(self):
        self.edit(self.built)
        grade(self.course)
        most = WITHOUT[self.built]
        with self.course.db.read() as db:
            in_nbgrader = totals(db)
        for score in self.course.scores():
            student, made = score.student, self.made[score.student]
            mark = 0 if self.built == EXPLAIN else self.marks.get(student, 0)
            if made:
                points = max(made) if self.counts == "best" else made[-1]
                raw = points + (4 if self.built == "rms_norm_check" else 8) + mark
                expected = raw - (0 if student in self.extended else most / 4)
                assert in_nbgrader[NORMS, student][0] == raw
                page = self.root / "feedback" / student / NORMS / "norms.html"
                assert page.read_text() == self.course.feedback(
                    self.course.attempt(score.attempt_id)
                )
            else:
                expected = mark or None
            assert score.score == (None if student in self.excused else expected)
            assert score.attempts == len(made)

    @invariant()
    def no_fact_is_lost(self):
        history = self.course.history()
        assert history[: len(self.history)] == self.history
        self.history = history
        marks = {fact.student: fact.value["points"] for fact in self.course.facts(Kind.MARK)}
        assert marks == self.marks
        for student in IDS.values():
            attempts = self.course.attempts(student)
            assert sum(not attempt.mends for attempt in attempts) == len(self.made[student])
            assert all(self.course.files(attempt) for attempt in attempts)

    @invariant()
    def all_views_agree(self):
        course = self.course
        scores = course.scores()
        assert [row.total for row in course.class_table(NORMS)] == scores
        assert [(s.student, s.max_score) for s in scores] == [
            (student, WITHOUT[self.built]) for student in IDS.values()
        ]
        cells = [
            "EX" if s.student in self.excused else "" if s.score is None else f"{s.score:g}"
            for s in scores
        ]
        assert column(plain_csv(course)) == column(plain_csv(course, NORMS)) == cells
        assert column(canvas_csv(course, NORMS))[1:] == list(filter(None, cells))
        for score, cell in zip(scores, cells, strict=True):
            if score.attempt_id and score.score is not None:
                page = course.feedback(course.attempt(score.attempt_id))
                assert re.search(r'class="total">(\S+)', page)[1] == cell


def column(export):
    return [row[NORMS] for row in csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))]


def set_policy(course, counts):
    configure(
        course, f"[policy]\ncounts = '{counts}'\nlate_penalty = 25\nmax_penalty = 25\n{DEADLINE}"
    )


def remove(name, cells, by_id):
    cells[:] = [cell for cell in cells if cell is not by_id.get(name)]


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # nbgrader's own
def test_no_fact_is_lost_and_all_views_agree(tmp_path):
    lessons = {name: tmp_path / name for name in WITHOUT}
    for name, root in lessons.items():
        with closing(new_course(root)) as course:
            set_policy(course, "last")
            course.add_students(map(Student, IDS.values()))
            edit_source(course, partial(remove, name))
            course.sync_assignment(NORMS)
    run_state_machine_as_test(
        lambda: Term(lessons, tmp_path / "course"),
        settings=settings(
            max_examples=12,
            stateful_step_count=25,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
