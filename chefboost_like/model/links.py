"""How summed scores become predictions."""

from typing import Literal

import numpy as np

from chefboost_like.arrays import Floats, Ints

type Link = Literal["identity", "exp", "logistic", "softmax", "shares"]

LARGEST_EXPONENT = 700.0  # exp overflows just past 709


def exponential(scores: Floats) -> Floats:
    return np.exp(np.minimum(scores, LARGEST_EXPONENT))


def logistic(scores: Floats, out: Floats | None = None) -> Floats:
    out = np.negative(scores, out=out)
    np.minimum(out, LARGEST_EXPONENT, out=out)
    np.exp(out, out=out)
    out += 1.0
    return np.reciprocal(out, out=out)


def softmax(scores: Floats, out: Floats | None = None) -> Floats:
    out = np.subtract(scores, scores.max(axis=0), out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=0)
    return out


def respond(link: Link, scores: Floats) -> Floats:
    """From scores (outputs, rows): one row of amounts, or one row of probabilities per class."""
    if link == "logistic":
        return logistic(np.concatenate([-scores, scores]))
    if link == "softmax":
        return softmax(scores)
    if link == "shares":
        return scores / scores.sum(axis=0)
    return exponential(scores) if link == "exp" else scores


def choose(link: Link, scores: Floats) -> Ints:
    """The index of each row's likeliest class. A tie goes to the earlier class."""
    return (scores[0] > 0).astype(np.intp) if link == "logistic" else scores.argmax(axis=0)
