"""What is recorded stays, whatever is read, edited, saved again or named another way."""

import json
import shutil
import threading
import time
import unicodedata

import pytest
from nbgrader.api import Gradebook

from autograde.course import Conflict, Course, Kind, Mark, State, Student, batch
from autograde.course.runner import Runner
from autograde.lms import plain_csv
from autograde.materials import materials
from blocklab.errors import BlocklabError
from tests.autograde.stock.assignments import answer_cell, graded_cell, write_notebook
from tests.course_support import (
    DEADLINE,
    NORMS,
    ScriptedPool,
    call,
    configure,
    drop,
    edit_source,
    grade,
    in_formgrader,
    late,
    new_course,
    resave,
    stored,
    total,
    work,
)

pytestmark = pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # nbgrader's own

EXPLAIN, STAMP = "norms_explain", "2020-03-01 13:00:00 UTC"
PENALTY = f"[policy]\nattempts = 2\nlate_penalty = 50\n{DEADLINE}"


@pytest.fixture
def course(tmp_path, monkeypatch):
    course = new_course(tmp_path / "course")
    monkeypatch.setattr(batch, "open_pool", lambda *args, **options: ScriptedPool(course))
    return course


@pytest.fixture
def marked(course):
    course.submit("s01", NORMS, work(1))
    grade(course)
    course.mark("s01", NORMS, EXPLAIN, Mark(1.5, None, "Close."))
    return course


def cut(course, name=EXPLAIN):
    edit_source(course, lambda cells, by_id: cells.remove(by_id[name]))


def rename(course):
    (course.root / "source" / NORMS / "norms.ipynb").rename(lesson(course).with_stem("new"))


def lesson(course):
    return course.root / "source" / NORMS / "norms.ipynb"


def said(course, *args, **options):
    return "\n".join(call(course, *args, **options))


def nbgrader_book(course):
    return Gradebook(course.settings.database_url(course.root), "blocklab")


@pytest.mark.parametrize("edit", [cut, rename])
@pytest.mark.slow
def test_an_edit_that_is_not_built_changes_nothing(marked, edit):
    in_formgrader(marked, "s01", "layer_norm_check", extra_credit=0.25)
    before, text = plain_csv(marked, NORMS), lesson(marked).read_text()
    edit(marked)
    files = stored(marked.root)
    assert "other cells than at its last build" in said(marked, "status")
    for command in ("report", "export", "history", "attempts s01", f"regrade {NORMS} --dry-run"):
        try:
            call(marked, *command.split())
        except BlocklabError as error:
            assert "has lost norms_explain" in str(error) and "regrade" in command
    assert "Close." in marked.feedback(marked.attempts()[0])
    assert stored(marked.root) == files
    assert grade(marked) == [] and plain_csv(marked, NORMS) == before
    lesson(marked).with_stem("new").unlink(missing_ok=True)
    lesson(marked).write_text(text)
    assert grade(marked) == [] and plain_csv(marked, NORMS) == before
    assert total(marked).score == 10.75


@pytest.mark.parametrize("cell", [EXPLAIN, "rms_norm_check"])
@pytest.mark.sampled(1)
def test_work_that_arrives_while_a_cell_is_cut_gets_no_zero_for_it(course, cell):
    text = lesson(course).read_text()
    cut(course, cell)
    course.submit("s01", NORMS, work())
    grade(course)
    assert total(course).score is None and "blocklab build" in course.needs_attention()[0].problem
    lesson(course).write_text(text)
    grade(course)
    assert (total(course).score, total(course).unmarked) == (12, 1)


def test_a_build_keeps_the_marks_on_what_it_removes(marked):
    text = lesson(marked).read_text()
    cut(marked)
    marked.sync_assignment(NORMS)
    grade(marked)
    assert (total(marked).score, total(marked).max_score) == (9, 12)
    lesson(marked).write_text(text)
    marked.sync_assignment(NORMS)
    grade(marked)
    assert (total(marked).score, total(marked).unmarked) == (10.5, 0)
    with nbgrader_book(marked) as book:
        assert book.find_comment(EXPLAIN, "norms", NORMS, "s01").manual_comment == "Close."


