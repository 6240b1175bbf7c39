"""Sorts a rule file's statements into the rules, their constants, and what must not change."""

import ast
from copy import copy
from dataclasses import dataclass

from chefboost_like.rules.edits.source import (
    Refusal,
    check_imports,
    code_of,
    first_difference,
    is_prose,
    shown,
)

NEW_LEVELS = "NEW_LEVELS"
_FUNCTION = "findDecision"
_HELPER_TABLES = ("COLUMNS", "GAPS", "SPELLINGS")


@dataclass(frozen=True)
class RuleFile:
    module: ast.Module
    function: ast.FunctionDef
    constants: dict[str, ast.expr]
    helpers: list[ast.stmt]

    @classmethod
    def of(cls, module: ast.Module) -> RuleFile:
        function, constants, helpers = None, {}, []
        for node in code_of(module):
            if isinstance(node, ast.FunctionDef) and node.name == _FUNCTION and not function:
                function = node
            elif (name := _assigned(node)) and name not in _HELPER_TABLES:
                assert isinstance(node, ast.Assign)
                if name in constants:
                    raise Refusal(node, f"{name} is set twice. Keep one of the two.")
                constants[name] = node.value
            else:
                helpers.append(node)
        if not function:
            raise Refusal(1, f"the file has no function {_FUNCTION}.")
        return cls(module, function, constants, helpers)

    @property
    def rules(self) -> list[ast.stmt]:
        """The function's statements after the one that reads the row."""
        return self._body[1:]

    def check_against(self, written: RuleFile) -> None:
        """Refuse a change to anything but the rules and their constants."""
        check_imports(self.module, written.module)
        if line := first_difference([self._opening], [written._opening]):
            raise Refusal(line, f"the first two lines of {_FUNCTION} must stay as written.")
        known = {_title(node) for node in written.helpers}
        for node in self.helpers:
            if _title(node) not in known:
                raise Refusal(node, f"{shown(node)} is neither a rule nor a named constant.")
        if line := first_difference(self.helpers, written.helpers):
            raise Refusal(
                line,
                "the code that reads cells differs from what this release writes. "
                f"Only {_FUNCTION} and its named sets can be edited.",
            )
        reserved = written._helper_names
        for name, value in self.constants.items():
            if name in reserved or name.startswith("__"):
                raise Refusal(value, f"the name {name} is taken. Choose another.")

    @property
    def _body(self) -> list[ast.stmt]:
        return [node for node in self.function.body if not is_prose(node)]

    @property
    def _opening(self) -> ast.stmt:
        opening = copy(self.function)
        opening.body = self._body[:1]
        return opening

    @property
    def _helper_names(self) -> set[str]:
        nodes = [node for part in (self._opening, *self.helpers) for node in ast.walk(part)]
        names = {getattr(node, "id", None) or getattr(node, "name", "") for node in nodes}
        return names | {"isnan", "date"}


def _title(node: ast.stmt) -> str | None:
    return _assigned(node) or getattr(node, "name", None)


def _assigned(node: ast.stmt) -> str | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return None
