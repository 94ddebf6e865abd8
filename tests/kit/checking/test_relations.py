"""A relation between wrong and right values is found where it holds, and nowhere else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocklab.checking.relations import relation
from blocklab.trials import Draw

RIGHT, X, NOISE = Draw(1).array(3, 2, 4, 4)
AXES = ("head", "token", "feature")
EMPTY_ROW = RIGHT * np.array([1, 0, 1, 1])[:, None]


def only(index):
    wrong = NOISE.copy()
    wrong[index] = RIGHT[index]
    return wrong


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (-RIGHT, "opposite sign"),
        (3 * RIGHT, "is 3 times"),
        (RIGHT / 8**0.5, "is 1/√8 (0.3536) times"),
        (RIGHT - 0.25, "minus 0.25"),
        (RIGHT + X, "plus x"),
        (RIGHT - X / 2, "minus 1/2 (0.5) times x"),
        (X, "is just x"),
        (0 * RIGHT, "is 0 everywhere"),
        (RIGHT.swapaxes(1, 2), "the token axis and the feature axis are swapped"),
        (RIGHT.swapaxes(0, 1).reshape(RIGHT.shape), "in place of a transpose of the head axis"),
        (RIGHT[:, ::-1], "in reverse along the token axis"),
        (np.roll(RIGHT, 1, 1), "moved by one along the token axis"),
        (RIGHT[..., [0, 2, 1, 3]], "in another order along the feature axis"),
        (RIGHT * X[..., :1], "a factor that stays the same along the feature axis"),
        (only(np.s_[0]), "right only for the first head"),
        (only(np.s_[:, 0]), "right only for the first token"),
        (only(np.s_[:, :3]), "wrong only for the last token"),
        (RIGHT + 1e-3 * NOISE, "is close"),
        (RIGHT.transpose(1, 0, 2), "axes in the order (1, 0, 2)"),
        (RIGHT[None], "only its shape is wrong"),
        (RIGHT[:, 1:], "1 too few at the start, along the token axis"),
        (RIGHT.repeat(2, 0), "each right entry 2 times along the head axis"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_put_into_words(found, said):
    assert said in relation(RIGHT, found, AXES, {"x": X}).text


def test_nan_in_the_empty_rows_only():
    found = np.where(EMPTY_ROW == 0, np.nan, EMPTY_ROW)
    assert relation(EMPTY_ROW, found).text == "is NaN only in the rows that should be all zeros"
    found[0, 0, 0] = np.nan
    assert "all zeros" not in relation(EMPTY_ROW, found).text


SHAPES = st.lists(st.integers(1, 4), max_size=4)


@given(st.integers(0, 10**6), SHAPES, SHAPES | st.none())
@pytest.mark.slow
def test_unrelated_values_have_none(seed, shape, other_shape):
    draw = Draw(seed)
    right, found = draw.array(*shape), draw.array(*(other_shape or shape))
    related = relation(right, found, AXES, {"x": draw.array(*shape)})
    assert related is None or (right.size < 3 and "is close" in related.text)


@pytest.mark.parametrize("found", [None, "text", [1.0], 10**400, np.array(["a"]), np.zeros((0, 2))])
def test_what_is_no_array_of_numbers_has_none(found):
    assert relation(RIGHT, found) is None