def test_marks_follow_a_plain_assignment_that_gains_or_renames_a_notebook(course):
    folder = course.root / "source/ps1"
    write_notebook(folder / "one.ipynb", answer_cell(), graded_cell("pass", "test", 3))
    course.sync_assignment("ps1")
    course.add_students([Student("s01")])
    course.mark("s01", "ps1", "test", Mark(2))
    write_notebook(folder / "two.ipynb", answer_cell(), graded_cell("pass", "test", 3))
    course.sync_assignment("ps1")
    assert course.marks("s01", "ps1") == {"one/test": Mark(2)}
    (folder / "one.ipynb").rename(folder / "first.ipynb")
    assert course.regrade_outdated() == 0 and course.marks("s01", "ps1") == {"one/test": Mark(2)}
    course.sync_assignment("ps1")
    assert course.marks("s01", "ps1") == {"first/test": Mark(2)}


def test_formgraders_marks_are_facts_at_once_and_outlast_its_rows(marked):
    with nbgrader_book(marked) as book:
        for points in (0.5, 2):
            book.find_grade(EXPLAIN, "norms", NORMS, "s01").manual_score = points
            book.db.commit()
        book.remove_assignment(NORMS)
    history = marked.history("s01", kind=Kind.MARK)
    assert [(f.who, f.before["points"], f.value["points"]) for f in history[1:]] == [
        ("Formgrader", 1.5, 0.5),
        ("Formgrader", 0.5, 2),
    ]
    marked.publish()
    assert marked.history("s01", kind=Kind.MARK) == history
    with nbgrader_book(marked) as book:
        assert book.find_submission(NORMS, "s01").score == total(marked).score == 11


def test_a_running_grader_publishes_what_others_change(marked):
    service = Runner(marked, ScriptedPool(marked))
    thread, page = threading.Thread(target=service.serve), marked.root / "feedback/s01" / NORMS

    def wait_for(text):
        deadline = time.monotonic() + 60
        while True:
            with marked.files_lock:
                if text in (page / "norms.html").read_text():
                    return
            assert time.monotonic() < deadline
            time.sleep(0.02)

    thread.start()
    try:
        in_formgrader(marked, "s01", EXPLAIN, manual_comment="From Formgrader.")
        wait_for("From Formgrader.")
        with marked.change() as change:
            change.mark("s01", NORMS, EXPLAIN, Mark(1, None, "From a page."))
        wait_for("From a page.")
    finally:
        service.stop()
        thread.join()


def test_a_change_is_whole_and_never_overwrites_unawares(marked):
    (seen,) = marked.facts(Kind.MARK, "s01")
    in_formgrader(marked, "s01", EXPLAIN, manual_score=2)
    with pytest.raises(Conflict, match="Formgrader"), marked.by("t01").change() as change:
        change.put("note", "Kept only with the mark.", "s01")
        change.mark("s01", NORMS, EXPLAIN, Mark(0), after=seen.id)
    assert marked.facts("note") == [] and total(marked).score == 11
    (seen,) = marked.facts(Kind.MARK, "S01")
    with marked.by("t01").change() as change:
        change.put("note", {"text": "\x1b[2J"}, "S01")
        change.mark("s01", NORMS, EXPLAIN, Mark(0), after=seen.id, rubric=["a"])
    history = said(marked, "history", "s01")
    assert f"t01 s01 {NORMS} mark {EXPLAIN} points 2, comment Close. points 0, rubric" in history
    assert "t01 s01 note - text [2J" in history


def test_a_role_can_be_taken_away(course):
    course.set_role("TA1", "marker")
    course.set_role("ta1", None)
    assert course.roles() == {"TA1": None} and course.students() == []


@pytest.mark.parametrize("stamp", [STAMP, None])
@pytest.mark.sampled(1)
def test_a_folder_that_is_saved_again_or_littered_is_no_new_attempt(course, stamp):
    configure(course, PENALTY)
    folder = drop(course, "s01", work(), stamp)
    grade(course)
    before = course.attempts(), total(course)
    resave(folder / "norms.ipynb")
    assert grade(course) == []
    for name in (".DS_Store", "Thumbs.db", "._norms.ipynb", "norms.ipynb~"):
        (folder / name).write_bytes(b"litter")
    (folder / ".#norms.ipynb").symlink_to("an editor's lock")
    assert grade(course) == []
    (folder / "timestamp.txt").unlink(missing_ok=True)
    assert grade(course) == [] and (course.attempts(), total(course)) == before


