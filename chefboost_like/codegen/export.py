"""The options of an export, and its text.

A language is a template, `templates/<language>/export.jinja`, and a module in `languages/`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chefboost_like.codegen.languages import dialects
from chefboost_like.errors import OptionError
lazy from chefboost_like.codegen.program import Program
lazy from chefboost_like.codegen.templating import environment, language_module

DIALECTS = tuple(dialects.BY_NAME)
# Each language, with the options that its `template_values` takes.
LANGUAGES = frozendict(python=(), sql=("dialect", "table", "keep"), javascript=(), c=("prefix",))


@dataclass(frozen=True)
class ExportOptions:
    language: str
    dialect: str = "sqlite"
    table: str = "data"
    keep: Sequence[str] = ()
    prefix: str = "model"

    def __post_init__(self) -> None:
        _require_among("--to", self.language, tuple(LANGUAGES))
        _require_among("--dialect", self.dialect, DIALECTS)
        for language, names in LANGUAGES.items():
            for name in names:
                is_given = getattr(self, name) != getattr(ExportOptions, name)
                if is_given and language != self.language:
                    raise OptionError(f"--{name} applies only to --to {language}.")
        if not re.fullmatch("[a-z][a-z0-9_]*", self.prefix):
            raise OptionError(f"--prefix {self.prefix!r} must be a C name in lower case.")


def _require_among(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise OptionError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")


def render(program: Program, options: ExportOptions) -> str:
    own_options = {name: getattr(options, name) for name in LANGUAGES[options.language]}
    own_values = language_module(options.language).template_values(program, **own_options)
    template = environment(options.language).get_template("export.jinja")
    return template.render(program.template_values() | own_values)
