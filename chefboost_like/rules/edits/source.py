"""A Python file as syntax, and digests of it that no change of layout disturbs."""

import ast
import re
import string
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from chefboost_like.runtime.shapley import digest

_SHOWN_LENGTH = 60  # of code in a message, which should fit a line
_DIGEST_LENGTH = 8  # enough to notice an edit, and short enough to list a hundred
_SPACES = string.whitespace.encode()
# Strings are matched only to pass over them, since one may hold a "#".
_PROSE = re.compile(
    rb"""(?: [^\#"']++ | "(?!"")(?:[^"\\]++|\\.)*+" | '(?!'')(?:[^'\\]++|\\.)*+' )*+
    ( \#[^\n]* | "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3} | '{3}(?:[^'\\]++|\\.|'(?!''))*+'{3} | .? )""",
    re.VERBOSE | re.DOTALL,
)


class Refusal(Exception):
    """A line that cannot be read as a rule."""

    def __init__(self, place: ast.AST | int, problem: str) -> None:
        super().__init__(problem)
        self.line: int = place if isinstance(place, int) else getattr(place, "lineno", 1)


@dataclass(frozen=True)
class FixedCode:
    """What a folder records of code that must not be edited."""

    imports: tuple[str, ...]  # such as "math.isnan"
    statements: tuple[str, ...]  # the syntax digest of each other top-level statement

    @classmethod
    def of(cls, module: ast.Module, statements: Iterable[ast.stmt]) -> FixedCode:
        return cls(tuple(sorted(_imports_of(module))), tuple(map(syntax_digest, statements)))

    def check_imports(self, module: ast.Module) -> None:
        """Imports may be sorted, or dropped if unused. Only isnan may be added."""
        found = _imports_of(module)
        for name, line in found.items():
            if name not in self.imports and name != "math.isnan":
                raise Refusal(line, f"a rule folder cannot import {name}.")
        dropped = {name.rpartition(".")[2] for name in self.imports if name not in found}
        for node in ast.walk(module) if dropped else ():
            if isinstance(node, ast.Name) and node.id in dropped:
                raise Refusal(node, f"{node.id} is used here, but its import was removed.")

    def check_statements(self, statements: Sequence[ast.stmt], advice: str) -> None:
        """Refuse any but the recorded statements, in their order."""
        for node, recorded in zip_longest(statements, self.statements):
            if node is None:
                line = statements[-1].end_lineno if statements else None
                raise Refusal(line or 1, f"the code below this line was removed. {advice}")
            if syntax_digest(node) != recorded:
                raise Refusal(node, f"the code from {shown(node)} on was changed. {advice}")


def parse(content: bytes | str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except SyntaxError as error:
        raise Refusal(error.lineno or 1, f"this is not valid Python ({error.msg}).") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Refusal(1, f"Python cannot read this file ({error or 'too deep'}).") from None


def shown(node: ast.AST) -> str:
    """The start of some code, for a message."""
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text if len(text) <= _SHOWN_LENGTH else text[: _SHOWN_LENGTH - 3] + '...'}`"


def is_prose(node: ast.AST) -> bool:
    """A docstring, or another statement that does nothing."""
    bare = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return bare or isinstance(node, ast.Pass)


def code_of(module: ast.Module) -> list[ast.stmt]:
    """The statements other than imports, which formatters sort and prune."""
    others = (node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom))
    return [node for node in others if not is_prose(node)]


def syntax_digest(*nodes: ast.AST) -> str:
    """Saved folders hold these digests, so the result for a piece of code must never change."""
    return digest("\n".join(_parts(nodes)).encode())[:_DIGEST_LENGTH]


def _parts(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """Each node in reading order, and a mark where it ends.

    Empty fields are left out, because each new Python adds some.
    """
    stack: list[object] = list(reversed(nodes))
    while stack:
        part = stack.pop()
        if isinstance(part, ast.Constant):
            yield ascii(part.value)
        elif not isinstance(part, ast.AST):
            yield str(part)
        elif not is_prose(part):
            yield type(part).__name__
            stack.append("]")
            for name in sorted(part._fields, reverse=True):
                value = getattr(part, name)
                if value and name != "ctx":
                    stack += reversed(value) if isinstance(value, list) else [value]
                    stack.append(f"{name}:")


def _imports_of(module: ast.Module) -> dict[str, int]:
    """The full name of each thing that is imported, and its line."""
    found = {}
    for node in module.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = ""
            if isinstance(node, ast.ImportFrom):
                origin = f"{'.' * node.level}{node.module or ''}."
            for alias in node.names:
                found[origin + ast.unparse(alias)] = node.lineno
    return found


def prose_of(content: bytes) -> list[bytes]:
    """A file's comments and docstrings without their spaces, but for notes to a linter.

    Each rule file passes through here as it is written, which `tokenize` is too slow for.
    """
    found = (text[1:] if text[:1] == b"#" else text[3:-3] for text in set(_PROSE.findall(content)))
    pieces = {text.translate(None, _SPACES) for text in found}
    return sorted(pieces - {b"", b"noqa:F401"})


def prose_digest(*pieces: bytes) -> str:
    return digest(b"\n".join(pieces))[:_DIGEST_LENGTH]