def test_a_tab_that_was_left_open_does_not_bring_back_an_earlier_attempt(course):
    configure(course, DEADLINE)
    for points in (1, 3):
        course.submit("s01", NORMS, work(points))
        grade(course)
    drop(course, "s01", work(1))
    assert grade(course) == [] and total(course).score == 11


@pytest.mark.parametrize("keeps_stamp", [True, False])
@pytest.mark.slow
def test_a_cut_off_file_is_mended_with_its_time_and_spends_no_attempt(course, keeps_stamp):
    configure(course, PENALTY.replace("= 50", "= 10\nmax_penalty = 50"))
    receipt = course.submit("s01", NORMS, {"norms.ipynb": work()["norms.ipynb"][:99]})
    course.publish()
    folder = course.root / "submitted/s01" / NORMS
    assert len((folder / "norms.ipynb").read_bytes()) == 99
    if not keeps_stamp:
        shutil.rmtree(folder)
    drop(course, "s01", work())
    call(course, "regrade", NORMS, "s01")
    assert total(course)[2:9] == (State.GRADED, 5, 14, 7, 0, 2, receipt.time)
    assert "mends attempt 1" in said(course, "attempts", "s01")


def test_mended_files_take_the_place_of_their_attempt_alone(course):
    configure(course, "[policy]\nattempts = 3\ncounts = 'best'")
    for points in (4, 2):
        course.submit("s01", NORMS, work(points))
    grade(course)
    first, second = course.attempts()
    assert course.mend(first, work(1)) == course.mend(first, work(1))  # a second click
    grade(course)
    assert (total(course).attempt_id, total(course).attempts) == (second.id, 2)
    assert course.files(first) == work(4)


@pytest.mark.parametrize("spelling", [str.lower, lambda name: unicodedata.normalize("NFD", name)])
@pytest.mark.sampled(1)
def test_a_person_has_one_identity(course, spelling):
    configure(course, "[policy]\nattempts = 3")
    name = "ZOË12"
    course.add_students([Student(name)])
    drop(course, spelling(name), work(1))
    assert course.submit(spelling(name), NORMS, work(3)).student == name
    grade(course)
    call(course, "mark", NORMS, spelling(name), EXPLAIN, "--points", "2")
    course.add_students([Student(spelling(name), "Zoë")])
    assert course.roll() == ([Student(name, "Zoë")], [], [])
    assert course.terms(spelling(name), NORMS).attempts_left == 1
    assert grade(course) == [] and total(course, name).score == 11


@pytest.mark.slow
def test_those_who_are_not_on_the_roster_are_kept_and_listed_but_not_exported(course):
    for name in ("s01", "s0l", "s02"):
        drop(course, name, work(), STAMP)
    grade(course)
    course.mark("s0l", NORMS, EXPLAIN, Mark(2))
    assert len(course.scores()) == 3
    course.add_students([Student("s01"), Student("s02")])
    with nbgrader_book(course) as book:
        book.remove_student("s02")
        book.add_student("s03")
    for _ in range(2):
        assert [row.student for row in course.scores()] == ["s01", "s03"]
        assert "not exported: s02, s0l." in said(course, "status")
        assert total(course, "s02").score == 12
        course.publish()
    for _ in range(2):
        call(course, "merge", "s0l", "s03")
    assert total(course, "s03")[3:7] == (14, 14, 0, 1) and total(course, "s03").time == late(
        hours=1
    )
    with pytest.raises(BlocklabError, match="on the roster"):
        course.merge("s03", "s01")
    assert plain_csv(course).notes == ["Not on the roster, so kept but not exported: s02."]


