"""Carries a trained tree's row counts and gains over to its edited form.

Both trees come from a `TreeBuilder`, so their nodes are in reading order.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, as_trained, paths
from chefboost_like.rules.edits.graph import Return, Unfolded
from chefboost_like.table.schema import Column


def node_keys(tree: Tree) -> list[Hashable]:
    """What each node tests or returns."""
    nodes = tree.nodes[["test", "column", "threshold", "value"]].tolist()
    return [(*node, *tree.members_of(index).tolist()) for index, node in enumerate(nodes)]


def with_counts(
    edited: Unfolded, written: Sequence[Return], trained: Tree, model: Ensemble
) -> Tree:
    """A test that survives keeps its gain, and a `return` its rows and shares.

    `written` has the return of each trained leaf.
    """
    found = _copies(edited, written, bool(model.leaf_labels))
    copies = dict(zip(trained.leaves.tolist(), found, strict=True))
    nodes = edited.tree.nodes.copy()
    nodes["gain"] = _gains(edited.tree, trained)
    nodes["rows"] = _leaf_rows(edited.tree, trained, copies, model.schema.columns)
    for node in nodes[::-1]:
        if node["test"] != LEAF:
            node["rows"] = nodes["rows"][node["yes"]] + nodes["rows"][node["no"]]
    tree = replace(edited.tree, nodes=nodes)
    if trained.shares is None:
        return tree
    # A leaf that is new, or has a new label, gives that label its whole vote.
    shares = tree.votes(trained.shares.shape[1])
    for leaf, became in copies.items():
        if became and nodes["value"][became[0]] == trained.nodes["value"][leaf]:
            shares[became] = trained.shares[leaf]
    return replace(tree, shares=shares)


def _copies(edited: Unfolded, written: Sequence[Return], labelled: bool) -> list[list[int]]:
    """The edited leaves that each written return became. `and` and `or` can make several."""
    leaves = list(edited.leaves.values())
    if [each.within for each in edited.leaves] == [each.within for each in written]:
        return leaves  # a return stays itself even if it takes another's value
    # Many leaves return one label, so such a leaf is known by the tests around it as well.
    old = [(each.within if labelled else (), each.value) for each in written]
    new = [(each.within if labelled else (), each.value) for each in edited.leaves]
    return [[] if to is None else leaves[to] for to in _align(old, new)]


def _gains(edited: Tree, trained: Tree) -> Floats:
    old, old_keys = _splits(trained)
    new, new_keys = _splits(edited)
    gains = np.zeros(len(edited.nodes))
    for node, to in zip(old, _align(old_keys, new_keys), strict=True):
        if to is not None and edited.nodes["column"][new[to]] == trained.nodes["column"][node]:
            gains[new[to]] = trained.nodes["gain"][node]
    return gains


def _splits(tree: Tree) -> tuple[Ints, list[Hashable]]:
    keys = node_keys(tree)
    splits = np.flatnonzero(tree.nodes["test"] != LEAF)
    return splits, [keys[node] for node in splits]


def _leaf_rows(
    edited: Tree, trained: Tree, copies: Mapping[int, list[int]], columns: Sequence[Column]
) -> Ints:
    """Rows stay with their leaf if they can still reach it, in equal parts if it was copied.

    Others go where they now can. If that is several leaves, they divide as those that stayed do.
    """
    old = paths(trained)
    new = paths(edited)
    leaves = edited.leaves.tolist()
    held = {index: as_trained(columns[index]) for index in {*trained.columns, *edited.columns}}
    stayed = np.zeros(len(edited.nodes), np.int64)
    moving = []
    for origin in trained.leaves[trained.nodes["rows"][trained.leaves] > 0].tolist():
        count = trained.nodes["rows"][origin]
        cells = held | {index: held[index] & asked for index, asked in old[origin].items()}
        within = [leaf for leaf in copies[origin] if _can_pass(cells, new[leaf])]
        if within:
            stayed[within] += _divided(count, np.ones(len(within), np.int64))
        else:
            within = [leaf for leaf in leaves if _can_pass(cells, new[leaf])]
            moving.append((count, within or copies[origin] or leaves[-1:]))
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
        for index in range(start, stop):
            found[index] = to + index - start if tag == "equal" else spare.pop(old[index], None)
    taken = set(found)
    for _, start, stop, *span in blocks:
        lost = [index for index in range(start, stop) if found[index] is None]
        free = [to for to in range(*span) if to not in taken]
        for index, to in zip(reversed(lost), reversed(free), strict=False):
            found[index] = to
    return found
