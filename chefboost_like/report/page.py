"""Puts together the report, within its size, and the summary that a notebook shows."""

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from jinja2 import Environment

from chefboost_like.codegen.templating import jinja_for
from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.sample import Sample
from chefboost_like.explain.table_text import how_to_read, what_trees_add
from chefboost_like.explain.words import class_name, clipped, effect_text, plain, score_name, signed
from chefboost_like.fit.classic.algorithms import title
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.schema import Schema
from chefboost_like.wording import counted
lazy from chefboost_like.report import canvas, columns, lesson, overview, tables, trees

_EFFECTS = 24  # with a chart of their own: each takes time to draw
_RULES = 15  # as many as `boost explain` prints
_SUMMARY_COLUMNS = 5  # these two keep a summary within a notebook's screen
_SUMMARY_RULES = 3
_BYTES = 4_900_000  # under 5 MB, so that the page can be mailed
_TABLES_BYTES = 1_500_000  # after which no further table is drawn
_LEVELS_PART = 0.3  # of the room that the charts leave; the trees take the rest


class _Packed(NamedTuple):
    text: str = ""
    held: int = 0
    total: int = 0


def page(explainer: Explainer, sample: Sample | None, edited: Sequence[str] = ()) -> str:
    model = explainer.model
    labelled = sample.labelled if sample else None
    importance = explainer.importance(sample)
    tested = explainer.features_with_effects()
    charted = _grouped_by_column(model.schema, tested[:_EFFECTS])
    effects = {index: columns.shown_effect(explainer, index) for index in charted}
    sole = columns.sole_output(model)
    with canvas.styled():
        errors = overview.error_charts(model)
        values = _heading(model) | {
            "model": model,
            "charted": score_name(model, sole),
            "notes": sample.notes if sample else [],
            "edited": edited,
            "tested": len(tested),
            "rules": explainer.strongest(_RULES),
            "overview": errors + overview.importance_charts(model, importance),
            "tables": _table_section(explainer) if explainer.tables else None,
            "steps": lesson.epoch_views(model, labelled) if labelled and not model.weights else [],
            "fit": overview.fit_of(model, labelled) if labelled else None,
            "effects": columns.effect_charts(explainer, effects, sample),
            "has_dots": sample is not None and sole is not None,
        }
    template = _environment().get_template("page.html.jinja")
    room = _BYTES - len(template.render(values, trees=_Packed(), levels=_Packed()).encode())
    lists = list(filter(None, (columns.level_table(model, each) for each in effects.values())))
    levels = _packed(lists, len(lists), room * _LEVELS_PART)
    drawings = (trees.drawing(model, number) for number in range(len(model.trees)))
    packed_trees = _packed(drawings, len(model.trees), room - len(levels.text))
    return template.render(values, trees=packed_trees, levels=levels)


def _grouped_by_column(schema: Schema, features: Sequence[int]) -> list[int]:
    groups: dict[tuple[int, ...], list[int]] = {}
    for index in features:
        groups.setdefault(schema.sources_of(index), []).append(index)
    return [index for group in groups.values() for index in group]


def _table_section(explainer: Explainer) -> dict[str, Any]:
    model = explainer.model
    macros: Any = _environment().get_template("parts.jinja").module
    cards = []
    room = _TABLES_BYTES
    for table in explainer.tables:
        cards.append(macros.table(tables.table_view(model, table)))
        room -= len(cards[-1].encode())
        if room < 0:
            break
    return {
        "before": " ".join(how_to_read(model, explainer.tables)),
        "cards": cards,
        "total": len(explainer.tables),
        "after": what_trees_add(model),
    }


def summary(explainer: Explainer) -> str:
    gains = explainer.importance()["gain"].head(_SUMMARY_COLUMNS).to_dict()
    rules = explainer.strongest(_SUMMARY_RULES)
    template = _environment().get_template("summary.html.jinja")
    return template.render(_heading(explainer.model), gains=gains, rules=rules)


def _heading(model: Ensemble) -> dict[str, Any]:
    past = model.history
    facts: dict[str, str] = {"Task": model.schema.task}
    table_count = sum(tree.is_table for tree in model.trees)
    if table_count:
        facts["Tables"] = f"{table_count:,}"
    facts["Trees"] = f"{len(model.trees) - table_count:,}"
    facts["Rules"] = f"{model.n_rules:,}"
    if past.algorithm:
        facts["Method"] = title(past.method, past.algorithm)
    elif past.method == "budget":
        facts["Method"] = "rule budget"
    elif table_count < len(model.trees):
        facts["Learning rate"] = f"{past.learning_rate:g}"
    for name, errors in (("Training", past.training), ("Held-out", past.held_out)):
        if errors:
            facts[f"{name} {past.measure}"] = plain(errors[-1])
    if past.constant is not None:
        facts[f"Held-out {past.measure} of a constant"] = plain(past.constant)
    if past.latest is not None and past.latest_constant is not None:
        facts[f"Forecast {past.measure}"] = plain(past.latest)
        facts[f"Forecast {past.measure} of a constant"] = plain(past.latest_constant)
    return {
        "target": model.schema.target.name,
        "score": score_name(model),
        "effect_text": partial(effect_text, model),
        "facts": facts,
    }


@cache
def _environment() -> Environment:
    """Every value in a template is escaped, unless it is marked as markup."""
    jinja = jinja_for("report")
    jinja.autoescape = True
    jinja.filters.update(plain=plain, signed=signed, clipped=clipped, counted=counted)
    jinja.filters.update(class_name=class_name)
    return jinja


def _packed(items: Iterable[Any], total: int, room: float) -> _Packed:
    """The first items that fit, as deflated JSON lines in base64.

    Base64 has no character that could end the element which holds it.
    """
    packer = zlib.compressobj()
    parts: list[bytes] = []
    for item in items:
        longer = packer.copy()
        line = json.dumps(item, separators=(",", ":")) + "\n"
        part = longer.compress(line.encode()) + longer.flush(zlib.Z_SYNC_FLUSH)
        room -= len(part) * 4 / 3
        if room < 0:
            break
        packer = longer
        parts.append(part)
    return _Packed(base64.b64encode(b"".join(parts) + packer.flush()).decode(), len(parts), total)
