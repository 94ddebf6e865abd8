"""The outcome of one exercise's visible checks."""

from dataclasses import dataclass, field
from textwrap import fill

from blocklab.checking.diagrams import diagram_text
from blocklab.notebook.programs import Status

HIDDEN_TESTS = "Hidden tests follow when you hand in: they try the same rules on other inputs."


@dataclass(frozen=True)
class Verdict:
    name: str
    title: str
    problem: str | None  # None if the check passed


@dataclass(frozen=True)
class Report:
    exercise: str
    status: Status
    verdicts: list[Verdict] = field(default_factory=list)  # empty if the checks could not run
    message: str = ""
    mistake: str | None = None
    boundary: str | None = None
    closing: str = HIDDEN_TESTS
    boundaries: tuple[str, ...] = ()
    known: str = (
        ""  # the author's words on the mistakes found, with nothing of the answer's in them
    )

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def score(self) -> int:
        return sum(verdict.problem is None for verdict in self.verdicts)

    def headline(self) -> str:
        if self.status == "missing":
            return f"{self.exercise}: not started"
        if self.passed:
            return f"{self.exercise}: all {self.score} visible checks pass"
        tally = f"{self.score} of {len(self.verdicts)} visible checks pass"
        return f"{self.exercise}: {tally if self.verdicts else self.status}"

    def diagram(self) -> str:
        return diagram_text(self.boundaries, self.boundary) if self.boundary else ""

    def summary(self) -> str:
        ticks = [f"  {'✗' if v.problem else '✓'} {v.title}" for v in self.verdicts]
        return "\n".join(
            filter(None, [self.headline(), self.message, self.diagram(), *ticks, self.closing])
        )

    def wrapped(self) -> str:
        """For Validate's dialog, which wraps no line. Those that are indented are data."""
        lines = self.summary().splitlines()
        return "\n".join(line if line.startswith(" ") else fill(line, 80) for line in lines)
