"""The scikit-learn estimators."""

import os
from dataclasses import dataclass
from itertools import compress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from chefboost_like.api import train
from chefboost_like.arrays import Array, Floats
from chefboost_like.model.links import choose
from chefboost_like.options import ClassTuning, RegressionTuning, Tuning
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.read.source import as_table, by_partition, is_dask, no_rows, with_columns
from chefboost_like.table.table import Table
from chefboost_like.threads import usable_threads
from chefboost_like.trained import Model


@dataclass(kw_only=True, repr=False, eq=False)
class _Booster(BaseEstimator, Tuning):  # type: ignore[misc]
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        validation: tuple[Any, Any] | None = None,
        init: Model | str | os.PathLike[str] | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train. `init` and `out` are as for `train`.

        `X_val` and `y_val` are the held-out rows. `validation` gives the two as a pair.
        """
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        table = as_table(self._checked(no_rows(X) if is_dask(X) else X, fitting=True))
        target = _free_name(getattr(y, "name", None) or "y", table)
        settings = self._settings(table)
        weight = _free_name("sample_weight", table)
        if sample_weight is not None:
            settings["weight"] = weight
        if is_dask(X):
            data = with_columns(X, table.names, {target: y, weight: sample_weight})
            y = np.empty(0)
        else:
            y = self._target(y)
            data = table.with_column(target, y)
            if sample_weight is not None:
                data = data.with_column(weight, _weights(sample_weight, len(y)))
        if validation is not None:
            if X_val is not None or y_val is not None:
                raise ValueError("Give either validation, or X_val and y_val.")
            X_val, y_val = validation
        if X_val is not None and y_val is not None:
            rows = as_table(self._checked(X_val, fitting=False))
            rows = rows.with_column(target, self._target(y_val))
            if sample_weight_val is not None:
                rows = rows.with_column(weight, _weights(sample_weight_val, len(rows)))
                settings["validation_weight"] = weight
            settings["validation"] = rows
        elif any(part is not None for part in (X_val, y_val, sample_weight_val)):
            raise ValueError("Validation rows need both X_val and y_val.")
        self.model_ = train(data, target, init=init, out=out, **settings)
        self.epochs_ = self.model_.epochs
        self._set_classes(y)
        return self

    @property
    def n_rules_(self) -> int:
        """The count of leaves in all trees."""
        check_is_fitted(self)
        return self.model_.n_rules

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits, in the order of X's columns."""
        check_is_fitted(self)
        shares = self.model_.feature_importances_
        names = self._names()
        found = match_names(names, list(shares.index))
        return np.array([shares[found[name]] if name in found else 0.0 for name in names])

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each column's exact SHAP contribution, then "(base)". A row of them sums to the score.

        For two classes the score is the log-odds of `classes_[1]`. For more,
        `contributions(X)[label]` is the frame for one class.
        """
        table = self._table(X)
        frame = self._in_class_order(self.model_.contributions(table))
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the rule folder."""
        check_is_fitted(self)
        self.model_.save(folder, force=force)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _target(self, y: Any) -> Array:
        return column_or_1d(y, warn=True)

    def _set_classes(self, y: Array) -> None:
        """Only a classifier has any."""

    def _in_class_order(self, contributions: pd.DataFrame) -> pd.DataFrame:
        return contributions

    def _checked(self, X: Any, *, fitting: bool) -> Any:
        """A frame is matched by name, so its columns' order and any extra ones do not matter."""
        if issparse(X):
            X = X.toarray()  # as in scikit-learn, a cell that is not stored is 0
        if not isinstance(X, pd.DataFrame) and hasattr(X, "__arrow_c_stream__"):
            validate_data(self, X, skip_check_array=True, reset=fitting)
        elif not isinstance(X, pd.DataFrame):
            if isinstance(X, list | tuple):
                X = np.array(X, object)  # or NumPy would turn a mixed row's numbers into text
            X = validate_data(self, X, dtype=None, ensure_all_finite=False, reset=fitting)
        elif fitting or not (hasattr(self, "feature_names_in_") and _is_named(X)):
            X = X if _is_named(X) else X.set_axis(range(X.shape[1]), axis=1)
            validate_data(self, X, skip_check_array=True, reset=fitting)
            if not (hasattr(self, "feature_names_in_") and _is_named(X)):
                X = X.set_axis(self._names(), axis=1)
        return X

    def _names(self) -> list[str]:
        numbered = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _table(self, X: Any) -> Table:
        check_is_fitted(self)
        self.model_.threads = self._threads()
        return self.model_.read(self._checked(X, fitting=False))

    def _threads(self) -> int | None:
        if self.n_jobs is not None and self.n_jobs < 0:  # -1 is all cores, -2 all but one
            return max(1, usable_threads(None) + 1 + self.n_jobs)
        return self.n_jobs

    def _settings(self, table: Table) -> dict[str, Any]:
        """The parameters under `train`'s names. Columns may be given by position or by a mask."""

        def name(column: Any) -> Any:
            by_position = isinstance(column, Integral) and 0 <= int(column) < len(table.names)
            return table.names[column] if by_position else column

        def names(columns: Any, key: str) -> list[Any]:
            if not all(isinstance(flag, bool | np.bool_) for flag in columns) or not len(columns):
                return [name(column) for column in columns]
            if len(columns) != len(table.names):
                raise ValueError(
                    f"The mask {key} needs {len(table.names)} values, not {len(columns)}."
                )
            return list(compress(table.names, columns))

        settings = self.get_params()
        settings["group"] = name(self.group)
        settings["time"] = name(self.time)
        for key in ("categorical", "numeric", "ignore"):
            if isinstance(settings[key], Integral):
                settings[key] = name(settings[key])
            elif settings[key] is not None and np.ndim(settings[key]):
                settings[key] = names(settings[key], key)
        if isinstance(self.monotone, dict):
            settings["monotone"] = {name(column): way for column, way in self.monotone.items()}
        seed = settings.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        del settings["n_jobs"]
        task = "classification" if isinstance(self, ClassifierMixin) else "regression"
        return {**settings, "seed": seed, "threads": self._threads(), "task": task}


