"""A category with an order is grown on as a number, its rank. The rules then list its levels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.model.tree import AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import MISSING, Column

# For some columns, by position: the level codes from the lowest to the highest.
type Orders = Mapping[int, Sequence[int]]


def as_ranks(data: Dataset, orders: Orders) -> Dataset:
    """The features as a grower sees them. Sets of words are only for tables, so they are empty."""
    if not (orders or data.schema.derived):
        return data
    columns = list(data.schema.columns)
    features: list[Array] = [cells if cells.ndim == 1 else np.empty(0) for cells in data.features]
    for index, order in orders.items():
        ranks = np.full(len(columns[index].texts) + 1, np.nan)  # the last is for an unseen level
        ranks[list(order)] = np.arange(len(order))
        features[index] = ranks[features[index]]
        columns[index] = Column(columns[index].name, "number", n_missing=columns[index].n_missing)
    return replace(data, schema=replace(data.schema, columns=tuple(columns)), features=features)


def as_levels(tree: Tree, orders: Orders) -> Tree:
    """The tree with each test of a rank turned into a set of levels."""
    if not orders:
        return tree
    nodes = tree.nodes.copy()
    members = tree.members.tolist()
    on_ranks = (nodes["test"] != LEAF) & np.isin(nodes["column"], list(orders))
    for index in np.flatnonzero(on_ranks):
        node = nodes[index]
        codes = passing_codes(orders[node["column"]], node["test"], node["threshold"])
        node["test"] = ONE_OF
        node["threshold"] = 0.0
        node["start"] = len(members)
        members += sorted(codes)
        node["stop"] = len(members)
    return replace(tree, nodes=nodes, members=np.array(members, np.int32))


def passing_codes(order: Sequence[int], test: int, threshold: float) -> Sequence[int]:
    if test == IS_MISSING:
        return [MISSING]
    below = int(threshold) + 1
    return order[:below] if test == AT_MOST else order[below:]
