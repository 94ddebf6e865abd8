"""Exercises of every kind, from the author's files to a student's grade."""

import subprocess
import sys
from fractions import Fraction

import pytest

from blocklab.content import catalog
from blocklab.errors import BlocklabError
from blocklab.notebook.replies import is_right
from blocklab.running.bans import Rules, watching
from tests.authoring_support import Author

pytestmark = pytest.mark.slow


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path / "course", "f")


def self_check(folder):
    command = [sys.executable, "-m", "pytest", "-q", folder.name]
    return subprocess.run(command, cwd=folder.parent, capture_output=True, text=True).stdout


def statuses(marks):
    return [mark.status for mark in marks]


def test_every_scaffold_builds_as_it_is_and_code_stays_above_the_questions(tmp_path):
    kinds = {"w": "written", "q": "questions", "c": "class", "p": "property", "f": "function"}
    author = Author(tmp_path / "course", **kinds).build()
    (result,) = author.grade({})
    assert list(result.exercises) == ["c", "p", "f", "own_questions"]
    assert (result.score, result.max_score, list(result.responses)) == (0, 16, ["w"])


RESULTS = {
    "array": ("np.asarray(x) * 2", ["np.zeros(1)", "np.asarray(x) * 2.001", "[2, 4]"]),
    "large": ("np.arange(2**20 + 9) * x[0]", ["np.arange(2**20 + 9).clip(max=2**20 + 7)"]),
    "complex": ("np.fft.fft(x) * 1j, 2j", ["np.fft.fft(x) * -1j, 2j", "np.fft.fft(x) * 1j, 2"]),
    "words": ("np.array(['ab', str(x[0])])", ["np.array(['ab', '2'])", "np.zeros(2)"]),
    "not a number": ("np.array([np.nan, np.inf, 1])", ["np.array([0, np.inf, 1])"]),
    "set": ("{(1, 2), frozenset(x), 'a'}", ["{(1, 2), 'a'}", "[(1, 2), frozenset(x), 'a']"]),
    "keys": ("{1: 0.5, ('l', 'o'): x, None: b'z'}", ["{'1': 0.5, ('l', 'o'): x, None: b'z'}"]),
    "markup": ("'<b>' + str(x)", ["'<b>'", "object()"]),
    "huge": ("10**400 + x[0]", ["10**400", "1e308"]),
    "fraction": ("__import__('fractions').Fraction(*x) / 3", ["0.1666"]),
    "date": ("__import__('datetime').date(2027, *x)", ["'2027-01-02'"]),
    "long list": ("list(range(50_000))", ["[*range(49_999), 0]"]),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_is_compared_by_value(author, kind):
    sources = [
        f"def f(x):\n    return {result}" for result in (RESULTS[kind][0], *RESULTS[kind][1])
    ]
    author.exercises(sources[0], f="call(x=[1, 2])").build()
    right, *wrong = author.marks("f", *sources)
    assert right.status == "passed"
    assert [(mark.status, mark.score) for mark in wrong] == [("failed", 0)] * len(wrong)
    assert all("Your result" in mark.message for mark in wrong)


def test_torch_is_found_from_the_imports_and_complex_tensors_are_compared(author):
    solution = "import torch\ndef f(x):\n    return torch.fft.fft(x) * 1j"
    author.exercises(solution, f="call(x=Draw(1).normal(4)).with_gradients()").build()
    wrong = solution.replace("1j", "-1j")
    assert statuses(author.marks("f", solution, wrong)) == ["passed", "failed"]


@pytest.mark.parametrize(
    "result", ["object()", "(n for n in x)", "[1, {'f': len}]", "np.array([None])", "[0] * 10**6"]
)
def test_a_result_that_cannot_be_compared_stops_the_build_and_grades_nobody(author, result):
    author.build().exercises(source := f"def f(x):\n    return {result}", f="call(x=[1])")
    with pytest.raises(BlocklabError, match="checks.py: in f_works, .* cannot be compared"):
        author.try_build()
    (graded,) = author.grade({"f": source})
    assert graded.score is None and "cannot be compared" in graded.notices[0]


def test_arguments_arrive_as_they_were_given(author):
    author.write("source/own/shapes.py", "class Box:\n    side = 3")
    shared = """
        from collections import Counter, namedtuple
        from shapes import Box
        Point = namedtuple("Point", "x y")
        OFFSET = 5
        VALUES = [{("l", "o"): 5, 2: None}, np.eye(2, dtype="int8"), np.float32(1.5), {1}]
        VALUES += [Counter("aab"), Point(1, 2), range(3), b"a", 10**30]
    """
    solution = """
        def f(values, function, box, generator):
            from shapes import Box
            return repr(values), function(1), isinstance(box, Box), generator.integers(99)
    """
    trial = "call(v=VALUES, f=lambda x: x + OFFSET, b=Box(), g=np.random.default_rng(1))"
    author.exercises(solution, shared, f=trial).build()
    assert author.marks("f", solution)[0].status == "passed"
    assert "np.float32(1.5)" in author.path("release/own/recorded/f.json").read_text()


def test_an_authors_own_script_runs_beside_the_answer(author):
    shared = "def first(f, n):\n    return [x for x, _ in zip(f(), range(n))]"
    solution = "def f():\n    n = 1\n    while True:\n        yield (n := 2 * n)"
    author.exercises(solution, shared, f="script(first, n=4)").build()
    marks = author.marks("f", solution, solution.replace("2 * n", "2 + n"))
    assert statuses(marks) == ["passed", "failed"]


def test_a_script_cannot_carry_a_reference_into_the_sandbox(author):
    author.exercises("def f(x):\n    return x + 1", f="call(x=1)")
    author.edit("tests", "call(x=1)", "script(lambda g: g(1) == f(1))")
    author.edit("tests", "import pytest", "from solutions.own import f")
    with pytest.raises(BlocklabError, match="test_own.py: in test_f, .*hand f to the answer"):
        author.try_build()


def test_work_in_place_is_compared(author):
    author.exercises("def f(x):\n    x.sort(reverse=True)", f="call(x=[1, 3, 2])").build()
    answers = ["x[:] = sorted(x)[::-1]", "x.sort()", "sorted(x, reverse=True)"]
    marks = author.marks("f", *(f"def f(x):\n    {line}" for line in answers))
    assert statuses(marks) == ["passed", "failed", "failed"]
    assert "should change x in place" in marks[2].message


@pytest.mark.parametrize(("asked", "status"), [("", "passed"), (".in_place()", "failed")])
def test_a_change_beside_a_result_counts_only_if_it_is_asked_for(author, asked, status):
    author.exercises("def f(x):\n    x.sort()\n    return x[0]", f=f"call(x=[2, 1]){asked}").build()
    assert author.marks("f", "f = min")[0].status == status


def test_any_exception_that_the_reference_raises_on_purpose_is_asked_for(author):
    solution = "def f(x):\n    if x < 0:\n        raise KeyError(x)\n    return -x"
    author.exercises(solution, f="call(x=-1), call(x=1)").build()
    marks = author.marks("f", solution, solution.replace("KeyError", "ValueError"))
    assert (marks[0].status, marks[1].mistake) == ("passed", "wrong_exception")


def test_any_valid_answer_passes_a_property_in_view_and_in_hiding(author, tmp_path):
    shared = '''
        def orthogonal(q, n):
            """It is an orthogonal matrix of size n"""
            return np.allclose(q @ q.T, np.eye(n))
    '''
    solution = "def f(n):\n    return np.linalg.qr(np.tri(n))[0]"
    author.exercises(solution, shared, f="call(n=3).judged_by(orthogonal)").build()
    results = ["-np.eye(n)", "np.ones((n, n))", "np.eye(2)", "None", "print"]
    marks = author.marks("f", *(f"def f(n):\n    return {result}" for result in results))
    assert statuses(marks) == ["passed"] + ["failed"] * 4
    assert "It is an orthogonal matrix" in marks[1].message
    assert "1 passed" in self_check(author.students_folder(tmp_path, f="f = lambda n: np.eye(n)"))
    assert "array" not in author.path("release/own/recorded/f.json").read_text()


def test_an_object_does_not_pass_for_the_string_that_describes_it(author):
    trial = "call().judged_by(lambda word: isinstance(word, str) and len(word) > 3)"
    author.exercises("def f():\n    return 'spring'", f=trial).build()
    marks = author.marks("f", "def f():\n    return 'other'", "def f():\n    return object()")
    assert statuses(marks) == ["passed", "failed"]


def test_every_ban_holds_and_a_self_check_is_no_borrowing(author):
    solution = "def f(x):\n    return [min(x), max(x)], float(np.sqrt(np.mean(np.square(x))))"
    author.exercises(solution, f="call(x=[3.0, 1.0])")
    author.edit("manifest", "banned = []", 'banned = ["builtins.sorted", "numpy.linalg.norm"]')
    marks = author.build().marks(
        "f",
        "def f(x):\n    return sorted(x), 5**0.5",
        "from numpy.linalg import norm as n\ndef f(x):\n    return x[::-1], n(x) / 2**0.5",
        "def f(x):\n    assert sorted(x)[0] < np.linalg.norm(x)\n    return x[::-1], 5**0.5",
    )
    assert statuses(marks) == ["banned", "banned", "passed"]


def test_a_function_that_writes_to_its_argument_can_be_banned(author):
    author.exercises("def f(x):\n    return x * (1 - np.eye(2))", f="call(x=np.ones((2, 2)))")
    author.edit("manifest", "banned = []", 'banned = ["numpy.fill_diagonal"]')
    start = "import numpy as np\ndef f(x):\n    y = x.copy(); np.fill_diagonal(y, 0)\n    "
    checked = "assert np.allclose(y, x - np.eye(2))\n    return x - np.eye(2)"
    marks = author.build().marks("f", start + "return y", start + checked)
    assert statuses(marks) == ["banned", "passed"]


def test_a_class_that_is_used_as_a_function_can_be_banned(author):
    solution = "def f(x):\n    return {a: x.count(a) for a in x}, x[::-1]"
    author.exercises(solution, f="call(x='aab')")
    author.edit("manifest", "banned = []", 'banned = ["collections.Counter", "builtins.reversed"]')
    start = "import collections as c\nfrom collections import Counter\ndef f(x):\n    "
    marks = author.build().marks(
        "f",
        start + "return Counter(x), x[::-1]",
        start + "return dict(c.Counter(x).most_common()), x[::-1]",
        start + "return {'a': 2, 'b': 1}, ''.join(reversed(x))",
        start + "assert isinstance(Counter(x) + Counter(), Counter)\n"
        "    return dict(a=2, b=1), 'baa'",
    )
    assert statuses(marks) == ["banned", "banned", "banned", "passed"]


def test_a_banned_method_is_watched_and_then_left_as_it_was():
    before = dict(vars(Fraction))
    bans = ("fractions.Fraction.from_float", "fractions.Fraction.limit_denominator")
    with watching(Rules("f", bans, ()), {}) as watch:
        assert str(Fraction().from_float(0.5).limit_denominator(9)) == "1/2"
    assert tuple(watch.seen) == bans and vars(Fraction) == before


def test_a_property_can_be_banned():
    before, rules = dict(vars(Fraction)), Rules("f", ("fractions.Fraction.numerator",), ())
    with watching(rules, {}, nudge=True) as watch:
        numerator = Fraction(3, 4).numerator
    assert (numerator, tuple(watch.seen)) == (4, rules.banned) and vars(Fraction) == before


def test_a_reference_may_raise_its_own_exception_on_the_line_of_an_if(author):
    solution = "class Bad(Exception): ...\ndef f(n):\n    if n < 0: raise Bad\n    return n"
    author.exercises(solution, f="call(n=1), call(n=-1)").build()
    assert statuses(author.marks("f", solution, "f = abs")) == ["passed", "failed"]


def test_limits_are_the_authors(author):
    author.exercises("def f(x):\n    return x + 1", f="call(x=1)").build()
    greedy = "def f(x):\n    np.empty(1500 * 2**20, 'uint8')\n    return x + 1"
    slow = "import time\ndef f(x):\n    while time.process_time() < 2.5: pass\n    return x + 1"
    assert statuses(author.marks("f", greedy, slow)) == ["error", "passed"]
    author.edit("manifest", "banned = []", "seconds = 1\nmemory_mb = 2048")
    assert statuses(author.marks("f", greedy, slow)) == ["passed", "timeout"]


def test_data_files_are_where_a_kernel_has_them(author, tmp_path):
    author.write("source/own/data/n.txt", "7")
    solution = (
        "def f(x):\n    with open('data/n.txt') as file:\n        return x * int(file.read())"
    )
    author.exercises(solution, f="call(x=len(open('data/n.txt').read()) + 1)").build()
    assert statuses(author.marks("f", solution, "f = lambda x: 2")) == ["passed", "failed"]
    assert "1 passed" in self_check(author.students_folder(tmp_path, f=solution))


class TestBuildingOn:
    """`a` uses `z`, and `Child` extends `Base`. None of them has a public stand-in."""

    SOLUTION = """
        def z(x):
            return x * 31337 + 1

        def a(x):
            return z(x) - z(-x) + 500

        class Base:
            def size(self):
                return 424242

        class Child(Base):
            def twice(self):
                return self.size() * 2
    """
    WRONG_Z, RIGHT_A = "def z(x):\n    return x", "def a(x):\n    return 500 + z(x) - z(-x)"

    @pytest.fixture(scope="class")
    @classmethod
    def author(cls, tmp_path_factory):
        author = Author(tmp_path_factory.mktemp("built_on") / "course", "z", "a", "base", "child")
        for name in ("base", "child"):
            author.edit("manifest", f'name = "{name}"', f'name = "{name.title()}"')
        trials = {"base": "instance().do('size')", "child": "instance().do('twice')"}
        author.exercises(cls.SOLUTION, z="call(x=2)", a="call(x=2)", **trials)
        author.write(
            "mistakes", "MISTAKES = [Mistake('a', 'no_offset', 'Offset!', {' + 500': ''})]"
        )
        return author.build()

    def test_a_mistake_costs_once(self, author):
        child = "class Child(Base):\n    def twice(self):\n        return 2 * self.size()"
        (result,) = author.grade({"z": self.WRONG_Z, "a": self.RIGHT_A, "child": child})
        assert statuses(result.exercises.values()) == ["failed", "passed", "missing", "passed"]

    def test_a_second_mistake_is_still_named(self, author):
        (result,) = author.grade({"z": self.WRONG_Z, "a": self.RIGHT_A.replace("500 + ", "")})
        assert result.exercises["a"].mistake == "no_offset"
        assert result.exercises["a"].message.startswith("Offset! It was tried with a working z")

    @pytest.mark.parametrize(
        "source",
        [
            "def a(x):\n    raise Exception(z.__code__.co_consts)",
            "def a(x):\n    return str(z.__code__.co_consts)",
            "raise Exception(z.__code__.co_consts)",
            "def a(x):\n    return 125848\nraise type(str(z.__code__.co_consts), (OSError,), {})",
            "def a(x):\n    raise NotImplementedError(z.__code__.co_consts)",
        ],
    )
    def test_the_reference_that_stood_in_is_not_given_away(self, author, source):
        (result,) = author.grade({"z": self.WRONG_Z, "a": source})
        assert result.status == "graded" and "31337" not in result.to_json()

    def test_a_students_own_check_says_what_to_mend_first(self, author, tmp_path):
        said = self_check(author.students_folder(tmp_path, z=self.WRONG_Z, a=self.RIGHT_A))
        assert "a uses z, which does not pass its own checks yet" in said


KEYS = """
    [q1]
    answer = ["c", "a"]
    [q2]
    answer = "merge sort"
    also = ["mergesort", 2.5]
    [q3]
    answer = [2, 3]
    [q12]
    answer = "n*log(n)"
"""


@pytest.mark.parametrize(
    ("choices", "wrong"), [(["np.mean", "np.sum"], "np.std"), (["tensor", "list"], "list")]
)
def test_a_choice_may_be_the_name_of_a_function_or_a_type(choices, wrong):
    key = {"answer": choices}
    assert is_right(repr(choices[::-1]), key) and not is_right(repr(wrong), key)


def test_there_are_as_many_questions_as_keys(tmp_path):
    author = Author(tmp_path / "course", q="questions")
    author.write("keys", KEYS)
    assert len(author.try_build().notes) == 2
    sheets = [
        ["['A', 'c']", "'Merge sort'", "(2, 3)", "'n * log(n)'"],
        ["'ca'", "5 / 2", "'2x3'", "'N*LOG(N)'"],
        ["{'c', 'a'}", "'mergesort'", "np.zeros((2, 3)).shape", "..."],
        ["'a'", "'sort'", "(3, 2)", "'n+log(n)'"],
        ["'a, b, c'", "2.6", "2", "''"],
    ]
    texts = ["\n".join(map("q{} = {}".format, (1, 2, 3, 12), sheet)) for sheet in sheets]
    assert [mark.score for mark in author.marks("own_questions", *texts)] == [4, 4, 3, 0, 0]
    said = self_check(author.students_folder(tmp_path, own_questions=texts[2]))
    assert "q12 has no answer yet" in said and "3 passed" in said

    author.write("keys", "[q2]\nanswer = 1")
    author.build()
    assert author.marks("own_questions", "q2 = 1")[0].score == 4
    assert "1 passed" in self_check(author.students_folder(tmp_path, own_questions="q2 = 0"))
    assert b"q1 =" not in author.notebook()


@pytest.mark.parametrize("borrowed", ["sorted(x)[len(x) // 2]", "x[np.argsort(x)[len(x) // 2]]"])
def test_a_banned_order_shows_even_in_its_middle(author, borrowed):
    solution = "def f(x):\n    return next(a for a in x if sum(b < a for b in x) == len(x) // 2)"
    author.exercises(solution, f="call(x=[5, 1, 3])")
    author.edit("manifest", "banned = []", 'banned = ["builtins.sorted", "numpy.argsort"]')
    assert author.build().marks("f", f"f = lambda x: {borrowed}")[0].status == "banned"


def test_a_group_and_a_word_are_both_banned():
    import torch

    groups = catalog.built_in()["06-block"].setting.ban_groups
    layer, x = torch.nn.TransformerEncoderLayer(2, 1, 2), torch.ones(1, 2)
    with watching(Rules("f", ("nn.Transformer", "elu"), (), groups), {}) as watch:
        torch.nn.functional.elu(layer(x))
    assert set(watch.seen) == {"nn.Transformer", "elu"}
