"""Writing a form's values into course.toml."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograde.course import Conflict, Course, editing
from autograde.course.editing import Edit, save, shown
from autograde.course.settings import read_settings
from blocklab.errors import BlocklabError
from tests.course_support import NORMS, configure, new_course

pytestmark = pytest.mark.slow

DUE, ATTEMPTS = ("assignments", NORMS, "due"), ("policy", "attempts")
VALUES = {
    "timezone": ["Europe/Paris", "UTC"],
    "opens": ["2027-01-01T00:00", "2027-01-02T09:30"],
    "due": ["2027-02-01T23:59", "2027-02-02T17:00"],
    "closes": ["2027-03-01T23:59"],
    "attempts": ["0", "3"],
    "weight": ["2.5", "10"],
    "counts": ["best", "last"],
}
KEYS = [
    ("timezone",),
    *(("policy", name) for name in ("attempts", "weight", "counts")),
    *(("assignments", a, name) for a in (NORMS, "02-dropout") for name in [*VALUES][1:]),
    *(("assignments", NORMS, "sections", s, "due") for s in ("Evening", 'Dr "É". 2')),
]
STYLES = [
    "format = 2 # all defaults",
    "# top\n[assignments.01-norms] # first\ndue = 2027-02-03 17:00 # agreed\n# on policy\n"
    "[policy]\nattempts = 2   # two\n\n# on 02\n[assignments.02-dropout]\nweight = 1 # small\n",
    "[assignments]\n01-norms = { due = 2027-02-03, attempts = 1 } # inline\n[hub]\n# last\n",
    "[assignments]\n01-norms.due = 2027-02-03 # dotted\n01-norms.weight = 3\n",
    'policy.attempts = 1 # dotted\n[assignments."01-norms"]\n'
    'sections."Evening".due = 2027-02-05 # late\n',
    "[assignments.01-norms.sections.Evening] # only\ndue = 2027-02-05\n[policy]\n",
]
changes = st.sampled_from(KEYS).flatmap(
    lambda key: st.tuples(st.just(key), st.sampled_from(["", *VALUES[key[-1]]]))
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    course = new_course(tmp_path_factory.mktemp("editing") / "course")
    return course, text(course)


@pytest.fixture
def course(shared):
    configure(*shared)
    return shared[0]


def text(course):
    return (course.root / "course.toml").read_text()


def comments(course):
    return re.findall("#.*", text(course))


@settings(max_examples=150)
@given(st.sampled_from([None, *STYLES]), st.lists(changes, min_size=1, max_size=6))
def test_an_edit_changes_its_key_and_keeps_every_other_and_every_comment(shared, style, steps):
    course, template = shared
    configure(course, style or template)
    kept, wanted = comments(course), {key: shown(course.settings, key) for key in KEYS}
    for key, value in steps:
        save(course, {key: Edit(wanted[key], value)})
        wanted[key] = value
        assert {key: shown(read_settings(course.root), key) for key in KEYS} == wanted
        assert comments(course) == kept


def test_a_new_key_goes_above_an_example_in_comments(course):
    save(course, {("policy", "weight"): Edit("", "1"), DUE: Edit("", "2027-01-31T23:59")})
    assert 'feedback = "immediate"\nweight = 1\n\n# An assignment' in text(course)
    assert text(course).endswith(f"\n\n[assignments.{NORMS}]\ndue = 2027-01-31\n")


def test_a_hand_edit_stays_and_one_to_the_same_key_is_a_conflict(course):
    configure(course, "[policy]\nattempts = 5 # by hand\n")
    save(course.by("ada"), {ATTEMPTS: Edit("0", "0"), DUE: Edit("", "2027-01-31T17:00")})
    before = text(course)
    assert "attempts = 5 # by hand" in before and "due = 2027-01-31T17:00:00" in before
    with pytest.raises(Conflict, match="someone has set policy.attempts to 5"):
        save(course, {DUE: Edit("2027-01-31T17:00", ""), ATTEMPTS: Edit("0", "2")})
    assert text(course) == before
    save(course.by("ada"), {ATTEMPTS: Edit("5", "2")})
    last = course.history(kind="policy")[-1]
    assert (last.who, last.item, last.before, last.value) == ("ada", "attempts", "5", "2")


def test_a_hand_edit_during_the_save_stays(course, monkeypatch):
    def saved_meanwhile(*args):
        found = edited(*args)
        configure(course, "[policy]\nattempts = 7\n")
        return found

    edited = editing._edited
    monkeypatch.setattr(editing, "_edited", saved_meanwhile)
    with pytest.raises(Conflict):
        save(course, {DUE: Edit("", "2027-01-31")})
    assert text(course) == "[policy]\nattempts = 7\n"


def test_editors_at_once_lose_nothing(course):
    keys = [("assignments", NORMS, name) for name in ("weight", "attempts", "late_penalty")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda key: save(Course.open(course.root), {key: Edit("", "4")}), keys))
    assert [shown(course.settings, key) for key in keys] == ["4"] * 3


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("due", "soon", "is not a date"),
        ("closes", "2026-01-01", "closes is before due"),
        ("attempts", "1.5", "valid integer"),
        ("weight", "1,5", "not a number"),
        ("weight", "nan", "finite"),
        ("counts", 'x"\n[hub]', "'best' or 'last'"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(course, name, value, cause):
    before = text(course)
    with pytest.raises(BlocklabError, match=cause):
        save(course, {DUE: Edit("", "2027-01-31"), (*DUE[:2], name): Edit("", value)})
    assert text(course) == before


def test_line_ends_and_permissions_are_kept(course):
    path = course.root / "course.toml"
    path.write_bytes("\ufeff# Zoë's\r\n[policy]\r\nattempts = 1\r\n".encode())
    path.chmod(0o600)
    save(course, {ATTEMPTS: Edit("1", "2")})
    assert path.read_bytes().decode() == "# Zoë's\r\n[policy]\r\nattempts = 2\r\n"
    assert path.stat().st_mode & 0o777 == 0o600
