"""A model in a few lines: what a notebook shows, and how the report begins."""

from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.words import score_name
from chefboost_like.fit.classic.algorithms import title
from chefboost_like.report.html import plain, render

_COLUMNS, _RULES = 5, 3


def facts(explainer: Explainer) -> dict[str, str]:
    model = explainer.source
    past = model.history
    found = {
        "Task": model.schema.task,
        "Trees": f"{len(model.trees):,}",
        "Rules": f"{explainer.source.n_rules:,}",
    }
    if past.algorithm:
        found["Method"] = title(past.method, past.algorithm)
    elif past.method == "budget":
        found["Method"] = "rule budget"
    else:
        found["Learning rate"] = f"{past.learning_rate:g}"
    for name, errors in (("Training", past.training), ("Held-out", past.held_out)):
        if errors:
            found[f"{name} {past.measure}"] = plain(errors[-1])
    return found


def summary(explainer: Explainer) -> str:
    return render(
        "summary.html.jinja",
        target=explainer.model.schema.target.name,
        score=score_name(explainer.model),
        facts=facts(explainer),
        gains=explainer.importance()["gain"].head(_COLUMNS).to_dict(),
        rules=explainer.strongest(_RULES),
    )