def test_misplaced_work_is_graded_or_listed(course):
    drop(course, "s01", work()).rename(course.root / "submitted/s01/01-Norms")
    drop(course, "s03", work()).rename(course.root / "submitted/s03/norms")
    (drop(course, "s02", work()) / "norms.ipynb").rename(course.root / "submitted/s02/norms.ipynb")
    (course.root / "submitted/s02" / NORMS).rmdir()
    (course.root / "submitted/.DS_Store").touch()
    printed = said(course, "autograde")
    assert "12/14" in printed and len(course.attempts()) == 1 and grade(course) == []
    assert [path for path, _ in course.strays()] == [
        "submitted/s02/norms.ipynb",
        "submitted/s03/norms",
    ]
    assert "submitted/s02/norms.ipynb is not graded. Move it" in printed


def test_an_override_belongs_to_the_code_that_it_judged(course):
    course.submit("s01", NORMS, work(0))
    grade(course)
    course.mark("s01", NORMS, "layer_norm", Mark(1))
    course.submit("s01", NORMS, work(0, response="The same code."))
    grade(course)
    assert total(course).score == 9
    course.submit("s01", NORMS, work())
    grade(course)
    assert total(course).score == 12
    assert "s01's layer_norm was set to 1 for other code, and now has 4" in said(course, "status")
    in_formgrader(course, "s01", "layer_norm_check", manual_score=3)
    assert total(course).score == 11 and "other code" not in said(course, "status")


@pytest.mark.slow
def test_a_regrade_reports_real_totals(marked):
    marked.submit("s02", NORMS, work())
    marked.submit("s01", NORMS, work())
    grade(marked)
    marked.mark("s01", NORMS, "rms_norm", Mark(4))
    marked.mark("s02", NORMS, EXPLAIN, Mark(2))
    edit_source(
        marked, lambda _, ids: ids["rms_norm_check"]["metadata"]["nbgrader"].update(points=5)
    )
    before = stored(marked.root)
    dry = call(marked, "regrade", NORMS, "--dry-run")
    assert stored(marked.root) == before
    real = call(marked, "autograde")
    real = real[real.index("Scores that moved") :]
    assert dry[2:4] == real[2:4] == [f"s02 {NORMS} 1 14 15", ""]


@pytest.mark.slow
def test_an_upgrade_moves_no_score_until_the_instructor_says_so(marked, monkeypatch):
    monkeypatch.setattr(materials, "_our_version", lambda: "99")
    stricter = ScriptedPool.result

    def result(pool, job):
        return stricter(pool, type(job)(job.assignment, work(0), job.seed))

    monkeypatch.setattr(ScriptedPool, "result", result)
    (marked.root / "source" / NORMS / "hints.toml").write_text("layer_norm = []")
    assert "Nothing new" in said(marked, "autograde")
    assert f"{NORMS} has newer tests" in said(marked, "status")
    assert f"s01 {NORMS} 1 10.5 9.5" in call(marked, "regrade", NORMS, "--dry-run")
    assert total(marked).score == 10.5
    assert f"s01 {NORMS} 1 10.5 9.5" in call(marked, "regrade", NORMS)
    assert "newer tests" not in said(marked, "status")


def test_the_courses_own_key_still_regrades(marked):
    keys = marked.root / "suite/keys/norms.toml"
    keys.parent.mkdir(parents=True)
    keys.write_text(marked.materials.keys_file("norms").read_text() + "\n# Ours.\n")
    assert len(grade(marked)) == 1 and grade(marked) == []


@pytest.mark.parametrize("name", ["What is a Transformer?", "100% #1 [é]", "a%20b", "caf\udce9"])
@pytest.mark.sampled(2)
def test_a_course_can_be_in_any_folder(tmp_path, name):
    course = new_course(tmp_path / name)
    course.submit("s01", NORMS, work())
    grade(course)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert total(Course.open(tmp_path / name)).score == 12
    if name.isprintable():
        with nbgrader_book(course) as book:
            assert book.find_submission(NORMS, "s01").score == 12


def test_a_students_escape_codes_are_not_printed(course):
    course.submit("s01", NORMS, work(response="\x1b]0;title\x07\x9b2J"))
    grade(course)
    page = said(course, "attempts", "s01", NORMS, "--feedback", "1")
    assert "title" in page and not {*"\x1b\x07\x9b"} & {*page}
    assert json.dumps("\x1b")[1:-1] in course.result(course.attempts()[0]).to_json()
