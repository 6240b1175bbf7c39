"""CatBoost's side of the benchmarks. It runs under the interpreter that `--catboost` names."""

import catboost
import numpy as np
import pandas as pd


def without_missing_levels(x: pd.DataFrame) -> pd.DataFrame:
    """CatBoost refuses a missing value in a category, so that becomes a level."""
    names = [name for name in x.select_dtypes("category") if x[name].hasnans]
    return x.assign(**{n: x[n].cat.add_categories("(gap)").fillna("(gap)") for n in names})


class CatBoost:
    """Holds the model that was fitted last."""

    def __init__(self, threads: int) -> None:
        self.settings = {"thread_count": threads, "verbose": False, "allow_writing_files": False}

    def fit(self, x: pd.DataFrame, y: np.ndarray, classes: int, **options) -> None:
        kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
        self.model = kind(**self.settings, **options)
        self.model.fit(without_missing_levels(x), y, cat_features=list(x.select_dtypes("category")))
        self.score = self.model.predict_proba if classes else self.model.predict

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return self.score(without_missing_levels(x))

    def predict_complete(self, x: pd.DataFrame) -> np.ndarray:
        """For timing, on a table with no missing level to look for."""
        return self.score(x)

    def predict_each(self, rows: list[list]) -> list:
        return list(map(self.score, rows))
