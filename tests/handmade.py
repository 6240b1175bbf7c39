"""Models built by hand, so that a test decides which cells they tell apart."""

from chefboost_like import Model
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import AT_MOST, ONE_OF, Slope, TreeBuilder
from chefboost_like.runtime.cells import canonical
from chefboost_like.table.schema import Column, Schema


def model_of(columns, trees, link="identity", labels=()):
    target = Column("y */", "category" if labels else "number", tuple(map(canonical, labels)))
    schema = Schema(tuple(columns), target, tuple(labels))
    return Model(Ensemble(schema, link, tuple(trees), History("tuned", "squared", 1, "rmse")))


def staircase(tests, random):
    """A chain along `no`. Random leaves make any other route give another sum."""
    builder = TreeBuilder()
    for test, column, operand in tests:
        builder.split(test, column, **{"members" if test == ONE_OF else "threshold": operand})
        builder.leaf(random.normal())
    builder.leaf(random.normal())
    return builder.build()


def trend(index, unit, rise):
    """Each value of a feature gives another sum."""
    builder = TreeBuilder()
    builder.split(AT_MOST, index, threshold=1e12)
    builder.leaf(0.5, slope=Slope(index, 0.0, rise, unit, 0.0))
    builder.leaf(-7.0)
    return builder.build(is_table=True)
