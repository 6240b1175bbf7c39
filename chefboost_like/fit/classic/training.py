"""A whole run: measure on held-out rows, grow the trees, and pass each through its rule file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.fit.classic.flat import witnesses
from chefboost_like.fit.classic.members import Member, members
from chefboost_like.fit.classic.recipe import Recipe
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import Tree
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import Dataset
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.driver import Publisher
from chefboost_like.training.folds import VALIDATION, choose_folds, describe, fold_tables

_WITNESSES = 100  # rows checked in each file, beyond one for each leaf


class MemberWatcher(Callback):
    def joined(self, member: Member) -> None:
        """A tree joins the final model."""


class _Poll:
    """The error on some rows after each tree."""

    def __init__(self, data: Dataset, recipe: Recipe) -> None:
        self._data, self._loss = data, recipe.loss
        self._scores, self._say = np.zeros((len(data), recipe.loss.outputs)), 0.0
        self.errors: list[float] = []

    def add(self, member: Member, leaves: Ints) -> None:
        data = self._data
        self._scores += member.say * member.tree.votes(len(data.schema.labels))[leaves]
        self._say += member.say
        errors = self._loss.errors(data.target, self._scores.T / self._say)
        self.errors.append(float(np.average(errors, weights=data.weight)))


def fit_classic(
    data: Dataset,
    validation: Dataset | None,
    cv: int | None,
    recipe: Recipe,
    callback: Callback,
    publisher: Publisher | None,
) -> Ensemble:
    held_out = _cross_validated(data, cv, recipe, callback) if cv else []
    training, checking = _Poll(data, recipe), validation and _Poll(validation, recipe)
    trees, says, checks = list[Tree](), list[float](), list[tuple[Ints, Ints]]()
    for member in _watched(data, recipe, callback, "Training"):
        trees.append(member.tree)
        says.append(member.say)
        checks.append(witnesses(member.leaf_of, _WITNESSES))
        training.add(member, member.leaf_of)
        if validation and checking:
            checking.add(member, _leaves(member.tree, validation))
        if isinstance(callback, MemberWatcher):
            callback.joined(member)
    history = History(
        recipe.method,
        recipe.loss.name,
        1.0,
        recipe.loss.measure,
        recipe.loss.reported(training.errors),
        recipe.loss.reported(checking.errors if checking else held_out[: len(trees)]),
        describe([VALIDATION] if checking else choose_folds(len(data), cv), recipe.together)
        if checking or cv
        else "",
        algorithm=recipe.algorithm,
    )
    weights = says if data.schema.labels else [1 / len(trees)] * len(trees)
    model = Ensemble(data.schema, recipe.loss.link, (), history, tuple(weights))
    if publisher:
        import_back = publisher(model, len(trees))
        trees = [import_back(tree, *check) for tree, check in zip(trees, checks, strict=True)]
    return replace(model, trees=tuple(trees))


def _watched(data: Dataset, recipe: Recipe, callback: Callback, stage: str) -> Iterator[Member]:
    callback.stage(stage, recipe.epochs or 1)
    for member in members(data, recipe):
        yield member
        callback.tick()


def _cross_validated(data: Dataset, count: int, recipe: Recipe, callback: Callback) -> list[float]:
    total = np.zeros(recipe.epochs or 1)
    for name, learnt, held in fold_tables(data, count, recipe.seed):
        poll = _Poll(held, recipe)
        for member in _watched(learnt, recipe, callback, name):
            poll.add(member, _leaves(member.tree, held))
        # AdaBoost may have ended early.
        total += np.pad(poll.errors, (0, len(total) - len(poll.errors)), "edge") * _mass(held)
    return (total / _mass(data)).tolist()


def _mass(data: Dataset) -> float:
    return len(data) if data.weight is None else float(data.weight.sum())


def _leaves(tree: Tree, data: Dataset) -> Ints:
    return Walker([tree]).leaves(data.features, np.arange(len(data)))[0]
