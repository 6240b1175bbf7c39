"""Carries a trained tree's row counts and gains over to its edited form."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, as_trained, paths
from chefboost_like.rules.edits.graph import Answer, Unfolded
from chefboost_like.table.schema import Column


def questions(tree: Tree) -> list[Hashable]:
    """What each node tests or returns, in reading order."""
    parts = tree.nodes[["test", "column", "threshold", "value"]].tolist()
    return [
        (test, column, threshold, tuple(tree.members_of(at).tolist())) if test != LEAF else value
        for at, _ in tree.walk()
        for test, column, threshold, value in [parts[at]]
    ]


def with_counts(
    edited: Unfolded, written: Sequence[Answer], trained: Tree, model: Ensemble
) -> Tree:
    """A test that survives keeps its gain, and a `return` its rows and shares.

    `written` has the answer of each trained leaf, in reading order.
    """
    nodes, old = edited.tree.nodes.copy(), trained.nodes
    leaves = [at for at, _ in trained.walk() if old["test"][at] == LEAF]
    heirs = dict(zip(leaves, _heirs(edited, written, bool(model.leaf_labels)), strict=True))
    nodes["gain"] = _gains(edited.tree, trained)
    nodes["rows"] = _leaf_rows(edited.tree, trained, heirs, model.schema.columns)
    for at in np.flatnonzero(nodes["test"] != LEAF)[::-1].tolist():
        nodes["rows"][at] = nodes["rows"][nodes["yes"][at]] + nodes["rows"][nodes["no"][at]]
    tree = replace(edited.tree, nodes=nodes)
    if trained.shares is None:
        return tree
    # A leaf that is new, or has a new label, gives that label its whole vote.
    shares = tree.votes(trained.shares.shape[1])
    for at, copies in heirs.items():
        if copies and nodes["value"][copies[0]] == old["value"][at]:
            shares[copies] = trained.shares[at]
    return replace(tree, shares=shares)


def _heirs(edited: Unfolded, written: Sequence[Answer], labelled: bool) -> list[list[int]]:
    """The edited leaves that each written answer became. `and` and `or` can make several."""
    answers, leaves = list(edited.leaves), list(edited.leaves.values())
    if [each.within for each in answers] == [each.within for each in written]:
        return leaves  # an answer stays itself even if it takes another's value
    # Many leaves return one label, so such a leaf is known by the tests around it as well.
    old, new = ([(labelled and a.within, a.value) for a in each] for each in (written, answers))
    return [[] if to is None else leaves[to] for to in _align(old, new)]


def _gains(edited: Tree, trained: Tree) -> Floats:
    old, new = (
        [
            (at, asked)
            for (at, _), asked in zip(tree.walk(), questions(tree), strict=True)
            if isinstance(asked, tuple)
        ]
        for tree in (trained, edited)
    )
    found = _align([asked for _, asked in old], [asked for _, asked in new])
    gains = np.zeros(len(edited.nodes))
    for (at, _), to in zip(old, found, strict=True):
        if to is not None and edited.nodes["column"][new[to][0]] == trained.nodes["column"][at]:
            gains[new[to][0]] = trained.nodes["gain"][at]
    return gains


def _leaf_rows(
    edited: Tree, trained: Tree, heirs: Mapping[int, list[int]], columns: Sequence[Column]
) -> Ints:
    """Rows stay with their leaf if they can still reach it, in equal parts if it was copied.

    Others go where they now can. If that is several leaves, they divide as those that stayed do.
    """
    old, new, leaves = paths(trained), paths(edited), edited.leaves.tolist()
    held = {index: as_trained(columns[index]) for index in {*trained.columns, *edited.columns}}
    stayed, moving = np.zeros(len(edited.nodes), np.int64), []
    for at in trained.leaves[trained.nodes["rows"][trained.leaves] > 0].tolist():
        count = trained.nodes["rows"][at]
        cells = held | {index: held[index] & asked for index, asked in old[at].items()}
        if copies := [leaf for leaf in heirs[at] if _can_pass(cells, new[leaf])]:
            stayed[copies] += _divided(count, np.ones(len(copies), np.int64))
        else:
            within = [leaf for leaf in leaves if _can_pass(cells, new[leaf])]
            moving.append((count, within or heirs[at] or leaves[-1:]))
    rows = stayed.copy()
    for count, within in moving:
        rows[within] += _divided(count, stayed[within])
    return rows


def _divided(count: int, weights: Ints) -> Ints:
    """Whole parts in proportion to the weights. If none has any, the last takes all."""
    sums = weights.cumsum()
    sums[-1] = max(sums[-1], 1)
    return np.diff((count * (sums / sums[-1])).round(), prepend=0).astype(np.int64)


def _can_pass(cells: Mapping[int, Condition], path: Mapping[int, Condition]) -> bool:
    return all((cells[index] & asked).possible for index, asked in path.items())


def _align(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[int | None]:
    """Where each old item went: to its equal, even if moved, or else to what took its place."""
    found: list[int | None] = [None] * len(old)
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    spare = {new[to]: to for tag, _, _, *span in blocks if tag != "equal" for to in range(*span)}
    for tag, start, stop, to, _ in blocks:
        for at in range(start, stop):
            found[at] = to + at - start if tag == "equal" else spare.pop(old[at], None)
    taken = set(found)
    for _, start, stop, *span in blocks:
        lost = [at for at in range(start, stop) if found[at] is None]
        free = [to for to in range(*span) if to not in taken]
        for at, to in zip(reversed(lost), reversed(free), strict=False):
            found[at] = to
    return found
