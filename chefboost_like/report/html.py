"""The report's templates. Every value in them is escaped, unless it is marked as markup."""

from functools import cache

from jinja2 import Environment

from chefboost_like.codegen.languages.python import comment
from chefboost_like.codegen.templating import jinja_for
from chefboost_like.explain.words import signed
from chefboost_like.wording import counted


def plain(number: float) -> str:
    return signed(number).removeprefix("+")


def clipped(text: object, most: int = 80) -> str:
    """Users' text on one line of bounded length, with control characters spelt out."""
    text = comment(str(text))
    return text if len(text) <= most else text[: most - 1] + "…"


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    jinja = jinja_for("report")
    jinja.autoescape = True
    jinja.filters.update(plain=plain, signed=signed, clipped=clipped, counted=counted)
    return jinja
