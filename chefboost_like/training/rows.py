"""The training rows, in this process or on a cluster, behind one face."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import Options, column_names
from chefboost_like.table.dataset import Dataset, RowRange
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.infer.widen import widen
from chefboost_like.table.options import Format, Roles
from chefboost_like.table.read.source import Table, as_table
from chefboost_like.table.roles import GROUP, WEIGHT, column_in_role
from chefboost_like.table.schema import Schema
from chefboost_like.training.defaults import Plan
from chefboost_like.training.preparation import Excerpt, Preparation
from chefboost_like.training.weights import weighted
from chefboost_like.training.workshop import LocalWorkshop, Workshop


@dataclass(frozen=True)
class Source:
    title: str
    rows: int
    options: Options  # with the weight and group columns of a model that is continued
    data: Dataset  # on a cluster, only a sample
    excerpt: Excerpt
    # From `data` as prepared, the preparation, the plan, a model to continue and validation rows.
    workshop: Callable[[Dataset, Preparation, Plan, Ensemble | None, Dataset | None], Workshop]


def local_source(data: Any, options: Options, format: Format, saved: Schema | None) -> Source:
    """`saved` is the schema of a model to continue."""
    table = as_table(data, format, saved)
    if saved:
        options = _with_saved_roles(options, saved, table)
        schema = widen(saved, table.without_totals(), options.weight)
        rows = encode_labelled(table, schema, weight=options.weight, group=options.group)
    else:
        rows = learn(table, _roles(options, table), format)

    def workshop(
        prepared: Dataset,
        _: Preparation,
        plan: Plan,
        earlier: Ensemble | None,
        validation: Dataset | None,
    ) -> Workshop:
        return LocalWorkshop(weighted(prepared, options, plan.method), plan, earlier, validation)

    excerpt = Excerpt.of(rows, RowRange.whole(len(rows)))
    return Source(table.title, len(rows), options, rows, excerpt, workshop)


@contextmanager
def cluster_source(
    data: Any, options: Options, format: Format, saved: Schema | None, address: str | None
) -> Iterator[Source]:
    from chefboost_like.cluster.connection import connected
    from chefboost_like.cluster.pieces import Pieces
    from chefboost_like.cluster.rows import ClusterWorkshop
    from chefboost_like.cluster.survey import survey, survey_more, take_sample

    pieces = Pieces.of(data, format)
    with connected(address, options.threads) as client:
        sample = take_sample(client, pieces)
        if saved:
            options = _with_saved_roles(options, saved, sample)
            found = survey_more(client, pieces, saved, options.weight)
        else:
            pieces = replace(pieces, names=sample.names)
            found = survey(client, pieces, sample, _roles(options, sample))
        del sample
        shop = ClusterWorkshop(client, pieces, found, options)

        def workshop(
            prepared: Dataset,
            preparation: Preparation,
            plan: Plan,
            earlier: Ensemble | None,
            validation: Dataset | None,
        ) -> Workshop:
            shop.load(prepared, preparation, plan, earlier, validation)
            return shop

        yield Source(pieces.title, shop.rows, options, shop.sample, shop.excerpt, workshop)


def _with_saved_roles(options: Options, saved: Schema, table: Table) -> Options:
    weight = options.weight or column_in_role(WEIGHT, saved, table.names)
    group = options.group
    if not group and options.hold_out == "auto":
        group = column_in_role(GROUP, saved, table.names)
    return replace(options, weight=weight, group=group)


def _roles(options: Options, table: Table) -> Roles:
    return Roles(
        target=options.target,
        task=cast(Any, options.task),
        weight=options.weight,
        group=options.group,
        categorical=column_names(options.categorical, table.names),
        numeric=column_names(options.numeric, table.names),
        ignore=column_names(options.ignore, table.names),
    )
