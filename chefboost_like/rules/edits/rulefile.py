"""Sorts a rule file's statements into the rules, their constants, and what must not change."""

import ast
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from chefboost_like.rules.edits.source import (
    FixedCode,
    Refusal,
    code_of,
    is_prose,
    shown,
    syntax_digest,
)

NEW_LEVELS = "NEW_LEVELS"
_FUNCTION = "findDecision"


@dataclass(frozen=True)
class RuleFile:
    module: ast.Module
    function: ast.FunctionDef
    constants: dict[str, ast.expr]
    helpers: list[ast.stmt]  # the code that reads cells, and each name that it uses

    @classmethod
    def of(cls, module: ast.Module) -> RuleFile:
        code = code_of(module)
        functions = (node for node in code if isinstance(node, ast.FunctionDef))
        function = next((node for node in functions if node.name == _FUNCTION), None)
        if not function:
            raise Refusal(1, f"the file has no function {_FUNCTION}.")
        code.remove(function)
        definitions = [node for node in code if not _assigned(node)]
        taken = _names_in([_opening(function), *definitions]) | {"isnan", "date"}
        constants = {}
        helpers = []
        for node in code:
            name = _assigned(node)
            if not name or name in taken or name.startswith("__"):
                helpers.append(node)
            elif name in constants:
                raise Refusal(node, f"{name} is set twice. Keep one of the two.")
            else:
                assert isinstance(node, ast.Assign)
                constants[name] = node.value
        return cls(module, function, constants, helpers)

    @property
    def rules(self) -> list[ast.stmt]:
        """The function's statements after the one that reads the row."""
        return _body(self.function)[1:]

    @property
    def reader(self) -> FixedCode:
        return FixedCode.of(self.module, [_opening(self.function), *self.helpers])

    def has_rules_of(self, other: RuleFile) -> bool:
        """Whether the two files' rules and constants differ at most in layout."""
        if list(self.constants) != list(other.constants):
            return False
        ours = syntax_digest(*self.rules, *self.constants.values())
        return ours == syntax_digest(*other.rules, *other.constants.values())

    def check_reader(self, recorded: FixedCode) -> None:
        """Refuse a change to anything but the rules and their constants."""
        recorded.check_imports(self.module)
        opening = _opening(self.function)
        if syntax_digest(opening) not in recorded.statements:
            raise Refusal(opening, f"the first two lines of {_FUNCTION} must stay as written.")
        advice = f"Only {_FUNCTION} and its named sets can be edited."
        changed = [node for node in self.helpers if syntax_digest(node) not in recorded.statements]
        for node in changed:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                raise Refusal(node, f"{node.name} is not as training wrote it. {advice}")
            if not _assigned(node):
                raise Refusal(node, f"{shown(node)} is neither a rule nor a named constant.")
        if changed:
            problem = f"the name {_assigned(changed[0])} is taken by the code that reads cells."
            raise Refusal(changed[0], f"{problem} {advice}")
        recorded.check_statements([opening, *self.helpers], advice)


def _body(function: ast.FunctionDef) -> list[ast.stmt]:
    return [node for node in function.body if not is_prose(node)]


def _opening(function: ast.FunctionDef) -> ast.stmt:
    """The function as far as the statement that reads the row."""
    opening = copy(function)
    opening.body = _body(function)[:1]
    return opening


def _names_in(statements: Iterable[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {getattr(node, "id", None) or getattr(node, "name", "") for node in nodes}


def _assigned(node: ast.stmt) -> str | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return None
