"""A Python file as syntax, and whether it differs from another in more than layout."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest


class Refusal(Exception):
    """A line that cannot be read as a rule."""

    def __init__(self, place: ast.AST | int, problem: str) -> None:
        super().__init__(problem)
        self.line: int = place if isinstance(place, int) else getattr(place, "lineno", 1)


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
    return f"`{text if len(text) <= 60 else text[:57] + '...'}`"


def is_prose(node: ast.AST) -> bool:
    """A docstring, or another statement that does nothing."""
    bare = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return bare or isinstance(node, ast.Pass)


def is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def code_of(module: ast.Module) -> list[ast.stmt]:
    """The statements other than imports, which formatters sort and prune."""
    return [node for node in module.body if not is_prose(node) and not is_import(node)]


def first_difference(found: Sequence[ast.stmt], expected: Sequence[ast.stmt]) -> int | None:
    """The line at which some code first departs from what was expected."""
    line = 1
    for ours, theirs in zip_longest(_parts(found), _parts(expected), fillvalue=(0, "")):
        line = ours[0] or line
        if ours[1] != theirs[1]:
            return line
    return None


def _parts(nodes: Sequence[ast.AST]) -> Iterator[tuple[int, str]]:
    """Each node in reading order, with its line, and a mark where its children end."""
    stack: list[object] = list(reversed(nodes))
    while stack:
        part = stack.pop()
        if isinstance(part, list):
            stack += ["end", *reversed(part)]
        elif not isinstance(part, ast.AST):
            yield 0, repr(part)
        elif not is_prose(part):
            yield getattr(part, "lineno", 0), type(part).__name__
            stack += reversed([value for name, value in ast.iter_fields(part) if name != "kind"])


def imports_of(module: ast.Module) -> dict[str, tuple[str, int]]:
    """For each imported name, what it stands for and its line."""
    return {
        alias.asname or alias.name: (f"{getattr(node, 'module', '')}.{alias.name}", node.lineno)
        for node in module.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def check_imports(module: ast.Module, written: ast.Module) -> None:
    """Imports may be sorted, and dropped if unused. Nothing else about them may change."""
    found, expected = imports_of(module), imports_of(written)
    for name, (origin, line) in found.items():
        if origin != expected.get(name, ("", 0))[0]:
            raise Refusal(line, f"a rule folder cannot import {name}.")
    if dropped := expected.keys() - found.keys():
        for node in ast.walk(module):
            if isinstance(node, ast.Name) and node.id in dropped:
                raise Refusal(node, f"{node.id} is used here, but its import was removed.")


def is_reformatted(content: bytes, written: str) -> bool:
    """Whether a file holds no code, comment or docstring that the written one lacks."""
    try:
        found, expected = parse(content), parse(written)
        check_imports(found, expected)
    except Refusal:
        return False
    if first_difference(code_of(found), code_of(expected)):
        return False
    return _prose(content, found) <= _prose(written.encode(), expected)


def _prose(content: bytes, module: ast.Module) -> set[str]:
    tokens = tokenize.tokenize(io.BytesIO(content).readline)
    comments = (token.string for token in tokens if token.type == tokenize.COMMENT)
    bare = (node.value for node in ast.walk(module) if isinstance(node, ast.Expr))
    docstrings = (str(node.value) for node in bare if isinstance(node, ast.Constant))
    return _unspaced(comments) | _unspaced(docstrings)


def _unspaced(texts: Iterable[str]) -> set[str]:
    return {"".join(text.split()) for text in texts}
