"""The rule package's SHAP functions, compiled. Importing this file loads Numba."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.extending import register_jitable

from chefboost_like.arrays import Array
from chefboost_like.compiled.cache import NO_REFERENCE_COUNTS
from chefboost_like.compiled.jit import kernel
from chefboost_like.runtime import shapley

# Unlike `subroutine`, this leaves each function as it is for callers in plain Python.
for _callee in (shapley.passes, shapley.descend, shapley.ascend, shapley.weigh_slope):
    register_jitable(error_model="numpy", forceinline=True, **NO_REFERENCE_COUNTS)(_callee)

add_contributions = kernel(shapley.add_contributions)


def as_arrays(trees: shapley.FlatTrees) -> tuple[Array, ...]:
    spans, nodes, members, points, weights = trees.parts()
    quadrature = np.array([points, weights])
    return _records(spans), _records(nodes), np.array(members, np.int32), *quadrature


def _records(items: Sequence[Any]) -> Array:
    """Named tuples as a structured array, whose items a kernel reads by the same names."""
    return np.array(items, list(type(items[0]).__annotations__.items()))
