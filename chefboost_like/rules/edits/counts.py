"""Carries a trained tree's row counts and gains over to its edited form."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from chefboost_like.model.tree import LEAF, Tree


def questions(tree: Tree) -> list[Hashable]:
    """What each node tests or returns, in reading order."""
    parts = tree.nodes[["test", "column", "threshold", "value"]].tolist()
    return [
        (test, column, threshold, tuple(tree.members_of(at).tolist())) if test != LEAF else value
        for at, _ in tree.walk()
        for test, column, threshold, value in [parts[at]]
    ]


def _keys(tree: Tree, by_path: bool) -> list[Hashable]:
    """Many leaves return one label, so a leaf is known by the tests around it as well."""
    asked, keys = questions(tree), list[Hashable]()
    path: list[Hashable] = []
    for (_, nesting), question in zip(tree.walk(), asked, strict=True):
        del path[nesting:]
        if isinstance(question, tuple):
            path.append(question)
        keys.append(question if isinstance(question, tuple) or not by_path else (*path, question))
    return keys


def with_counts(edited: Tree, trained: Tree, *, labelled: bool = False) -> Tree:
    """A new leaf has no rows, a removed leaf's rows go to the next, and a split sums its sides."""
    nodes = edited.nodes.copy()
    order = np.array([at for at, _ in trained.walk()])
    old, old_keys, new_keys = (
        trained.nodes[order],
        _keys(trained, labelled),
        _keys(edited, labelled),
    )

    def heirs(leaves: bool) -> list[tuple[int, int | None]]:
        before, after = (np.flatnonzero((n["test"] == LEAF) == leaves) for n in (old, nodes))
        found = _align([old_keys[at] for at in before], [new_keys[at] for at in after])
        return [
            (int(at), None if to is None else int(after[to]))
            for at, to in zip(before, found, strict=True)
        ]

    for at, heir in heirs(leaves=False):
        if heir is not None and nodes["column"][heir] == old["column"][at]:
            nodes["gain"][heir] = old["gain"][at]
    following = len(nodes) - 1
    for at, heir in reversed(heirs(leaves=True)):
        following = following if heir is None else heir
        nodes["rows"][following] += old["rows"][at]
    for at in np.flatnonzero(nodes["test"] != LEAF)[::-1]:
        nodes["rows"][at] = nodes["rows"][nodes["yes"][at]] + nodes["rows"][nodes["no"][at]]
    tree = Tree(nodes, edited.members, edited.output)
    if trained.shares is None:
        return tree
    # A leaf that is new, or has a new label, gives that label its whole vote.
    shares = tree.votes(trained.shares.shape[1])
    for at, heir in heirs(leaves=True):
        if heir is not None and nodes["value"][heir] == old["value"][at]:
            shares[heir] = trained.shares[order[at]]
    return replace(tree, shares=shares)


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
