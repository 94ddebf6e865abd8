"""A person in the LMS is the roster's, and never a second student."""

import sqlite3
from contextlib import closing

import pytest

from autograde.course import Refused, Student
from autograde.lti import matching, members, notes
from autograde.lti.launch import CLAIM
from autograde.lti.platform import Platform
from tests.course_support import call
from tests.lms_support import ASSISTANT, LEARNER, TEACHER

ROSTER = ["s1", "s2", "s3"]
OF_THE_UNIVERSITY = "http://purl.imsglobal.org/vocab/lis/v2/institution/person#Instructor"


def ids(course):
    return [student.id for student in course.students()]


def sync(lms):
    lms.launch("t", TEACHER, custom={"login": "t"})
    return members.sync(lms.course, Platform(lms.course))


@pytest.mark.parametrize(
    "claims",
    [
        {"custom": {"login": "S2"}, "email": "private@example.org"},
        {"custom": {"login": "$User.username"}, "email": "S2@Example.edu"},
        {"custom": {"login": "other", "canvas_id": "77"}},
        {f"{CLAIM}lis": {"person_sourcedid": "0042"}},
    ],
)
def test_whatever_the_roster_knows_them_by_will_do_and_then_holds(lms, course, claims):
    course.add_students([Student("s2", lms_ids={"canvas_id": "77", "number": "0042"})])
    assert lms.launch("u2", **claims).name == "s2"
    assert lms.launch("u2", custom={"login": "s3"}, email="s3@example.edu").name == "s2"
    assert (ids(course), course.student("s2").email) == (ROSTER, "s2@example.edu")


@pytest.mark.parametrize(
    ("claims", "why"),
    [
        ({}, "may be on the roster"),
        ({"name": "Stu Two", "email": "stu@example.org"}, "for instance as s2"),
        ({"name": "New Name", "email": "s3@students.example.edu"}, "for instance as s3"),
        ({"email": "s1@example.edu"}, "someone else in the LMS"),
        ({"custom": {"login": "Prof"}}, "the instructor prof"),
        ({"custom": {"login": "s3"}, "email": "s2@example.edu"}, "any of s2, s3"),
        ({"email": "shared@example.edu"}, "any of s4, s5"),
    ],
)
@pytest.mark.sampled(3)
def test_in_doubt_nobody_is_made_and_the_instructor_decides(lms, course, claims, why):
    course.add_students(Student(f"s{n}", "A", f"B{n}", "shared@example.edu") for n in (4, 5))
    course.set_role("prof", "instructor")
    lms.launch("u1", email="s1@example.edu")
    before = ids(course)
    with pytest.raises(Refused, match="not clear who you are"):
        lms.launch("u9", **claims)
    assert why in " ".join(call(course, "lti", "status", expect=1))
    call(course, "lti", "match", "u9", "S2")
    assert (lms.launch("u9", **claims).name, ids(course)) == ("s2", before)
    assert notes.read(course).unmatched == {}


def test_a_wrong_match_can_be_put_right(lms, course):
    lms.launch("u1", email="s1@example.edu")
    matching.tie(course, "u1", "s2")
    assert lms.launch("u1", email="s1@example.edu").name == "s2"
    assert lms.launch("u5", email="s1@example.edu").name == "s1"
    matching.tie(course, "u5", "s2")
    assert members.ties(course) == {"u5": "s2"}


def test_a_role_from_a_wrong_match_goes_with_it(lms, course):
    lms.launch("t", TEACHER, email="s1@example.edu")
    matching.tie(course, "t", "prof")
    assert lms.launch("t", TEACHER).name == "prof"
    assert course.roles() == {"s1": None, "prof": "instructor"}


