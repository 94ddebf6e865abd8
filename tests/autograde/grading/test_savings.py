"""What the grader keeps from one submission to the next changes no result."""

from bisect import bisect_left
from contextlib import contextmanager
from dataclasses import replace

import pytest

from autograde.authoring.samples import as_files
from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.grading.judge import Marking
from autograde.hidden import transcripts
from autograde.materials import Materials
from autograde.sandbox.conversation import Conversation
from tests import course_support
from tests.authoring_support import Author
from tests.support import LESSONS, SEED, notebook, reference

RIGHT = reference("layer_norm")
UNBIASED = RIGHT.replace("centred.square().mean(", "x.var(")


@contextmanager
def calls_of(owner, method):
    calls, real = [], getattr(owner, method)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, lambda *a, **k: calls.append(a[1:]) or real(*a, **k))
        yield calls


def job_of(assignment="01-norms", seed=SEED, **answers):
    return Job(assignment, as_files(LESSONS[assignment], notebook(assignment, **answers)), seed)


@pytest.mark.slow
def test_an_answer_that_replies_as_an_earlier_one_gets_every_trial_and_the_same_result(grader):
    # Right for the first trials, so that it leaves a known conversation in the middle.
    later = RIGHT.replace("+ self.eps", "+ 1e-5")
    jobs = [job_of(seed="new", layer_norm=source) for source in (RIGHT, UNBIASED, later)]
    with calls_of(Conversation, "say") as sent:
        first = [grader.grade(job) for job in jobs]
    with calls_of(Conversation, "say") as sent_again, calls_of(Marking, "test") as tested:
        assert [grader.grade(job) for job in jobs] == first
    assert tested == [] and len(sent_again) > 100
    assert {*sent_again} <= {*sent}
    assert [r.exercises["layer_norm"].status for r in first] == ["passed", "failed", "failed"]
    with calls_of(Marking, "test") as tested:
        grader.grade(replace(jobs[0], seed="another"))
    assert len(tested) == 2


def test_an_answer_that_dies_in_the_second_look_changes_no_result_in_any_order(grader):
    slip = RIGHT.replace("1e-5", "1e-6")

    def dying_after(calls):
        return f"""{slip}
import itertools, os
calls, forward = itertools.count(), LayerNorm.forward
LayerNorm.forward = lambda *a: forward(*a) if next(calls) < {calls} else os._exit(1)"""

    def mark(source):
        return grader.grade(job_of(seed="dying", layer_norm=source)).exercises["layer_norm"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcripts, "MAX_BYTES", 0)
        dying = dying_after(
            bisect_left(range(64), True, key=lambda n: mark(dying_after(n)).score > 0)
        )
        afresh = [mark(dying), mark(slip)]
    assert 0 < afresh[0].score < afresh[1].score
    assert [mark(source) for source in (dying, slip, dying, slip)] == afresh * 2


def test_a_conversation_that_is_too_long_is_not_kept(grader, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_BYTES", 1000)
    with calls_of(Marking, "test") as tested:
        assert [grader.grade(job_of(seed="long")).score for _ in range(2)] == [12, 12]
    assert len(tested) == 4


def test_hidden_tests_that_ignore_the_seed_still_judge_rightly(tmp_path):
    author = Author(tmp_path / "course", "twice")
    author.exercises("def twice(x):\n    return 2 * x", twice="call(x=1.0)")
    author.edit("tests", "call(x=1.0)", "call(x=1 + np.random.default_rng().random())")
    sources = [f"def twice(x):\n    return {body}" for body in ("x + x", "3 * x", "x * 2", "4.0")]
    marks = author.build().marks("twice", *sources)
    assert [mark.status for mark in marks] == ["passed", "failed", "passed", "failed"]


def test_a_resubmission_runs_only_what_has_changed(grader):
    def tried(job):
        with calls_of(Grader, "marking") as markings:
            result = grader.grade(replace(job, earlier=earlier))
        assert result == grader.grade(job)
        return {exercise.id for _, exercise in markings}

    earlier = tuple(grader.grade(job_of(layer_norm=UNBIASED)).exercises.values())
    assert tried(job_of(layer_norm=UNBIASED)) == set()
    changed = reference("rms_norm").replace("+ self.eps", "")
    assert tried(job_of(layer_norm=UNBIASED, rms_norm=changed)) >= {"rms_norm"}
    assert tried(job_of()) == {"layer_norm"}
    assert tried(job_of(seed="other", layer_norm=UNBIASED)) == {"layer_norm", "rms_norm"}


def test_a_module_beside_the_notebook_counts_as_a_change(grader):
    def job_with(module):
        job = job_of(
            layer_norm=f"from mine import EPS\n{RIGHT.replace('+ self.eps', '+ EPS(self)')}"
        )
        return replace(job, files={**job.files, "mine.py": module})

    first = grader.grade(job_with(b"EPS = lambda layer: layer.eps"))
    again = replace(job_with(b"EPS = lambda layer: 1"), earlier=tuple(first.exercises.values()))
    assert grader.grade(again).score < first.score == 12


def test_course_files_that_swap_their_contents_count_as_a_change(tmp_path):
    author = Author(tmp_path / "course", "twice")
    author.exercises("def twice(x):\n    return 2 * x", twice="call(x=1.0)")
    answer, earlier, scores = "def twice(x):\n    return int(open('a.txt').read()) * x", (), []
    for a, b in ("32", "23"):
        author.write("source/own/a.txt", a)
        author.write("source/own/b.txt", b)
        job = Job("own", {"own.ipynb": author.build().notebook(twice=answer)}, SEED)
        with Grader(Materials(author.root)) as grader:
            result = grader.grade(replace(job, earlier=earlier))
        earlier = tuple(result.exercises.values())
        scores.append(result.score)
    assert scores == [0, 4]


def test_a_new_attempt_is_given_the_last_results_and_a_regrade_is_not(tmp_path):
    course = course_support.new_course(tmp_path / "course")
    for points, is_given in ((1, False), (2, True)):
        course.submit("s01", "01-norms", course_support.work(points))
        (job,) = course_support.grade(course)
        assert bool(job.earlier) == is_given
    course.regrade()
    assert [job.earlier for job in course_support.grade(course)] == [(), ()]
