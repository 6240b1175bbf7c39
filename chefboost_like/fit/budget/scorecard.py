"""Tables of at most so many lines, found by searching for the price of a line."""

from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.tables.backfitting import Backfitter
from chefboost_like.fit.tables.fitting import (
    Tables,
    backfit,
    shorten_tables,
    usual_prices,
    weakest_first,
)
from chefboost_like.fit.tables.rows import TableRows

# What the price is multiplied or divided by. Each time that it overshoots, the next is taken.
_FACTORS = (4.0, 2.0, 1.4, 1.2)


def fit_scorecard(rows: TableRows, params: TreeParams, max_rules: int) -> Tables:
    """`max_rules` must be at least the count of outputs."""
    whole = backfit(rows, params, continues=False)
    usual = usual_prices(whole)
    used = weakest_first(whole)
    largest = max((table.size for table in used), default=0.0)
    # The strongest come first, and pairs last, so that a pair takes only what its columns leave.
    terms = sorted((table.term for table in used[::-1]), key=lambda term: term.within is not None)
    best = shorten_tables(whole, used, usual)
    if best.n_rules <= max_rules:
        return best

    # Start again from the constant. Taking large parts out of a close fit can make it diverge.
    fit = Backfitter(rows, params, continues=False)
    fit.tables = [fit.new_table(term) for term in terms]
    best = Tables([], fit.constants, usual.decimals, fit.n_rows)
    price = max(largest / max_rules / 2, usual.line)
    was_short = True
    overshoots = 0
    while overshoots < len(_FACTORS):
        tables = shorten_tables(fit, fit.tables, usual._replace(line=price))
        is_short = tables.n_rules <= max_rules
        if is_short and tables.tables:
            best = tables
        overshoots += is_short != was_short or (is_short and price == usual.line)
        was_short = is_short
        factor = _FACTORS[min(overshoots, len(_FACTORS) - 1)]
        price = max(price / factor, usual.line) if is_short else price * factor
    return best
