"""How an imported rule folder follows changes to its files, with the standard library alone.

Every rule folder holds a copy of this file. `predict` runs the rule files and needs none of it,
but reasons are worked out from the trees in model.json.
"""

import ast
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def digest(content: bytes) -> str:
    """A checkout that changes the line endings keeps the digest."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def with_edits(
    saved: dict[str, Any],
    files: Mapping[str, tuple[bytes, dict[str, Any]]],
    with_new_tests: Callable[[Any, Mapping[str, bytes], str], Any],
) -> Any:
    """model.json's content for the rules as they run. A new layout or value is followed here.

    `files` has each rule file's bytes and its module's names, by name and in the trees' order.
    Any other change is left to `with_new_tests`, with the changed files and that one's name.
    """
    trees, shares = list(saved["trees"]), {}
    changed = {
        name: text for name, (text, _) in files.items() if digest(text) != saved["files"][name]
    }
    for number, (name, (source, names)) in enumerate(files.items()):
        if name in changed:
            trees[number] = _with_values(saved, number, _read(source, names))
            if not trees[number]:
                return with_new_tests(saved, changed, name)
    if "shares" in saved:  # a leaf with a new label is sure of it
        labels = (entry[1] for entry in trees[0] if len(entry) == 2)
        shares["shares"] = [
            old if old.index(max(old)) == label else [float(at == label) for at in range(len(old))]
            for old, label in zip(saved["shares"], labels, strict=True)
        ]
    return saved | shares | {"trees": trees}


def _with_values(saved: Mapping[str, Any], number: int, steps: list[Any]) -> list[Any]:
    """A tree with the values that its file returns. Empty if anything else differs."""
    columns, entries = saved["schema"]["columns"], []
    labels = saved["schema"]["labels"] if saved["link"] == "shares" else ()
    if len(steps) != len(saved["trees"][number]):
        return []
    for step, entry in zip(steps, saved["trees"][number], strict=True):
        if len(entry) > 2 and step == _asked(columns[entry[2]], *entry[3:]):
            entries.append(entry)
        elif len(entry) == 2 and (step in labels if labels else type(step) in (int, float)):
            entries.append([entry[0], labels.index(step) if labels else step])
        else:
            return []
    return entries


def _read(source: bytes, names: dict[str, Any]) -> list[Any]:
    """The tests and values of a rule file, in any layout."""
    functions = {getattr(node, "name", ""): node for node in ast.parse(source).body}
    body = getattr(functions.get("findDecision"), "body", [ast.Pass()])
    opening, *rules = body[isinstance(body[0], ast.Expr) :]  # past a docstring
    reads_row = ast.unparse(opening) == "row = obj if clean else Row(obj)"
    return list(_statements(rules, names)) if reads_row else []


def _statements(block: Sequence[ast.stmt], names: dict[str, Any]) -> Iterator[Any]:
    for node in block:
        if isinstance(node, ast.If) and not node.orelse and isinstance(node.body[-1], ast.Return):
            yield _question(node.test, names)
            yield from _statements(node.body, names)
        elif isinstance(node, ast.Return) and node.value and node is block[-1]:
            yield _constant(node.value, names)
        else:
            yield node


def _question(test: ast.expr, names: dict[str, Any]) -> Any:
    match test:
        case ast.Call(ast.Name("isnan"), [ast.Subscript(ast.Name("row"), ast.Constant(name))]):
            return name, "gap", 0.0
        case ast.Compare(ast.Subscript(ast.Name("row"), ast.Constant(name)), [sign], [operand]):
            value = _constant(operand, names)
            if isinstance(sign, ast.Eq | ast.Is | ast.In):
                return name, "in", value if isinstance(sign, ast.In) else frozenset([value])
            if isinstance(sign, ast.Lt | ast.GtE) and isinstance(value, int | float):
                value = math.nextafter(value, -math.inf)
            signs = {ast.LtE: "<=", ast.Lt: "<=", ast.Gt: ">", ast.GtE: ">"}
            return name, signs.get(type(sign)), value
    return test


def _constant(node: ast.expr, names: dict[str, Any]) -> Any:
    """The file has been imported already, so this runs nothing that it would not."""
    try:
        value = eval(compile(ast.Expression(node), "<rule>", "eval"), names)
    except NameError:  # it depends on the row
        return node
    return frozenset(value) if isinstance(value, set | list | tuple) else value


def _asked(column: Mapping[str, Any], sign: str, operand: Any) -> Any:
    """A test of model.json in the form that `_question` gives."""
    if sign == "in":
        operand = {column["levels"][code - 1] if code else None for code in operand}
    return column["name"], sign, operand
