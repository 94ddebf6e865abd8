"""Rosters as Canvas, Moodle, spreadsheets and people save them."""

import csv
import io
import unicodedata
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from autograde.course.students import is_valid_id
from autograde.lms import Person, read_roster
from blocklab.errors import BlocklabError
from blocklab_cli import app
from hub_config.accounts import Accounts, read_sheet
from tests.course_support import new_course

PLAIN = """id,first_name,last_name,email
007,Étudiant,Zéro,a@example.edu
s02,Student,Müß,b@example.edu
"""
PEOPLE = [
    Person("007", "Étudiant", "Zéro", "a@example.edu"),
    Person("s02", "Student", "Müß", "b@example.edu"),
]
CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Norms (4711),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,14.00,(read only)
"01, Student",501,0001,s01,Section A,12.50,89.29
"02, Student",502,0002,,Section A,EX,
"Student, Test",599,,0123456789abcdef0123456789abcdef01234567,Section A,,
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("roster") / "roster.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_roster(path, **options)

    return read


def workbook(rows, number_format="General"):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read the next sheet"])
    sheet = book.create_sheet("Class")
    for row in rows:
        sheet.append(row)
        sheet.cell(sheet.max_row, 1).number_format = number_format
    book.save(saved)
    return saved.getvalue()


def test_canvas_gives_its_ids_and_none_of_its_extra_rows(read):
    first, second = read(CANVAS)
    ids = {"login": "s01", "number": "0001", "canvas_id": "501", "section": "Section A"}
    assert first == Person("s01", "Student", "01", lms_ids=ids)
    assert (second.id, second.lms_ids["canvas_id"]) == ("0002", "502")
    (bare,) = read("LastName,FirstName,ID,SIS Login ID,Section\n01,Student,501,,A\n")
    assert (bare.id, bare.last_name, bare.lms_ids["canvas_id"]) == ("501", "01", "501")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"First name",Surname,"ID number","Email address"\nStudent,01,0042,a@x.edu', "0042"),
        ('"First name","Last name","Email address",Groups\nStudent,01,A@x.edu,', "a@x.edu"),
        ("First name,Last name,Username,ID number,Email address\nStudent,01,s01,4,a@x.edu", "s01"),
        ("Identifier,Full name,Email address,Grade\nParticipant 9,Student 01,a@x.edu,", "a@x.edu"),
        ("ID;Vollständiger Name;E-Mail-Adresse;Bestwertung\nT9;Student 01;a@x.edu;9", "a@x.edu"),
        ("Matrikelnummer;Name;Vorname\n0042;01;Student", "0042"),
        ("Student 01 <a@x.edu>", "a@x.edu"),
    ],
)
def test_the_id_is_the_best_that_the_file_has(read, text, expected):
    (person,) = read(text)
    assert (person.id, person.first_name, person.last_name) == (expected, "Student", "01")


def test_a_bare_list_and_roles(read):
    assert [p.id for p in read("# Spring\ns01\n\n007\nb@x.edu\ns01\n")] == ["s01", "007", "b@x.edu"]
    roles = read("id,Role\na,\nb,Student\nc,TA\nd,Non-editing teacher")
    assert [p.role for p in roles] == ["student", "student", "instructor", "instructor"]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(page) for page in ("cp1252", "mac_roman", "cp850", "utf-16-le")),
        unicodedata.normalize("NFD", PLAIN),
        "sep=;\n" + PLAIN.replace(",", ";"),
        PLAIN.replace("007", '="007"').replace(",S", ",\xa0S"),
        PLAIN.replace("\n", ",,\r") + "\x1a",
        f"```csv\n{PLAIN},,,-\n```".replace("Student", "\x1b[32mStudent\x1b[0m"),
        PLAIN + PLAIN + "Total,2\n",
        workbook([["Students"], [], *csv.reader(io.StringIO(PLAIN))]),
        workbook(
            [[7 if c == "007" else c for c in r] for r in csv.reader(io.StringIO(PLAIN))], "000"
        ),
    ],
    ids=lambda _: "",
)
def test_however_it_was_saved(read, content):
    assert read(content) == PEOPLE


@pytest.mark.parametrize(
    "content",
    [
        "id,first name\ns01,Stüdent\ns02,é".encode()[:-1],
        "id,first name\ns01,Stüdent\ns02,é".encode("utf-16")[:-1],
        "id,first name\ns01,Stüdent\n".encode("utf-8-sig") + b"s02,\xe9a\n",
    ],
)
def test_one_damaged_letter_spoils_no_other(read, content, caplog):
    assert [(p.id, p.first_name) for p in read(content)][0] == ("s01", "Stüdent")
    assert "has damaged letters" in caplog.text


