"""Visible checks for 03-masks."""

from collections.abc import Iterator

import torch
from torch import Tensor

from blocklab import parts, scripts
from blocklab.checks import output_of, recorded, rule
from blocklab.observation import Subject, Wrong
from blocklab.trials import Draw, Keyword, Trial, call, part, script


@recorded("causal_mask")
def short() -> Iterator[Trial]:
    """Lets a query see itself and the past"""
    yield from (call(length=length) for length in (3, 4, 5))


@recorded("causal_mask")
def any_length() -> Iterator[Trial]:
    """Works for one token, and for many"""
    yield from (call(length=length) for length in (1, 2, 12))


@recorded("padding_mask")
def two_sequences() -> Iterator[Trial]:
    """Hides the padding at the end of each sequence"""
    yield call(lengths=torch.tensor([3, 1]), length=3)
    yield call(lengths=torch.tensor([2, 6, 4]), length=6)


@recorded("padding_mask")
def any_lengths() -> Iterator[Trial]:
    """Works for one sequence, an empty one, and when all are short"""
    yield call(lengths=torch.tensor([2]), length=4)
    yield call(lengths=torch.tensor([1, 3, 2, 1]), length=5)
    yield call(lengths=torch.tensor([4, 0, 1, 3]), length=4)


def _fixed(length: int, window: int, n_global: int) -> Trial:
    generator = part(parts.generator, 0)
    return call(length=length, window=window, n_global=n_global, n_random=0, generator=generator)


@recorded("bigbird_mask")
def window() -> Iterator[Trial]:
    """Allows the keys within the window"""
    yield from (_fixed(5, 1, 0), _fixed(9, 2, 0), _fixed(4, 0, 0), _fixed(10, 4, 0))


@recorded("bigbird_mask")
def global_tokens() -> Iterator[Trial]:
    """Allows the rows and the columns of the global tokens"""
    yield from (_fixed(5, 0, 1), _fixed(8, 1, 2), _fixed(10, 2, 3), _fixed(3, 5, 4))


def _extra_keys(
    answer: Subject, length: int, n_random: int, *seeds: int | None
) -> tuple[Tensor, Tensor]:
    """For a window of 2 and 2 global tokens: what each draw adds, and what was left to add."""

    def masks(n: int, seeds: list[int | None]) -> Tensor:
        trial = script(scripts.drawn_masks, sizes=[length, 2, 2, n], seeds=seeds)
        return output_of(
            answer, trial, like=torch.ones(len(seeds), length, length, dtype=torch.bool)
        )

    fixed, drawn = masks(0, [0]), masks(n_random, list(seeds))
    if (fixed & ~drawn).any():
        raise Wrong("Adding random keys hides keys that were allowed.", "random_keys_replace")
    return drawn & ~fixed, ~fixed[0]


@rule("bigbird_mask")
def random_keys(answer: Subject) -> None:
    """Adds exactly n_random new keys to each other row"""
    extra, free = _extra_keys(answer, 24, 4, 1, 2, 3)
    gained = extra.sum(-1)[:, free.any(-1)]
    if (gained == 4).all():
        return
    said = f"With n_random=4, your rows gain from {gained.min()} to {gained.max()} new keys."
    if not gained.any():
        raise Wrong(f"{said} The drawn keys never reach the mask.", "no_random_keys")
    if torch.equal(extra, extra.mT):
        raise Wrong(f"{said} A link is drawn for one row; do not mirror it.", "symmetric_links")
    if (extra.sum(-2)[:, free.any(-2)] == 4).all():
        raise Wrong(f"{said} You draw for each column, not for each row.", "drawn_per_column")
    if gained.max() == 4 and gained.min() < 4 and (gained > 0).double().mean() > 0.9:
        raise Wrong(
            f"{said} Some draws land on a key that is already allowed, or on the same key twice. "
            "Draw without replacement, from the keys that the row still hides.",
            "random_keys_overlap",
        )
    raise Wrong(f"{said} Each should gain exactly 4.", "random_key_count")


