"""Carries a trained tree's row counts and gains over to its edited form.

Both trees come from a `TreeBuilder`, so their nodes are in reading order.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.codegen.outline import is_lookup
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Slope, Tree
from chefboost_like.rules.conditions import Condition, Interval, Levels, as_trained, paths
from chefboost_like.rules.edits.graph import Return, Unfolded
from chefboost_like.table.schema import Column

_TABLE_COLUMNS = 2


def node_keys(tree: Tree) -> list[Hashable]:
    """What each node tests or returns."""
    nodes = tree.nodes[["test", "column", "threshold", "value"]].tolist()
    slopes = {leaf: (slope.column, slope.knot, slope.rise) for leaf, slope in tree.slopes.items()}
    return [
        (*node, slopes.get(index), *tree.members_of(index).tolist())
        for index, node in enumerate(nodes)
    ]


def with_counts(
    edited: Unfolded,
    written: Sequence[Return],
    trained: Tree,
    model: Ensemble,
    features: Sequence[Column],
) -> Tree:
    """A test that survives keeps its gain, and a `return` its rows and shares.

    `written` has the return of each trained leaf.
    """
    if is_lookup(trained):  # the rows of any line may now be in any other
        looked_up = [
            x for each, leaves in edited.leaves.items() if each.is_looked_up for x in leaves
        ]
        found = [looked_up] * len(trained.leaves)
    else:
        found = _copies(edited, written, bool(model.leaf_labels))
    copies = dict(zip(trained.leaves.tolist(), found, strict=True))
    nodes = edited.tree.nodes.copy()
    nodes["gain"] = _gains(edited.tree, trained)
    nodes["rows"] = _leaf_rows(edited.tree, trained, copies, features)
    for node in nodes[::-1]:
        if node["test"] != LEAF:
            node["rows"] = nodes["rows"][node["yes"]] + nodes["rows"][node["no"]]
    slopes = _with_means(edited.tree, trained, copies)
    is_table = trained.is_table and len(edited.tree.columns) <= _TABLE_COLUMNS
    tree = replace(edited.tree, nodes=nodes, slopes=slopes, is_table=is_table)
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


def _with_means(
    edited: Tree, trained: Tree, copies: Mapping[int, list[int]]
) -> Mapping[int, Slope]:
    """A slope keeps the mean cell of its training rows, if that is still between its ends."""
    slopes = dict(edited.slopes)
    asked = paths(edited) if slopes else {}
    for origin, before in trained.slopes.items():
        for leaf in slopes.keys() & copies[origin]:
            cells = asked[leaf][slopes[leaf].column]
            assert isinstance(cells, Interval)
            if slopes[leaf].column == before.column and cells.low <= before.mean <= cells.high:
                slopes[leaf] = slopes[leaf]._replace(mean=before.mean)
    return frozendict(slopes)


def _gains(edited: Tree, trained: Tree) -> Floats:
    old, old_keys = _splits(trained)
    new, new_keys = _splits(edited)
    gains = np.zeros(len(edited.nodes))
    for node, to in zip(old, _align(old_keys, new_keys), strict=True):
        if to is not None and edited.nodes["column"][new[to]] == trained.nodes["column"][node]:
            gains[new[to]] = trained.nodes["gain"][node]
    if trained.is_table:  # its gain belongs to a whole column, and not to one line
        for column in set(trained.columns) & set(edited.columns):
            own = new[edited.nodes["column"][new] == column]
            gains[own] = 0.0
            gains[own[0]] = trained.nodes["gain"][old[trained.nodes["column"][old] == column]].sum()
    return gains


def _splits(tree: Tree) -> tuple[Ints, list[Hashable]]:
    keys = node_keys(tree)
    splits = np.flatnonzero(tree.nodes["test"] != LEAF)
    return splits, [keys[node] for node in splits]


def _leaf_rows(
    edited: Tree, trained: Tree, copies: Mapping[int, list[int]], columns: Sequence[Column]
) -> Ints:
    """Rows stay with their leaf if they can still reach it, in equal parts if it was copied.

    The levels of a lookup's line take equal parts of its rows.
    Others go where they now can. If that is several leaves, they divide as those that stayed do.
    """
    old = paths(trained)
    new = paths(edited)
    leaves = edited.leaves.tolist()
    held = {index: as_trained(columns[index]) for index in {*trained.columns, *edited.columns}}
    stayed = np.zeros(len(edited.nodes), np.int64)
    moving = []
    lookup = trained.columns[0] if is_lookup(trained) else None
    for origin in trained.leaves[trained.nodes["rows"][trained.leaves] > 0].tolist():
        count = trained.nodes["rows"][origin]
        cells = held | {index: held[index] & asked for index, asked in old[origin].items()}
        within = [leaf for leaf in copies[origin] if _can_pass(cells, new[leaf])]
        if within:
            parts = [_count_levels(cells, new[x], lookup) for x in within]
            stayed[within] += _divided(count, np.array(parts))
        else:
            within = [leaf for leaf in leaves if _can_pass(cells, new[leaf])]
            moving.append((count, within or copies[origin] or leaves[-1:]))
    rows = stayed.copy()
    for count, within in moving:
        rows[within] += _divided(count, stayed[within])
    return rows


def _count_levels(
    cells: Mapping[int, Condition], path: Mapping[int, Condition], column: int | None
) -> int:
    """How many of the cells' levels in a column can take a path. With no column, 1."""
    if column is None:
        return 1
    levels = cells[column] & path.get(column, Levels())
    assert isinstance(levels, Levels)
    return levels.bits.bit_count()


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
