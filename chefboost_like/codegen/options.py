"""What an export can be asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields

from chefboost_like.codegen.languages import dialects
from chefboost_like.errors import OptionError

DIALECTS = tuple(dialects.BY_NAME)
SUFFIXES = {"python": ".py", "sql": ".sql", "javascript": ".mjs", "c": ".c"}
LANGUAGES = tuple(SUFFIXES)

_OWNERS = {"dialect": "sql", "table": "sql", "keep": "sql", "prefix": "c"}


@dataclass(frozen=True)
class Target:
    """A language, and the options that belong to it."""

    language: str
    dialect: str = "sqlite"
    table: str = "data"
    keep: Sequence[str] = ()
    prefix: str = "model"

    def __post_init__(self) -> None:
        _require_among("--to", self.language, LANGUAGES)
        _require_among("--dialect", self.dialect, DIALECTS)
        for option in fields(self)[1:]:
            owner = _OWNERS[option.name]
            if owner != self.language and getattr(self, option.name) != option.default:
                raise OptionError(f"--{option.name} applies only to --to {owner}.")
        if not re.fullmatch("[a-z][a-z0-9_]*", self.prefix):
            raise OptionError(f"--prefix {self.prefix!r} must be a C name in lower case.")

    @property
    def name(self) -> str:
        return self.dialect if self.language == "sql" else self.language


def _require_among(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise OptionError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