def test_moodles_non_editing_teacher_is_a_marker_and_stays_one(lms, course):
    lms.product = "moodle"
    lms.enrol("t", TEACHER)
    lms.enrol("a", LEARNER)
    for _ in range(2):
        lms.launch("a", TEACHER, custom={"login": "ta"})
        sync(lms)
        lms.launch("t", TEACHER)
        assert (course.roles(), ids(course)) == ({"ta": "marker", "t": "instructor"}, ROSTER)


def test_on_another_hub_a_new_student_is_named_only_by_their_login(lms, course):
    lms.register(url="https://hub.example.edu/services/blocks/lti")
    lms.enrol("u4", name="New Name", lis_person_sourcedid="12345678")
    sync(lms)
    assert ids(course) == ROSTER
    assert lms.launch("u4", custom={"login": "new"}, name="New Name").name == "new"


def test_a_known_students_launch_waits_for_no_writer(lms, course):
    lms.launch("u1", email="s1@example.edu")
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert lms.launch("u1").name == "s1"


def test_someone_who_is_clearly_new_is_enrolled_under_a_safe_id(lms, course):
    new = lms.launch("u4", custom={"login": "../x"}, name="Zoë Four", email="zoe@example.edu")
    assert course.student(new.name) == Student("zoe@example.edu", "Zoë", "Four", "zoe@example.edu")


def test_a_merged_students_launch_goes_to_the_one_that_stays(lms, course):
    lms.launch("u4", name="New Name", email="new@example.edu")
    course.drop("new@example.edu")
    course.merge("new@example.edu", "s3")
    assert lms.launch("u4").name == "s3"


def test_roles_follow_the_courses_membership_unless_a_person_has_decided(lms, course):
    def role(roles):
        lms.launch("u", roles, custom={"login": "pat"}, name="Pat Nine")
        return course.roles().get("pat")

    assert (role(TEACHER), role(ASSISTANT), ids(course)) == ("instructor", "marker", ROSTER)
    with pytest.raises(Refused, match="neither a student"):
        role([OF_THE_UNIVERSITY])
    assert course.roles()["pat"] is None
    assert role([*LEARNER, OF_THE_UNIVERSITY]) is None and "pat" in ids(course)
    course.set_role("pat", "marker")
    assert role(TEACHER) == "marker"


def test_the_roster_follows_every_page_of_members(lms, course):
    lms.enrol("u4", name="Student Three", email="namesake@example.edu")  # before s3 is named
    for n in (1, 2, 3):
        lms.enrol(f"u{n}", email=f"s{n}@example.edu")
    lms.enrol("u5", status="Inactive", email="away@example.edu")
    lms.enrol("u6", ["Learner"], ext_user_username="six", given_name="=1+1", family_name="Six")
    lms.enrol("a", ASSISTANT, ext_user_username="ta")
    lms.enrol("b", TEACHER, email="no.login.yet@example.edu")
    lms.enrol("t", TEACHER)
    assert sync(lms).members == 8
    assert ids(course) == ["namesake@example.edu", *ROSTER, "six"]
    assert course.roles() == {"t": "instructor", "ta": "marker"}
    history = course.history()
    assert sync(lms).left == [] and course.history() == history

    lms.members = [member for member in lms.members if member["user_id"] not in ("u2", "a")]
    assert sync(lms).left == ["s2", "ta"]
    assert "s2" in ids(course) and course.roles()["ta"] is None


@pytest.mark.parametrize("fault", ["a page fails", "none is listed", "one has no id"])
def test_a_list_that_is_not_whole_changes_nothing(lms, course, fault):
    lms.launch("a", ASSISTANT, custom={"login": "ta"})
    for n in range(3 * (fault != "none is listed")):
        lms.enrol(f"u{n}", name=f"New Name{n}", email=f"new{n}@example.edu")
    lms.failing_page = 1 if fault == "a page fails" else None
    lms.members += [{"roles": LEARNER}] * (fault == "one has no id")
    assert sync(lms).failure
    assert (ids(course), course.roles()["ta"]) == (ROSTER, "marker")
