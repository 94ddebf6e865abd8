"""Making an exam, dealing its papers and grading them, on the example subject."""

import json
import zipfile

import nbformat
import pytest

from autograde.course import Course
from autograde.materials.exams import ANOTHERS
from blocklab.errors import BlocklabError
from tests.course_support import blocklab, call, nbgrader
from tests.exam_support import (
    EXAM,
    LESSON,
    PAPER,
    answers_in,
    copy_of,
    course_with_exam,
    edit_blueprint,
    with_answers,
)
from tests.kernel_support import real_kernel

pytestmark = pytest.mark.slow

SHEET = "exam_questions"
CLASS = [f"s{n:02}" for n in range(1, 41)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Only to read."""
    return course_with_exam(tmp_path_factory.mktemp("exam") / "course", len(CLASS))


@pytest.fixture
def course(built, tmp_path):
    return copy_of(built, tmp_path / "course")


def paper(course, student, solved=False):
    return course.paper(student, EXAM, solved)[PAPER]


def drop(course, student, notebook, name=PAPER):
    (folder := course.root / "submitted" / student / EXAM).mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(notebook)


def results(course):
    return {attempt.student: course.result(attempt) for attempt in course.attempts(None, EXAM)}


def stranger_to(course, student):
    """Someone whose paper has nothing in common with theirs."""
    exam = course.exam(EXAM)
    own = exam.paper_of(student)
    return next(
        other.student
        for other in map(exam.paper_of, CLASS)
        if other.questions["q1"].key != own.questions["q1"].key
        if all(a.text != b.text for (_, a), (_, b) in zip(own.items, other.items, strict=True))
    )


def test_a_paper_is_its_students_own_and_the_same_every_time(course, tmp_path):
    before = [paper(course, student) for student in CLASS]
    asked = {course.exam(EXAM).paper_of(student).fingerprint for student in CLASS}
    assert len(asked) >= len(CLASS) - 1  # this small exam has some thousands
    blocklab(course.root, "build", EXAM)
    assert [paper(Course.open(course.root), student) for student in CLASS] == before
    call(course, "exam", "paper", EXAM, "S01", "-o", str(tmp_path / "out" / "own.ipynb"))
    assert (tmp_path / "out" / "own.ipynb").read_bytes() == before[0]
    nbformat.validate(nbformat.reads(before[0], 4))
    assert {tuple(answers_in(own)) for own in before} == {(SHEET, "standardise", "momentum")}

    (course.root / "seed").write_text("another course's seed")
    assert "papers have changed" in blocklab(course.root, "build", EXAM)
    assert paper(Course.open(course.root), "s01") != before[0]


def test_a_blank_paper_holds_no_key_and_no_word_of_its_fault(built):
    exam, blank = built.exam(EXAM), paper(built, "s01").decode()
    own = exam.paper_of("s01")
    secrets = [exam.salt, built.seed, own.questions["q1"].working]
    secrets += [
        text for _, variant in own.items for text in (variant.answer, variant.fault) if text
    ]
    assert [secret for secret in secrets if json.dumps(secret)[1:-1] in blank] == []
    assert answers_in(blank)[SHEET].startswith("q1 = ...")


def test_papers_are_graded_as_those_of_whoever_hands_them_in(course):
    stranger = stranger_to(course, "s03")
    homework = (course.root / "solutions" / "springs.py").read_text()
    drop(course, "s01", paper(course, "s01", solved=True), "midterm (1).ipynb")
    drop(course, "s02", paper(course, "s02"))
    drop(course, "s03", paper(course, stranger, solved=True))
    drop(course, "s04", with_answers(paper(course, "s04"), {"standardise": homework}))
    retyped = answers_in(paper(course, "s05"))["momentum"].replace("\n", "\n\n") + "\n# mended!"
    drop(course, "s05", with_answers(paper(course, "s05"), {"momentum": retyped}))
    nbgrader(course.root, "autograde", EXAM)
    graded = results(course)
    most = course.outline(EXAM).max_score
    assert [graded[name].score for name in ("s01", "s02", "s04", "s05")] == [most, 0, 0, 0]
    assert graded["s03"].score < most / 2 and graded["s03"].notices == [ANOTHERS]
    assert graded["s02"].exercises["momentum"].status == "missing"
    assert "q1" in (course.root / "autograded" / "s01" / EXAM / PAPER).read_text()
    assert not course.terms("s01", EXAM).feedback_open


def test_homework_that_lies_beside_a_paper_does_not_reply_for_it(course):
    replies = {SHEET: answers_in(paper(course, "s01", solved=True))[SHEET]}
    drop(course, "s01", with_answers(paper(course, "s01"), replies))
    homework = (course.root / "source" / LESSON / "springs.ipynb").read_bytes()
    drop(course, "s01", with_answers(homework, {"springs_questions": "q1 = 1"}), "springs.ipynb")
    blocklab(course.root, "autograde", EXAM)
    assert results(course)["s01"].exercises[SHEET].status == "passed"


def test_a_paper_under_a_mistyped_id_is_graded_anew_when_it_is_merged(course):
    drop(course, "s1", paper(course, "s01", solved=True))
    blocklab(course.root, "autograde", EXAM)
    blocklab(course.root, "merge", "s1", "s01")
    blocklab(course.root, "autograde", EXAM)
    assert course.scores(EXAM, "s01")[0].score == course.outline(EXAM).max_score


def test_once_it_is_given_points_can_change_and_what_was_asked_cannot(course):
    before = paper(course, "s01")
    drop(course, "s01", paper(course, "s01", solved=True))
    blocklab(course.root, "autograde", EXAM)
    edit_blueprint(course, "standardise = 6", "standardise = 1")
    variations = course.root / "suite" / "springs" / "exam.py"
    variations.write_text(variations.read_text().replace("The centre is the", "Its centre is the"))
    assert "stays as students had it" in blocklab(course.root, "build", EXAM)
    blocklab(course.root, "autograde", EXAM)
    assert course.scores(EXAM, "s01")[0].score == 9
    assert answers_in(paper(course, "s01")) == answers_in(before)
    edit_blueprint(course, "standardise = 1", "")
    assert "must stay as they were" in blocklab(course.root, "build", EXAM, expect=2)


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("standardise = 6", "standardize = 6", 2, "Is it standardise?"),
        ("standardise = 6", "folds = 6", 1, 'needs @variations("folds")'),
        ("standardise = 6", "momentum = 6", 2, "both to write and to repair"),
        ("closed_book = true", "closed_book = 'yes'", 2, "closed_book"),
        ("hints = false", "neighbour_percent = 1", 1, "A neighbour's solved paper earns"),
    ],
)
def test_an_unsound_blueprint_is_named_and_changes_no_paper(course, old, new, status, said):
    before = paper(course, "s01")
    edit_blueprint(course, old, new)
    assert said in " ".join(blocklab(course.root, "build", EXAM, expect=status).split())
    assert paper(course, "s01") == before
    blocklab(course.root, "exam", "paper", EXAM, "s01", "-o", "paper.ipynb", expect=2)


def test_nothing_of_an_exam_can_be_fetched(course, tmp_path):
    with pytest.raises(BlocklabError, match="is an exam"):
        course.release(EXAM)
    (course.root / "course.toml").write_text("[policy]\nopens = 2020-01-01\n")
    assert course.released() == [LESSON]
    blocklab(course.root, "build")
    blocklab(course.root, "laptop", "-o", str(tmp_path / "laptop.zip"))
    assert "exam" in blocklab(course.root, "laptop", EXAM, "-o", str(tmp_path / "no.zip"), expect=2)
    inside = f"{course.root}/release/{LESSON}/p.ipynb"
    assert "could fetch" in blocklab(
        course.root, "exam", "paper", EXAM, "s01", "-o", inside, expect=2
    )
    with zipfile.ZipFile(tmp_path / "laptop.zip") as archive:
        public = {name: archive.read(name) for name in archive.namelist()}
    public |= {str(p): p.read_bytes() for p in (course.root / "release").rglob("*") if p.is_file()}
    for word in (EXAM, "position_after_three_steps", course.exam(EXAM).salt):
        assert [
            name for name, data in public.items() if word.encode() in name.encode() + data
        ] == []


def test_a_backup_keeps_the_papers_and_next_year_gets_new_ones(course, tmp_path):
    blocklab(course.root, "backup", str(tmp_path / "backup.tar.gz"))
    blocklab(tmp_path, "restore", "backup.tar.gz", "restored")
    assert paper(Course.open(tmp_path / "restored"), "s01") == paper(course, "s01")
    blocklab(tmp_path, "init", "next", "--from", str(course.root))
    with pytest.raises(BlocklabError, match="has no papers yet"):
        paper(Course.open(tmp_path / "next"), "s01")
    blocklab(tmp_path / "next", "build", EXAM)
    assert paper(Course.open(tmp_path / "next"), "s01") != paper(course, "s01")


def run_paper(course, folder, solved):
    """What each cell shows, by its name."""
    for name, content in course.paper("s01", EXAM, solved).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    cells = [c for c in nbformat.read(folder / PAPER, 4).cells if c.cell_type == "code"]
    with real_kernel(cwd=str(folder)) as kernel:
        shown = {c.metadata.nbgrader.grade_id: kernel.run(c.source, c.id) for c in cells}
        for call_ in ("hint('momentum')", "debug('momentum')", "practice()"):
            shown[call_] = kernel.run(f"import blocklab; blocklab.{call_}")
    return shown


def test_the_checks_show_a_difference_and_never_its_cause(built, tmp_path):
    fault = built.exam(EXAM).paper_of("s01").items[1][1].fault
    blank, solved = (run_paper(built, tmp_path / str(n), solved=n) for n in (False, True))
    assert "not started" in blank["standardise_check"]
    assert "Check 1" in blank["momentum_check"] and fault not in "".join(blank.values())
    assert "all" in solved["standardise_check"] and "all" in solved["momentum_check"]
    assert "Error" not in "".join(solved.values())
    assert all("exam" in solved[name] for name in solved if name.endswith(")"))


def test_the_blueprint_turns_checks_off_and_hints_on(course, built, tmp_path):
    edit_blueprint(course, "checks = true", "checks = false")
    edit_blueprint(course, "hints = false", "hints = true")
    hints = course.root / "source" / LESSON / "hints.toml"
    hints.write_text(f'momentum = ["Keep the velocity."]\n{hints.read_text()}')
    blocklab(course.root, "build", EXAM)
    assert b"Hint 1" in paper(course, "s01") and b"Hint 1" not in paper(built, "s01")
    blank, solved = (run_paper(course, tmp_path / str(n), solved=n) for n in (False, True))
    assert blank["momentum_check"] == solved["momentum_check"] != ""