@dataclass(kw_only=True, repr=False, eq=False)
class BoostRegressor(RegressorMixin, RegressionTuning, _Booster):  # type: ignore[misc]
    """Gradient boosting for amounts. The parameters are the `boost` command's options."""

    def predict(self, X: Any) -> Floats:
        if is_dask(X):
            return by_partition(self.predict, X)
        table = self._table(X)
        return self.model_.predict(table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class BoostClassifier(ClassifierMixin, ClassTuning, _Booster):  # type: ignore[misc]
    """Gradient boosting for classes. The parameters are the `boost` command's options."""

    def predict(self, X: Any) -> Array:
        if is_dask(X):
            return by_partition(self.predict, X)
        table = self._table(X)
        chosen = choose(self.model_.ensemble.link, self.model_.scores(table).T)
        return self.classes_[self._places][chosen]

    def predict_proba(self, X: Any) -> Floats:
        if is_dask(X):
            return by_partition(self.predict_proba, X, self.classes_.tolist())
        table = self._table(X)
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[:, self._places] = self.model_.predict_proba(table)
        return probabilities

    def _target(self, y: Any) -> Array:
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f":
            check_classification_targets(y)
        return y

    def _in_class_order(self, contributions: pd.DataFrame) -> pd.DataFrame:
        """From the model's order of the classes to that of `classes_`."""
        if len(self._places) == 2:
            return contributions if self._places[0] < self._places[1] else -contributions
        labels = [self.model_.labels[index] for index in np.argsort(self._places)]
        parts = [contributions[label] for label in labels]
        return pd.concat(parts, axis=1, keys=self.classes_[sorted(self._places)])

    def _set_classes(self, y: Array) -> None:
        """Scorers expect the classes as NumPy sorts them, which the model may not."""
        labels = self.model_.labels
        code_of = self.model_.schema.target.code_of
        written = pd.unique(y)
        written = written[~pd.isna(written)]
        codes = set(map(code_of, written))
        # A continued model can know classes that these rows lack, and a cluster's rows are away.
        absent = [label for code, label in enumerate(labels, 1) if code not in codes]
        if absent:
            written = np.append(written, absent) if len(written) else np.array(absent)
        self.classes_ = np.sort(written)
        places = {code_of(label): place for place, label in enumerate(self.classes_)}
        places |= {code_of(x): place for place, x in enumerate(self.classes_) if x in labels}
        self._places = [places[code] for code in range(1, len(labels) + 1)]


def _is_named(frame: pd.DataFrame) -> bool:
    return any(isinstance(name, str) for name in frame.columns.tolist())


def _free_name(wanted: Any, table: Table) -> str:
    name = str(wanted)
    while name in table.names:
        name += "_"
    return name


def _weights(sample_weight: Any, rows: int) -> Floats:
    weights = np.full(rows, sample_weight) if isinstance(sample_weight, Real) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; a non-zero weight is needed.")
    return weights
