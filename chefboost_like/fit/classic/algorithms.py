"""Each algorithm as a goal for the textbook grower."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.classic import criteria
from chefboost_like.fit.classic.criteria import Criterion, entropy, gini
from chefboost_like.fit.classic.goals import Amounts, Classes, Goal
from chefboost_like.table.dataset import Dataset


class Algorithm(NamedTuple):
    title: str
    spread: Callable[[Floats], Floats]
    spread_name: str
    criterion: Criterion
    criterion_name: str
    cut_criterion: Criterion | None = None

    def goal(self, data: Dataset, weight: Floats, *, keeps_shares: bool) -> Goal:
        if not (classes := len(data.schema.labels)):
            grain = 8 * float(np.spacing(np.abs(data.target).max()))
            return Amounts(data.target * weight, weight, weight, grain)
        rules = self.spread, self.criterion, self.cut_criterion or self.criterion
        return Classes(data.target.astype(np.intp), classes, weight, *rules, keeps_shares)


ALGORITHMS = {
    "id3": Algorithm("ID3", entropy, "entropy", criteria.information_gain, "gain"),
    # By gain ratio, the best threshold would often peel off a single row.
    "c4.5": Algorithm(
        "C4.5", entropy, "entropy", criteria.gain_ratio, "gain ratio", criteria.information_gain
    ),
    "cart": Algorithm("CART", gini, "Gini", criteria.gini_reduction, "reduction"),
    "chaid": Algorithm("CHAID", gini, "Gini", criteria.chi_square, "chi-square"),
    "regression": Algorithm(
        "regression", criteria.deviation, "deviation", criteria.deviation_reduction, "reduction"
    ),
}


def title(method: str, algorithm: str) -> str:
    forms = {"tree": "one {} tree", "forest": "a forest of {} trees"}
    return forms.get(method, "AdaBoost on {} trees").format(ALGORITHMS[algorithm].title)
