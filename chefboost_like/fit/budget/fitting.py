"""Spends a budget of rules on a table."""

import math
from collections.abc import Callable

from chefboost_like.fit.budget.finishing import Draft, Finished, draft_of, finish
from chefboost_like.fit.budget.grid import Grid
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.search import Search
from chefboost_like.table.dataset import Dataset
from chefboost_like.threads import usable_threads
from chefboost_like.training.defaults import Plan

# A joint fit costs the cube of its size, so a larger budget is spent in batches, each of which
# fits what the earlier ones left.
_BATCH = 160


def fit_trees(
    data: Dataset, plan: Plan, budget: int, progress: Callable[[int], None]
) -> list[Finished]:
    """`progress` hears how many rules there are so far."""
    grid = Grid(data, plan.params.directions, usable_threads(plan.threads))
    objective, outputs = Objective(data, plan.loss), plan.loss.outputs
    drafts: list[list[Draft]] = [[] for _ in range(outputs)]
    constants, spent = [0.0] * outputs, 0
    size = max(_BATCH, 16 * outputs)

    def report(rules: int) -> None:
        progress(spent + rules)

    while not spent or budget - spent > outputs:
        left = budget - spent
        search = Search(grid, objective, plan.params, spent)
        share = left // math.ceil(left / size)
        search.run(share, report)
        epochs = max(1, *(len(grove.roots) for grove in search.groves))
        for grove, own in zip(search.groves, drafts, strict=True):
            fillers = [grove.seedling() for _ in range(epochs - len(grove.roots))]
            own += [draft_of(root, grove) for root in (*grove.roots, *fillers)]
            constants[grove.output] += float(grove.steps[0])
        spent += search.rules()
        is_exhausted = share - search.rules() > outputs  # a new tree had room, but no use
        if is_exhausted or share == left:
            break
    return finish(drafts, constants, objective)
