"""FIGS's side of budget.py. It runs under the interpreter that `--figs` names.

imodels cannot be imported beside scikit-learn 1.10, which this package needs.
"""

import imodels
import numpy as np


class Figs:
    """Holds the model that was fitted last."""

    def fit(self, x: np.ndarray, y: np.ndarray, classes: int, splits: int) -> None:
        kind = imodels.FIGSClassifier if classes else imodels.FIGSRegressor
        model = kind(max_rules=splits, random_state=0).fit(x, y)
        self.predict = model.predict_proba if classes else model.predict
