"""What the shipped lessons offer to an exam, against the real grader."""

import re

import pytest

from autograde.authoring.exam import items, questions
from autograde.authoring.exam.bank import Bank
from autograde.authoring.exam.build import build_exam
from autograde.authoring.exam.new import new_exam
from autograde.course import Course
from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.materials.exams import Exam
from blocklab.checking.problems import templates_in
from tests.support import CODING, LESSONS, MATERIALS, PRELUDE, SEED

BANK = Bank.of(MATERIALS, LESSONS)
VARIED = [name for name, offer in BANK.offers.items() if offer.variations]
WITH_CODE = sorted({lesson.id for lesson, _ in CODING.values()})


def maker_of(grader, exercise):
    offer = BANK.offers[exercise]
    item = items.outlined(grader, offer, "write", 6, {offer.exercise.name})
    exam = Exam("exam", "", prelude=PRELUDE, items=(item,), salt="salt")
    return items.Maker(grader, exam, item, offer, SEED)


@pytest.mark.parametrize("exercise", VARIED)
@pytest.mark.sampled(1)
def test_every_variation_can_be_set(grader, exercise):
    """The key earns full marks, the stub none, and the homework's answer not too much."""
    maker, faults = maker_of(grader, exercise), []
    for variation in maker.offer.variations:
        try:
            maker.to_write(variation)
        except items.Unsound as fault:
            faults.append(str(fault))
    assert not faults, "\n".join(faults)


# Generated from the papers' words, for variations whose key calls a part twice.
OTHER_WAYS = {
    ("pre_norm_block", "added to **`norm1(x)`", "added to **`norm2(u)`"): """
        h = self.norm1(x)
        h = self.norm2(residual_add(h, self.dropout(self.attn(h, mask=mask))))
        return residual_add(h, self.dropout(self.mlp(h)))""",
    ("pre_norm_block", "halved", "in parallel"): """
        a, b = self.norm1(x), self.norm2(x)
        first, second = self.dropout(0.5 * self.attn(a, mask)), self.dropout(self.mlp(b))
        return residual_add(residual_add(x, first), second)""",
    ("mlp", "input is added", "halved"): """
        h = self.up(x)
        return self.down(h + self.activation(h)) / 2""",
    ("mixture_of_experts", "**all**", "lowest"): """
        scores = self.router(x)
        chosen = torch.zeros_like(scores).scatter(-1, (-scores).topk(self.top_k).indices, 1) > 0
        gates, y = scores.softmax(-1), torch.zeros_like(x)
        for n, expert in enumerate(self.experts):
            y[chosen[..., n]] += gates[chosen[..., n]][:, n, None] * expert(x[chosen[..., n]])
        return y""",
}


@pytest.mark.parametrize("way", OTHER_WAYS, ids=" ".join)
@pytest.mark.sampled(1)
def test_another_way_to_write_a_variation_earns_full_marks(grader, way):
    maker = maker_of(grader, way[0])
    (variation,) = [v for v in maker.offer.variations if all(w in v.text for w in way[1:])]
    variant = maker.to_write(variation)
    source = re.sub(r"(?s)(def forward.*?:)\n.*", lambda m: m[1] + OTHER_WAYS[way], variant.answer)
    assert source != variant.answer
    result = items.tested(grader, maker.exam, maker.item, variant, source, SEED)
    assert result.status == "passed", result.message


@pytest.mark.parametrize("name", BANK.templates)
@pytest.mark.sampled(4)
def test_a_template_has_many_answers_and_is_not_in_the_kit(name):
    lesson, template = BANK.templates[name]
    keys = [own.key["answer"] for own in questions.posed(lesson, template, "salt", 100).variants]
    assert max(map(keys.count, keys)) <= 20
    public = [own for path in lesson.manifest.files("problems.py") for own in templates_in(path)]
    assert public and name not in [own.name for own in public]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = Course.create(tmp_path_factory.mktemp("exams") / "course").root
    (root / "seed").write_text(SEED)
    return Course.open(root)


@pytest.mark.parametrize("lessons", [*([name] for name in WITH_CODE), WITH_CODE[1:7]], ids="+".join)
@pytest.mark.sampled(0)
def test_a_new_exam_builds_as_it_is_and_a_neighbour_earns_under_half(course, lessons):
    name = f"exam-{len(lessons)}-{lessons[0]}"
    assert "neighbour_percent" not in new_exam(course.materials, name, lessons).read_text()
    built = build_exam(course, name)
    assert built.faults == []
    assert int(built.notes[-1].split("%")[0].split()[-1]) < 50
    paper = course.exam(name).paper_of("s01")
    blank = course.paper("s01", name)[f"{name}.ipynb"].decode()
    for _, variant in paper.items:  # not even in the checks' recordings
        lines = {line.strip() for line in variant.answer.split("\n") if len(line.strip()) > 30}
        secret = [line for line in lines if line not in variant.starter]
        others = "".join(own.starter + item.statement for item, own in paper.items)
        assert [line for line in secret if line in blank and line not in others] == []
    with Grader(course.materials) as grader:
        for is_solved in (True, False):
            result = grader.grade(Job(name, course.paper("s01", name, solved=is_solved), SEED))
            assert result.score == result.max_score * is_solved
            assert [own.doubt for own in result.exercises.values() if own.doubt] == []
