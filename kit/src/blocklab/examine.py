"""Running an exercise's visible checks on an answer, and explaining what fails."""

from dataclasses import dataclass

from blocklab import compare, symptoms, wording
from blocklab.boundaries import earliest
from blocklab.catalog import Exercise
from blocklab.checks import Check, checks_for
from blocklab.diagnosis import first_wrong_boundary, match
from blocklab.errors import BlocklabError
from blocklab.observation import Observation, Raised, Stopped, Subject, Wrong
from blocklab.recording import Recording, recording_for
from blocklab.report import Report, Verdict
from blocklab.symptoms import Symptom
from blocklab.trials import Trial

PARTLY = "That does not explain every difference, so check again once it is mended."
# These change how weights are loaded, so what follows from them says little.
_SEEN_DIRECTLY = ("misnamed_parameter", "missing_parameter", "parameter_shape")


@dataclass(frozen=True)
class Failure:
    check: Check
    wrong: Wrong
    example: str = ""
    key: str = ""
    symptom: Symptom | None = None
    boundary: str | None = None

    def text(self) -> str:
        return "\n".join(filter(None, [str(self.wrong), self.example]))


def not_started(exercise: Exercise) -> Report:
    what = "your answers in place of the dots" if exercise.questions else exercise.name
    message = f"Write {what} in the answer cell, and run it."
    return Report(exercise.id, "missing", message=message, closing="")


def examine(exercise: Exercise, answer: Subject) -> Report:
    checks, recording = checks_for(exercise), recording_for(exercise)
    try:
        failures = find_failures(exercise, answer, recording.expected)
    except Stopped as stop:
        return Report(exercise.id, stop.status, message=str(stop))
    problems = {failure.check: failure.text() for failure in reversed(failures)}
    verdicts = [Verdict(check.name, check.title, problems.get(check)) for check in checks]
    if not failures:
        return Report(exercise.id, "passed", verdicts)
    unfinished = [failure for failure in failures if failure.wrong.mistake == "unfinished"]
    if unfinished and not _gets_anywhere(verdicts, failures):
        message = f"{exercise.name} is not finished. {unfinished[0].wrong}"
        return Report(exercise.id, "missing", message=message)
    return _explained(exercise, verdicts, failures, recording)


def find_failures(
    exercise: Exercise, answer: Subject, expected: dict[str, Observation]
) -> list[Failure]:
    failures = []
    for check in checks_for(exercise):
        if check.is_rule:
            try:
                check.function(answer)
            except Wrong as wrong:
                failures.append(Failure(check, wrong))
        for key, trial in check.trials.items():
            if key not in expected:
                raise BlocklabError(f"{exercise.recording_file} is older than its checks.")
            if failure := _try(exercise, check, key, trial, expected[key], answer.observe(trial)):
                failures.append(failure)
    return failures


def symptoms_of(failures: list[Failure]) -> dict[str, Symptom]:
    return {failure.key: failure.symptom for failure in failures if failure.symptom}


def _try(
    exercise: Exercise, check: Check, key: str, trial: Trial, right: Observation, seen: Observation
) -> Failure | None:
    compare.stop_if_borrowed(seen)

    def failure(wrong: Wrong, symptom: Symptom | None, boundary: str | None = None) -> Failure:
        example = wording.trial_text(exercise.name, trial)
        return Failure(check, wrong, example, key, symptom, boundary)

    try:
        compare.check_result(trial, right, seen)
    except Wrong as wrong:
        boundary = first_wrong_boundary(right, seen) if trial.traced else None
        return failure(wrong, symptoms.of_result(right, seen), boundary)
    try:
        compare.check_unchanged(seen)
    except Wrong as wrong:
        return failure(wrong, None, "input" if trial.traced else None)
    try:
        compare.check_gradients(trial, right, seen)
    except Wrong as wrong:
        return failure(wrong, symptoms.of_gradients(right, seen))
    return None


def _explained(
    exercise: Exercise, verdicts: list[Verdict], failures: list[Failure], recording: Recording
) -> Report:
    first = failures[0]  # the checks go from the smallest input to the largest
    boundary = earliest(exercise.id, (failure.boundary for failure in failures))
    status = "failed" if _gets_anywhere(verdicts, failures) else "error"
    found = match(symptoms_of(failures), recording.patterns)
    is_direct = first.wrong.mistake in _SEEN_DIRECTLY or (
        first.check.is_rule and first.wrong.mistake
    )
    if found is None or (not found.complete and is_direct):
        message = f"{first.check.title}: not yet. {first.text()}"
        return Report(exercise.id, status, verdicts, message, first.wrong.mistake, boundary)
    known = [recording.mistakes[name] for name in found.mistakes]
    lines = [mistake.message for mistake in known] + ([] if found.complete else [PARTLY])
    shown = next(failure for failure in failures if failure.symptom)
    if found.complete and len(known) == 1:
        boundary = known[0].boundary or boundary
    else:
        boundary = earliest(exercise.id, [boundary, *(mistake.boundary for mistake in known)])
    names = list(found.mistakes)
    # Writing to an argument leaves no symptom, so no pattern accounts for it.
    if changed := next((f.wrong for f in failures if f.wrong.mistake == "changes_input"), None):
        names, lines = ["changes_input", *names], [str(changed), *lines]
    message = "\n".join([" ".join(lines), "", shown.text()])
    return Report(exercise.id, status, verdicts, message, "+".join(names), boundary)


def _gets_anywhere(verdicts: list[Verdict], failures: list[Failure]) -> bool:
    """Whether the answer raises on fewer than half of the checks."""
    raising = {failure.check for failure in failures if isinstance(failure.wrong, Raised)}
    return len(raising) < len(verdicts) / 2