@rule("bigbird_mask")
def few_keys_left(answer: Subject) -> None:
    """Takes all the keys that are left, when there are fewer than n_random"""
    try:
        extra, free = _extra_keys(answer, 8, 4, 1)
    except Wrong as wrong:
        raise Wrong(f"When a row has too few keys left: {wrong}", "too_few_keys_left") from None
    if not torch.equal(extra[0].sum(-1), free.sum(-1).clamp(max=4)):
        raise Wrong("A row with too few hidden keys should gain them all.", "too_few_keys_left")


@rule("bigbird_mask")
def generator(answer: Subject) -> None:
    """Draws for each row separately, with the generator that it is given"""
    (first, following, repeated, other), _ = _extra_keys(answer, 48, 2, 1, None, 1, 2)
    if not torch.equal(first, repeated):
        raise Wrong(
            "Two generators with the same seed give you different masks. Pass generator= to "
            "every random call.",
            "ignores_generator",
        )
    if torch.equal(first, other):
        raise Wrong("Generators with different seeds give you the same mask.", "not_random")
    if torch.equal(first, following):
        raise Wrong(
            "Two calls with one generator give you the same mask. Draw from the generator as it "
            "is: do not copy it or seed it again.",
            "reseeds_generator",
        )
    if first.sum(0).max() > 15:
        raise Wrong(
            "Most of your rows get the same random keys. Each row needs a draw of its own.",
            "same_keys_in_every_row",
        )


SCORES = Draw(1).normal(2, 3, 5, scale=2.0)
MASK = Draw(2).mask(2, 3, 5)


@recorded("masked_softmax")
def no_mask() -> Iterator[Trial]:
    """Turns each row of scores into weights that sum to 1"""
    yield call(scores=torch.tensor([[[0.0, 1.0, 3.0]]]))
    yield call(scores=SCORES)
    yield call(scores=Draw(3).normal(3, 3, 3), mask=None)


@recorded("masked_softmax")
def hidden_keys() -> Iterator[Trial]:
    """Gives hidden keys no weight"""
    yield call(scores=torch.tensor([[[0.0, 1.0, 3.0]]]), mask=torch.tensor([True, True, False]))
    yield call(scores=SCORES, mask=MASK)
    yield call(scores=SCORES - 3, mask=Keyword(MASK[0]))


@recorded("masked_softmax")
def other_shapes() -> Iterator[Trial]:
    """Works with any leading axes, and in float64"""
    draw = Draw(4)
    yield call(scores=draw.normal(5))
    yield call(scores=draw.normal(2, 5), mask=draw.mask(2, 5))
    yield call(scores=draw.normal(2, 2, 3, 4), mask=draw.mask(2, 1, 1, 4))
    yield call(scores=SCORES.double(), mask=MASK)


@recorded("masked_softmax")
def huge_scores() -> Iterator[Trial]:
    """Stays finite and right for scores as far out as ±10,000"""
    row, first_two = torch.tensor([[[0.0, 1.0, 3.0]]]), torch.tensor([True, True, False])
    for trial in (
        call(scores=row + 9000),
        call(scores=row - 9000),
        call(scores=torch.cat([row + 500, row - 500], dim=1)),
        call(scores=torch.tensor([[[0.0, 1.0, 9000.0]]]), mask=first_two),
        call(scores=torch.tensor([[[-10000.0, -9999.0, 10000.0]]]), mask=first_two),
        call(scores=torch.tensor([[[-10000.0, -9999.0, 0.0]]]), mask=first_two),
    ):
        yield trial.within(2e-3)


@recorded("masked_softmax")
def no_allowed_key() -> Iterator[Trial]:
    """Gives zeros for a row with no allowed key"""
    mask = torch.tensor([[[True, False, True], [False, False, False]]])
    yield call(scores=SCORES[:1, :2, :3], mask=mask)
    yield call(scores=SCORES, mask=MASK & torch.tensor([[True], [False], [True]])).with_gradients()


@recorded("masked_softmax")
def gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    yield call(scores=SCORES[:1, :1]).with_gradients()
    yield call(scores=SCORES, mask=MASK).with_gradients()
