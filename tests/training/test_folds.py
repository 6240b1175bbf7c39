"""Which rows are held out."""

import numpy as np

from chefboost_like.training.folds import class_ranks, deal


def test_folds_share_out_each_class_evenly():
    target = np.random.default_rng(0).choice(3, 1000, p=[0.9, 0.08, 0.02]).astype(float)
    counts = np.bincount(target.astype(int))
    folds = deal(class_ranks(target, counts.cumsum() - counts), 5, 0).astype(int)
    for label, count in enumerate(counts):
        assert np.abs(np.bincount(folds[target == label]) - count / 5).max() < 2
