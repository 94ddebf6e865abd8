"""`blocklab build` for an exam: make every variant, prove them, and only then freeze them."""

import hmac
from dataclasses import replace
from typing import TypeVar

from autograde.authoring.build import Built
from autograde.authoring.exam import items, prove, questions
from autograde.authoring.exam.bank import Bank, pick
from autograde.authoring.exam.blueprint import Blueprint, read_blueprint
from autograde.course import Course
from autograde.course.records import Kind
from autograde.grading.grader import Grader
from autograde.materials.exams import BLUEPRINT, PAPERS, Exam, Item, Question, read_exam
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

T = TypeVar("T", Item, Question)


def build_exam(course: Course, name: str, sandbox: bool = True) -> Built:
    """Raises BlocklabError for a file that cannot be used, and has then changed nothing."""
    folder = course.materials.exam_folder(name)
    try:
        if course.materials.outline(name).exam is None:
            raise BlocklabError(f"source/{name} has the name of the exam {folder}. Rename one.")
        blueprint, before = read_blueprint(folder / BLUEPRINT), read_exam(folder)
        with Grader(course.materials, sandbox) as grader:
            return _build(course, grader, blueprint, before)
    except BlocklabError as error:
        raise BlocklabError(str(error).replace(f"{course.root}/", "")) from error


def _build(course: Course, grader: Grader, blueprint: Blueprint, before: Exam) -> Built:
    built, was_given = Built(), _is_given(course, before.id)
    if was_given and before.is_built:
        _require_same_items(blueprint, before)
    exam = _made(grader, blueprint, course.seed, built.faults)
    if was_given and before.is_built and not built.faults:
        exam = _as_given(exam, before, built.notes)
    built.faults += [] if built.faults else prove.paper_faults(grader, exam, course.seed)
    if built.faults:
        return replace(built, faults=[f.replace(f"{course.root}/", "") for f in built.faults])
    percent = 100 * prove.neighbours_share(grader, exam, course.seed)
    copied = f"A neighbour's solved paper earns {percent:.0f}% on average."
    if percent >= blueprint.neighbour_percent < 100:
        advice = "Add questions, or variations of its exercises; or raise neighbour_percent."
        return replace(built, faults=[f"{copied} {advice}"])
    if _is_given(course, exam.id) and not was_given:
        raise BlocklabError(f"Someone began {exam.id} during the build. Build it again.")
    write_whole(blueprint.path.with_name(PAPERS), exam.to_bytes(), durable=True, mode=0o600)
    if before.is_built and _asked(exam) != _asked(before):
        built.notes.append("The papers have changed. Any that you handed out before are void.")
    return replace(built, notes=[*built.notes, *_summary(exam), copied])


def _made(grader: Grader, blueprint: Blueprint, seed: str, faults: list[str]) -> Exam:
    name, bank = blueprint.path.parent.name, Bank.of(grader.materials, blueprint.lessons)
    try:
        templates = [pick(bank.templates, own, "template") for own in blueprint.templates]
        offers = {own: pick(bank.offers, own, "exercise") for own in blueprint.items}
    except BlocklabError as error:
        raise BlocklabError(f"{blueprint.path}: {error}") from None
    names = {offer.exercise.name for offer in offers.values()}
    if len(names) < len(offers):
        raise BlocklabError(f"{blueprint.path}: two of its exercises define the same name.")
    lessons = map(grader.materials.lesson, blueprint.lessons)
    exam = Exam(
        *(name, blueprint.title, blueprint.closed_book, blueprint.checks, blueprint.hints),
        prelude="\n".join(dict.fromkeys(own.manifest.setting.prelude.strip() for own in lessons)),
        question_points=blueprint.question_points,
        items=tuple(items.outlined(grader, offers[e], *blueprint.items[e], names) for e in offers),
        salt=hmac.digest(seed.encode(), f"exam {name}".encode(), "sha256").hex(),
        blueprint=blueprint.digest,
    )
    asked, coding = [], []
    for lesson, template in templates:
        try:
            asked.append(questions.posed(lesson, template, exam.salt))
        except items.Unsound as fault:
            faults.append(f"{template.name}: {fault}")
    for item in exam.items:
        try:
            variants = items.Maker(grader, exam, item, offers[item.id], seed).variants()
            coding.append(replace(item, variants=variants))
        except items.Unsound as fault:
            faults.append(f"{item.id}: {fault}")
    return replace(exam, questions=tuple(asked), items=tuple(coding))


def _is_given(course: Course, exam: str) -> bool:
    return bool(course.attempts(assignment=exam) or course.facts(Kind.STARTED, assignment=exam))


def _require_same_items(blueprint: Blueprint, before: Exam) -> None:
    now = blueprint.templates, [(name, kind) for name, (kind, _) in blueprint.items.items()]
    then = tuple(q.template for q in before.questions), [(i.id, i.kind) for i in before.items]
    if now != then:
        raise BlocklabError(
            f"{blueprint.path}: students have had their papers, so its items must stay as they "
            "were, in their order. To drop one, give it 0 points; for a resit, make a new exam."
        )


def _as_given(exam: Exam, before: Exam, notes: list[str]) -> Exam:
    """New keys and points are taken. Whatever would now ask something else stays as it was."""

    def kept(new: T, old: T, name: str) -> T:
        if _asked_by(new) == _asked_by(old):
            return new
        notes.append(f"{name} would now ask something else, so it stays as students had it.")
        return old

    pairs = zip(exam.questions, before.questions, strict=True)
    coding = zip(exam.items, before.items, strict=True)
    return replace(
        exam,
        questions=tuple(kept(new, old, new.template) for new, old in pairs),
        items=tuple(replace(kept(new, old, new.id), points=new.points) for new, old in coding),
        salt=before.salt,
    )


def _asked_by(own: Item | Question) -> list[object]:
    if isinstance(own, Question):
        return [variant.text for variant in own.variants]
    return [own.setup, *((variant.text, variant.starter) for variant in own.variants)]


def _asked(exam: Exam) -> list[list[object]]:
    return [*map(_asked_by, exam.questions), *map(_asked_by, exam.items)]


def _summary(exam: Exam) -> list[str]:
    lines = [f"Every paper is out of {sum(exam.points.values()):g}."]
    for question in exam.questions:
        count = len({variant.text for variant in question.variants})
        lines.append(f"question {question.template}: {count} variants")
    for item in exam.items:
        count, faults = len(item.variants), len({variant.fault for variant in item.variants})
        of = f", of {faults} fault{'s' * (faults != 1)}" * (item.kind == "repair")
        lines.append(f"{item.kind} {item.id}: {count} variant{'s' * (count != 1)}{of}")
    return lines
