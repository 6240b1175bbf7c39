"""Puts the report together, within its size."""

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from chefboost_like.explain.effects import Effect
from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.sample import Sample
from chefboost_like.explain.words import score_name
from chefboost_like.report.canvas import styled
from chefboost_like.report.columns import (
    COLUMNS,
    effect_charts,
    level_table,
    shown_effect,
    sole_output,
)
from chefboost_like.report.fit import fit_of
from chefboost_like.report.html import render
from chefboost_like.report.lesson import steps_of
from chefboost_like.report.overview import error_charts, importance_charts
from chefboost_like.report.summary import facts
from chefboost_like.report.trees import drawing

_RULES = 15
_BYTES = 4_900_000
_LEVELS_PART = 0.3  # of the room that the charts leave; the trees take the rest


class _Pack(NamedTuple):
    text: str = ""
    held: int = 0
    total: int = 0


def page(explainer: Explainer, sample: Sample | None, edited: Sequence[str] = ()) -> str:
    model, importance = explainer.source, explainer.importance(sample)
    ranked = [explainer.names.index(name) for name in importance.index]
    tested = [at for at in ranked if at in model.walker.columns]
    effects = {at: shown_effect(explainer, at) for at in tested[:COLUMNS]}
    tables = [table for effect in effects.values() if (table := level_table(explainer, effect))]
    html = partial(
        render,
        "page.html.jinja",
        model=model,
        target=model.schema.target.name,
        score=score_name(model),
        charted=score_name(model, sole_output(model)),
        facts=facts(explainer),
        notes=sample.notes if sample else [],
        edited=edited,
        tested=len(tested),
        rules=explainer.strongest(_RULES),
        **_charts(explainer, sample, importance, effects),
    )
    room = _BYTES - len(html(trees=_Pack(), levels=_Pack()).encode())
    levels = _packed(tables, len(tables), room * _LEVELS_PART)
    drawings = (drawing(model, number) for number in range(len(model.trees)))
    return html(trees=_packed(drawings, len(model.trees), room - len(levels.text)), levels=levels)


def _charts(
    explainer: Explainer,
    sample: Sample | None,
    importance: pd.DataFrame,
    effects: dict[int, Effect],
) -> dict[str, Any]:
    model, labelled = explainer.source, sample.labelled if sample else None
    with styled():
        return {
            "overview": [*error_charts(model), *importance_charts(model, importance)],
            "steps": steps_of(model, labelled) if labelled and not model.weights else [],
            "fit": fit_of(model, labelled) if labelled else None,
            "effects": effect_charts(explainer, effects, sample),
            "has_dots": sample is not None and sole_output(model) is not None,
        }


def _packed(items: Iterable[Any], total: int, room: float) -> _Pack:
    """The first items that fit, as deflated JSON lines in base64.

    Base64 has no character that could end the element which holds it.
    """
    packer, packed, count = zlib.compressobj(), b"", 0
    for item in items:
        longer = packer.copy()
        line = json.dumps(item, separators=(",", ":")) + "\n"
        more = longer.compress(line.encode()) + longer.flush(zlib.Z_SYNC_FLUSH)
        if (len(packed) + len(more)) * 4 / 3 > room:
            break
        packer, packed, count = longer, packed + more, count + 1
    return _Pack(base64.b64encode(packed + packer.flush()).decode(), count, total)
