"""Spends a budget of rules on a table."""

import math
from collections.abc import Callable
from dataclasses import replace

from chefboost_like.fit.base import Plan
from chefboost_like.fit.budget.finishing import Draft, draft_of, finish
from chefboost_like.fit.budget.grid import Grid
from chefboost_like.fit.budget.objective import Objective
from chefboost_like.fit.budget.search import Search
from chefboost_like.fit.ordered import as_levels, as_ranks
from chefboost_like.fit.prefitted import Fitted
from chefboost_like.table.dataset import Dataset
from chefboost_like.threads import usable_threads

# A joint fit costs the cube of its size, so a larger budget is spent in batches, each of which
# fits what the earlier ones left.
_BATCH = 160


def fit_budget(data: Dataset, plan: Plan, on_rule: Callable[[], None]) -> list[Fitted]:
    """The best model found with at most `plan.max_rules` leaves in all."""
    budget = plan.max_rules or 1
    data = as_ranks(data, plan.orders)
    reported = 0
    grid = Grid(data, plan.params.directions, usable_threads(plan.threads))
    objective, outputs = Objective(data, plan.loss), plan.loss.outputs
    drafts: list[list[Draft]] = [[] for _ in range(outputs)]
    constants, spent = [0.0] * outputs, 0
    size = max(_BATCH, 16 * outputs)

    def report(rules: int) -> None:
        nonlocal reported
        while reported < min(spent + rules, budget):
            reported += 1
            on_rule()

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
    fitted = finish(drafts, constants, objective)
    return [replace(each, tree=as_levels(each.tree, plan.orders)) for each in fitted]
