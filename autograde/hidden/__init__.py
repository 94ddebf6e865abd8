"""What a hidden test is written with.

    @exercise("silu")
    class TestSilu:
        @required
        def test_does_some_work(self, answer, draw): ...

        @points(1)
        def test_values(self, answer: Answer, draw: Draw) -> None:
            '''Gives the right values'''
            answer.agrees(call(x=draw.normal(2, 5)))

The docstring is the title that the student sees. A test fails by raising `Wrong`, or by `assert`.
Any other exception is the suite's fault, and leaves the submission ungraded.
"""

import pytest

from autograde.hidden.answer import Answer
from blocklab.observation import Wrong
from blocklab.trials import Draw

__all__ = ["Answer", "Draw", "Wrong", "exercise", "points", "required"]

exercise = pytest.mark.exercise
points = pytest.mark.points  # a share of the exercise, whose total the lesson's check cell sets
required = pytest.mark.required  # earns nothing, but an answer that fails it earns nothing at all