@pytest.mark.parametrize(
    ("name", "page"), [("Студент Первый", "cp1251"), ("Słuchacz Drugi", "cp1250")]
)
def test_other_code_pages_are_named_and_can_be_given(read, name, page, caplog):
    content = f"id,name\ns01,{name}\n".encode(page)
    assert read(content) == read(content, encoding=page) == [Person("s01", *name.split())]
    assert page in caplog.text


def bomb():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(33 * 2**20))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("id,name\n", "lists nobody"),
        ("name\nStudent 01\n", "no column of ids"),
        ("s01,Learner,01\n", "no header"),
        ("id,name\ns01,A\n,B\n", "line 3: 'B' has no id"),
        ("id,name\ns01,A\ns01,B\n", "line 3: the id 's01' is on line 2 too"),
        ("id\ns01\nS01\n", "letter case"),
        ("id,name,email\ns01,01, Student,a@x.edu\n", "line 2: it has more cells"),
        ('id,name\ns01,"A\ns02,B\n', "line 2: a cell runs over several lines"),
        ("id\n1.23457E+11\n", "rounded"),
        ("id,role\ns01,Observer\n", "'Observer' is not known"),
        *((f"id\n{bad}\n", "cannot name a folder") for bad in ("../x", "a b", "-rf", "x" * 81)),
        (b"\xd0\xcf\x11\xe0", "old Excel file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (workbook([["id"], ["s01"]])[:-40], "cut short"),
        (bomb(), "limit of 32 MB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(BlocklabError, match=cause):
        read(content)


names = st.from_regex(
    r"[A-ZÉÖ][a-zéñü]{1,5}(?:(?:, |; |-| |'| \")[A-Z][a-z]{1,4})?", fullmatch=True
)
ids = st.from_regex(r"[0-9]{1,8}|s[0-9][a-z0-9]{0,5}", fullmatch=True)


@settings(max_examples=60)
@given(
    people=st.lists(st.builds(Person, ids, names, names), min_size=1, unique_by=lambda p: p.id),
    order=st.permutations(["id", "first_name", "last_name", "email"]),
    spell=st.sampled_from([str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "]),
    title=st.sampled_from([[], [["Students, spring; all"], []], [["Section", "A"]]]),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    gap=st.sampled_from([[], [[]], [["", "", "", ""]]]),
)
def test_any_way_of_saving_gives_the_same_people(
    read, people, order, spell, title, separator, ending, quoting, encoding, gap
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*title, list(map(spell, order))])
    for person in people:
        writer.writerows([*gap, [getattr(person, column) for column in order]])
    assert read(text.getvalue().encode(encoding)) == people


SOUND = [b"", PLAIN.encode(), CANVAS.encode(), workbook([["id"], ["s01"]])]


@settings(max_examples=150)
@given(
    which=st.integers(0, len(SOUND) - 1),
    place=st.integers(0, 5000),
    cut=st.integers(0, 20),
    noise=st.binary(max_size=20) | st.text('",;\n\r/\\. =é', max_size=8).map(str.encode),
)
def test_damage_gives_safe_ids_or_one_clear_line(read, which, place, cut, noise):
    sound = SOUND[which]
    place %= len(sound) + 1
    try:
        people = read(sound[:place] + noise + sound[place + cut :])
    except BlocklabError as error:
        assert "roster.csv" in str(error) and "\n" not in str(error)
    else:
        assert all(is_valid_id(person.id) for person in people)
        assert len({person.id.casefold() for person in people}) == len(people) > 0


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


def run_import(course, text):
    path = course.root.with_name("roster.csv")
    path.write_text(text)
    arguments = ["roster", "import", str(path), "--course", str(course.root)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_importing_makes_students_and_logins_once(course):
    roster = "id,name,role\n007,Student 07,\nt01,Teacher 01,teacher\n"
    assert "1 student and 1 instructor. Students added: 1" in run_import(course, roster)
    before = course.students()
    assert [student.id for student in before] == ["007"]
    assert "added: 0; updated: 0" in run_import(course, roster)
    assert "t01 was skipped" in run_import(course, "id\nt01\n")
    assert course.students() == before
    (sheet,) = (course.root / "hub").glob("logins-*")
    logins = [Accounts(course.root).verify(r["username"], r["password"]) for r in read_sheet(sheet)]
    assert [login.role for login in logins] == ["student", "instructor"]


def test_a_known_student_keeps_their_id_and_a_stranger_cannot_take_it(course):
    run_import(course, PLAIN)
    assert "7 is in the course as 007" in run_import(course, "id,name\n7,Étudiant Zéro\nS02,\n")
    run_import(course, "Username,Email address\nother,B@example.edu\n")
    with pytest.raises(BlocklabError, match="'s02' already belongs to"):
        run_import(course, "id,name,email\ns03,,\ns02,Student 99,z@example.edu\n")
    assert [student.id for student in course.students()] == ["007", "s02"]
    assert len(Accounts(course.root).all()) == 2
