"""Visible checks for 02-dropout. The draws are random, so these look at their properties."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from blocklab import scripts
from blocklab.checks import output_of, recorded, rule
from blocklab.observation import Subject, Wrong
from blocklab.trials import Draw, Trial, build, script

P = 0.2  # not a half, where dropping and keeping look alike
X = Draw(1).uniform(12, 20, 30, low=1.0, high=2.0) * Draw(2).normal(12, 20, 30).sign()


def _outputs(answer: Subject, *steps: str, p: float = P, x: Tensor = X) -> list[Tensor]:
    trial = script(scripts.in_turn, p=p, x=x, steps=list(steps))
    return output_of(answer, trial, like=[x] * len(steps))


def _dropped(y: Tensor) -> float:
    return (y == 0).double().mean().item()


def _is_near(share: float, chance: float) -> bool:
    return abs(share - chance) <= 6 * math.sqrt(chance * (1 - chance) / X.numel())


@recorded("dropout")
def construction() -> Iterator[Trial]:
    """Accepts p from 0 to 1, and raises ValueError for any other"""
    yield from (build(p=p) for p in (0.5, 0.0, 1.0, -0.1, 1.1))


@rule("dropout")
def eval_mode(answer: Subject) -> None:
    """Is the identity in eval mode"""
    training, evaluating = _outputs(answer, "train", "eval")
    if torch.equal(evaluating, X):
        return
    if _dropped(evaluating) and not _dropped(training):
        raise Wrong(
            "Your module drops in eval mode and not in training: the test on self.training is "
            "the wrong way round.",
            "modes_reversed",
        )
    if _dropped(evaluating):
        raise Wrong(
            "Your module still drops elements after .eval(), so predictions would be random. "
            "It has to look at self.training on each call.",
            "ignores_eval_mode",
        )
    raise Wrong(
        f"In eval mode with p={P} your module multiplies by {(evaluating / X).mean():.3g}. "
        "Inverted dropout does all its scaling in training, and none in eval mode.",
        "scales_in_eval",
    )


@rule("dropout")
def drop_rate(answer: Subject) -> None:
    """Zeroes each element with probability p"""
    (y,) = _outputs(answer, "train")
    if _is_near(share := _dropped(y), P):
        return
    said = f"With p={P}, {share:.0%} of your elements are zero in training."
    if share == 0:
        raise Wrong(f"{said} Is the mask applied, and is its result returned?", "never_drops")
    if _is_near(share, 1 - P):
        raise Wrong(
            f"{said} p is the chance of being dropped, not kept.", "keeps_with_probability_p"
        )
    _check_not_shared(y)
    if any(_is_near(share, chance) for chance in (0.579, 0.421, 0.788, 0.212)):
        raise Wrong(
            f"{said} That is what comparing p with normal noise gives; it takes uniform noise.",
            "normal_noise",
        )
    raise Wrong(f"{said} It should be about {P:.0%}.", "wrong_drop_rate")


@rule("dropout")
def scaling(answer: Subject) -> None:
    """Scales the survivors by 1 / (1 - p)"""
    (y,) = _outputs(answer, "train")
    factors = (y / X)[y != 0]
    if torch.allclose(factors, torch.tensor(1 / (1 - P)), rtol=2e-5):
        return
    if not torch.allclose(factors, factors[0], rtol=1e-3):
        raise Wrong("Your survivors are not all the same multiple of their input.", "uneven_scale")
    factor = factors[0].item()
    said = f"With p={P} your survivors are multiplied by {factor:.5g}, not by {1 / (1 - P):g}."
    causes = {
        1.0: ("no_rescaling", "Without the scaling, the mean is lower in training than in eval."),
        1 / P: ("scaled_by_one_over_p", "You divide by the chance of being dropped, not kept."),
        1 - P: ("multiplied_by_keep", "You multiply by the chance of being kept; divide by it."),
        1 / (1 - P) ** 2: ("scaled_twice", "The scaling is applied twice."),
        1 / (1 - _dropped(y)): (
            "scaled_by_observed_share",
            "Scale by p, not by this draw's share.",
        ),
    }
    for value, (mistake, why) in causes.items():
        if math.isclose(factor, value, rel_tol=1e-4):
            raise Wrong(f"{said} {why}", mistake)
    raise Wrong(f"{said} The mean has to stay what it was.", "wrong_scale")


def _check_not_shared(y: Tensor) -> None:
    kept = y != 0
    for axis in range(y.dim()):
        if 0 < _dropped(y) < 1 and (kept == kept.narrow(axis, 0, 1)).all():
            raise Wrong(
                f"Your pattern of zeros repeats along axis {axis} of a {tuple(y.shape)} input. "
                "Every element needs a draw of its own.",
                "shared_mask",
            )


@rule("dropout")
def independence(answer: Subject) -> None:
    """Draws afresh for every element and every call, from torch's generator"""
    first, second, seeded, reseeded = _outputs(answer, "train", "again", "reseed", "reseed")
    _check_not_shared(first)
    if not _dropped(first):
        raise Wrong("Nothing is dropped in training, so there is no draw to look at.")
    if torch.equal(first, second):
        raise Wrong(
            "Two calls drop the same elements, so those units would never train. Draw a new mask "
            "in every forward, and do not set a seed there.",
            "same_mask_every_call",
        )
    if not torch.equal(seeded, reseeded):
        raise Wrong(
            "torch.manual_seed does not reproduce your draw: it comes from another generator, "
            "such as NumPy's or Python's.",
            "other_generator",
        )
    if len({_dropped(y) for y in _outputs(answer, *["train"] * 30, x=X[0, :5])}) == 1:
        raise Wrong(
            "You drop the same number of elements every time, so they are not independent.",
            "fixed_count",
        )


