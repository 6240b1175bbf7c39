"""The text of an export.

A language is a template, `templates/<language>/export.jinja`, and a module of literals. It may
have a module here too, whose `layout` works out what its template needs beyond the program.
"""

from importlib import import_module
from importlib.util import find_spec

from chefboost_like.codegen import plain
from chefboost_like.codegen.options import Target
from chefboost_like.codegen.program import Program
from chefboost_like.codegen.templating import environment
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import LARGEST_EXPONENT
from chefboost_like.runtime.cells import MISSING_WORDS


def source(model: Ensemble, target: Target) -> str:
    return render(Program(model), target)


def render(program: Program, target: Target, template: str = "export.jinja") -> str:
    helper = f"chefboost_like.codegen.layouts.{target.language}"
    layout = import_module(helper).layout(program, target) if find_spec(helper) else {}
    return (
        environment(target.language)
        .get_template(template)
        .render(
            target=program.schema.target.name,
            labels=program.schema.labels,
            link=program.link,
            trees=program.trees,
            inputs=program.inputs,
            kinds={each.kind for each in program.inputs},
            plain=plain,
            gap_words=sorted(MISSING_WORDS),
            largest_exponent=int(LARGEST_EXPONENT),
            **layout,
        )
    )
