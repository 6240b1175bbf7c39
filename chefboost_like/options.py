"""The training options, defined once for the command line, `train` and the estimators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from chefboost_like.errors import OptionError
from chefboost_like.runtime.cells import match_names

TEXTBOOK_BELOW = 30  # rows; fewer leave too few to hold out
MAX_DEPTH = 64  # CPython compiles 98 nested blocks
CLASSIC_TREES = 50  # of --ensemble; more gain little, and each is a file
CLASSIC_LEAVES = 2000  # of a tree of --algorithm or --ensemble, so that its file stays readable
REGRESSION_LOSSES = ("squared", "absolute", "huber", "quantile", "poisson")
_FOR_TREES = ("epochs", "learning_rate", "max_depth", "max_leaves", "min_rows", "feature_fraction")


def _option(default: Any, kind: type, text: str, **more: Any) -> Any:
    """`more` may give `choices`, a `metavar`, and the bounds `least`, `above`, `most`, `below`."""
    return field(default=default, metadata={"type": kind, "help": text, **more})


def _columns(text: str) -> Any:
    return _option((), tuple, text, metavar="COL")


@dataclass(kw_only=True, repr=False, eq=False)
class Tuning:
    """The options that have the same name everywhere. None leaves the choice to the method."""

    method: str = _option(
        "auto",
        str,
        "auto fits lookup tables, and then trees while they pay. It takes textbook under "
        f"{TEXTBOOK_BELOW} rows, and else tuned if --epochs is given. tables fits no trees.",
        choices=("auto", "tables", "textbook", "tuned"),
    )
    epochs: int | None = _option(
        None, int, "Rounds of boosting. Default: 5 (textbook), or found on held-out rows.", least=1
    )
    learning_rate: float | None = _option(
        None,
        float,
        "The share of each tree that is kept. Default: 1 (textbook), or one that suits the table.",
        above=0,
        most=1,
    )
    max_depth: int | None = _option(
        None, int, "Most splits on the way to a leaf.", least=1, most=MAX_DEPTH
    )
    max_leaves: int | None = _option(None, int, "Most leaves in a tree.", least=2)
    min_rows: int | None = _option(
        None,
        int,
        "textbook: a branch with fewer rows is a leaf (5). tuned: about the fewest in a leaf.",
        least=1,
    )
    feature_fraction: float | None = _option(
        None,
        float,
        "The share of the columns that each tree (in a forest, each split) may use.",
        above=0,
        most=1,
    )
    max_rules: int | None = _option(
        None, int, "Find the best model with at most so many rules (leaves and lines).", least=1
    )
    categorical: Sequence[str] | str = _columns("Read a column as categories. Repeatable.")
    numeric: Sequence[str] | str = _columns("Read a column as numbers; other text is a gap.")
    ignore: Sequence[str] | str = _columns("Leave a column out. Repeatable.")
    group: str | None = _option(
        None,
        str,
        "A column, such as a customer, whose rows are held out together. It is no predictor.",
        metavar="COL",
    )
    time: str | None = _option(
        None,
        str,
        "A column of dates or numbers. The latest rows by it are held out, as for a forecast.",
        metavar="COL",
    )
    hold_out: str = _option(
        "auto",
        str,
        "auto holds out copies, and the rows of one entity, together. rows takes each alone.",
        choices=("auto", "rows"),
    )
    monotone: Mapping[str, str] | None = _option(
        None, dict, "Make predictions only rise or only fall with a column.", metavar="COL:up|down"
    )


@dataclass(kw_only=True, repr=False, eq=False)
class RegressionTuning:
    loss: str = _option("squared", str, "What regression minimises.", choices=REGRESSION_LOSSES)
    quantile: float = _option(0.5, float, "The quantile for --loss quantile.", above=0, below=1)
    outliers: str = _option(
        "cap",
        str,
        "What tables and tuned trees do with a few targets that are far from all others.",
        choices=("cap", "keep"),
    )


@dataclass(kw_only=True, repr=False, eq=False)
class ClassTuning:
    class_weight: str | Mapping[Any, float] | None = _option(
        None, str, "balanced gives every class the same total weight.", choices=("balanced",)
    )


@dataclass(kw_only=True, repr=False, eq=False)
class _Roles:
    target: str | None = _option(
        None, str, "The column to predict. Default: the last.", metavar="COL"
    )
    task: str = _option(
        "auto",
        str,
        "auto takes classification for a target of text, booleans or only 0 and 1.",
        choices=("auto", "regression", "classification"),
    )
    weight: str | None = _option(None, str, "A column of row weights.", metavar="COL")


@dataclass(kw_only=True, repr=False, eq=False)
class Options(ClassTuning, RegressionTuning, Tuning, _Roles):
    """Everything that steers one training run."""

    algorithm: str | None = _option(
        None,
        str,
        "Grow one textbook tree as rules.py, or the trees of --ensemble, in place of boosting.",
        choices=("id3", "c4.5", "cart", "chaid", "regression"),
    )
    ensemble: str | None = _option(
        None, str, "Grow a random forest, or AdaBoost's trees.", choices=("forest", "adaboost")
    )
    trees: int | None = _option(
        None, int, f"How many trees --ensemble grows. Default: {CLASSIC_TREES}.", least=1
    )
    cv: int | None = _option(
        None, int, "Measure the held-out error by K-fold cross-validation.", least=2, metavar="K"
    )
    seed: int = _option(0, int, "Seeds every random choice.", least=0)
    threads: int | None = _option(
        None, int, "Default: one per core. The rules do not depend on it.", least=1
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            setattr(self, option.name, _checked(option, getattr(self, option.name)))
        if self.trees and not self.ensemble:
            raise OptionError("--trees goes with --ensemble. For boosting, give --epochs.")
        if self.group and self.hold_out == "rows":
            raise OptionError("--group and --hold-out rows contradict each other. Give one.")
        if self.group and self.time:
            raise OptionError("--group and --time both choose the held-out rows. Give one of them.")
        if self.classic:
            self._check_classic()
        if self.quantile != 0.5 and self.loss != "quantile":
            raise OptionError("--quantile has an effect only with --loss quantile.")
        for name in ("epochs", "learning_rate", "feature_fraction") if self.max_rules else ():
            if getattr(self, name):
                raise OptionError(
                    f"--max-rules fits all its rules together: leave out {flag(name)}."
                )
        for name in _FOR_TREES if self.method == "tables" else ():
            if getattr(self, name):
                raise OptionError(f"--method tables grows no trees: leave out {flag(name)}.")
        if self.max_rules and self.method == "textbook":
            raise OptionError("--max-rules has its own way of growing trees: leave out --method.")

    @property
    def classic(self) -> str:
        """The option that asks for a tree, a forest or AdaBoost. Empty for gradient boosting."""
        if self.ensemble:
            return f"--ensemble {self.ensemble}"
        return f"--algorithm {self.algorithm}" if self.algorithm else ""

    def refuse_in_classic(self, **given: object) -> None:
        for name in filter(given.get, given):
            hint = " --trees sets the size of an ensemble." if name == "epochs" else ""
            raise OptionError(
                f"{flag(name)} is for gradient boosting, so it cannot go with {self.classic}.{hint}"
            )

    def _check_classic(self) -> None:
        self.refuse_in_classic(
            method=self.method in ("tables", "tuned"),
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            max_rules=self.max_rules,
            monotone=self.monotone,
            loss=self.loss != "squared",
        )
        if self.feature_fraction and self.ensemble != "forest":
            raise OptionError(f"{self.classic} tries every column: leave out --feature-fraction.")
        if self.algorithm == "regression":
            if self.ensemble == "adaboost" or self.task == "classification":
                raise OptionError(
                    "--algorithm regression predicts numbers, so it cannot go with "
                    "--ensemble adaboost or --task classification."
                )
            self.task = "regression"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked(option: Field[Any], value: Any) -> Any:
    """The value as a plain Python object, or an error that says what is allowed."""
    rule = option.metadata
    kind = rule["type"]
    if value is None:
        return option.default
    if kind is tuple:
        return (str(value),) if isinstance(value, str | Integral) else tuple(map(str, value))
    if kind is dict:
        if not isinstance(value, Mapping) or any(w not in ("up", "down") for w in value.values()):
            raise _refusal(option, value, "a column with 'up' or 'down'")
        return {str(name): way for name, way in value.items()}
    if option.name == "class_weight" and isinstance(value, Mapping):
        if not all(isinstance(w, Real) and 0 < float(w) < math.inf for w in value.values()):
            raise _refusal(option, value, "'balanced', or a weight above 0 for each class")
        return dict(value)
    if kind is str:
        if "choices" in rule and value not in rule["choices"]:
            raise _refusal(option, value, "one of " + ", ".join(rule["choices"]))
        return str(value)
    is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if not is_number or not _within(kind(value), rule):
        words = {"least": "at least", "above": "above", "most": "at most", "below": "below"}
        bounds = " and ".join(f"{words[key]} {rule[key]}" for key in words if key in rule)
        raise _refusal(option, value, f"a {'whole ' if kind is int else ''}number, {bounds}")
    return kind(value)


def _within(value: float, rule: Mapping[str, Any]) -> bool:
    closed = rule.get("least", -math.inf) <= value <= rule.get("most", math.inf)
    return closed and rule.get("above", -math.inf) < value < rule.get("below", math.inf)


def _refusal(option: Field[Any], value: Any, allowed: str) -> OptionError:
    return OptionError(f"{flag(option.name)} must be {allowed}, not {value!r}.")


def column_names(given: Sequence[str], present: Sequence[str]) -> list[str]:
    """Names as given, with "a,b" read as two unless a column is called that."""
    whole = match_names(given, present)
    return [part for name in given for part in ([name] if name in whole else name.split(","))]