@rule("dropout")
def switching(answer: Subject) -> None:
    """Follows train() and eval(), and nothing else"""
    fresh, _, again, quiet = _outputs(answer, "again", "eval", "train", "no_grad")
    if not (_dropped(fresh) and _dropped(again)):
        raise Wrong(
            "Your module should drop when it is new, and again after .eval() and .train(). "
            "nn.Module keeps self.training up to date; only read it.",
            "mode_is_stuck",
        )
    if not _dropped(quiet):
        raise Wrong(
            "Your module stops dropping under torch.no_grad(). Only .eval() switches it off.",
            "follows_grad_mode",
        )


@rule("dropout")
def extremes(answer: Subject) -> None:
    """Keeps everything at p=0, and gives zeros at p=1"""
    x = X[0, 0, :3]
    if not torch.equal(_outputs(answer, "train", p=0.0, x=x)[0], x):
        raise Wrong("With p=0 your module changes its input.", "p_zero")
    try:
        training, evaluating = _outputs(answer, "train", "eval", p=1.0, x=x)
    except Wrong as wrong:
        is_division = "ZeroDivisionError" in str(wrong)
        raise Wrong(
            f"With p=1: {wrong}", "p_one_divides_by_zero" if is_division else wrong.mistake
        ) from None
    if not training.isfinite().all():
        raise Wrong(
            "With p=1 you return NaN, because the scaling divides by zero. Nothing survives, so "
            "the result should be zeros.",
            "p_one_divides_by_zero",
        )
    if training.any():
        raise Wrong("With p=1 the result in training should be all zeros.", "p_one")
    if not torch.equal(evaluating, x):
        raise Wrong(
            "With p=1 your module gives zeros in eval mode too. Look at the mode first.",
            "p_one_ignores_eval",
        )


@rule("dropout")
def gradients(answer: Subject) -> None:
    """Keeps the dtype, and passes gradients through the survivors only"""
    for x in (X[0], X[0].double()):
        y, slope = output_of(answer, script(scripts.with_slope, p=P, x=x), like=(x, x))
        if not slope.any():
            raise Wrong("No gradient reaches x. Look for detach or no_grad.", "missing_gradient")
        if not torch.allclose(slope, y / x, rtol=1e-4):
            raise Wrong(
                "The gradient should be 0 where an element was dropped and 1 / (1 - p) elsewhere.",
                "wrong_gradient",
            )
