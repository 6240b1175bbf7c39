"""The epoch loop. Every method runs through it, in this process or on a cluster."""

from collections.abc import Iterator

from chefboost_like.fit.base import Fitter
from chefboost_like.model.tree import Tree
from chefboost_like.rules.writing import FolderWriter


def run_epochs(fitter: Fitter, folder: FolderWriter | None = None) -> Iterator[list[Tree]]:
    """Yield each epoch's trees: one, or one for each class.

    With a folder, the values that are added are those that each tree's rule file returns.
    Trials on held-out rows have no folder, and get the same numbers.
    """
    for _ in range(fitter.epochs):
        residuals = fitter.scores.relabel()  # actual minus prediction
        trees = []
        for tree in fitter.next_trees(residuals):
            if folder:
                path = folder.write(tree)  # rulesN.py
                tree = folder.import_back(path, tree)
            fitter.add_to_scores(tree)
            trees.append(tree)
        yield trees
