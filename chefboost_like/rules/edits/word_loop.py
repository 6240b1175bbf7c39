"""Takes apart the statements of a table of words, of which only some parts can be edited."""

import ast
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from chefboost_like.rules.edits.source import Refusal, is_prose, shown

ADVICE = (
    "In a table of words, edit the dict or the number that is added to `total`. "
    "Put other rules in another file."
)


class WordLoop(NamedTuple):
    """`total = 0.0`, `for word in TEXT: total += TABLE.get(word, 0)`, `return START + total`."""

    text: ast.expr
    table: ast.expr
    start: ast.expr


def word_loop(rules: Sequence[ast.stmt]) -> WordLoop:
    for node, kind in zip_longest(rules, (ast.Assign, ast.For, ast.Return)):
        if node and type(node) is not kind:
            raise _refusal(node)
    match rules:
        case [ast.Assign([ast.Name("total")], ast.Constant(0)), ast.For() as loop, *_]:
            return WordLoop(loop.iter, _table(loop), _start(rules[-1]))
    raise _refusal(rules[0])


def _table(loop: ast.For) -> ast.expr:
    body = [node for node in loop.body if not is_prose(node)]
    if ast.unparse(loop.target) != "word" or loop.orelse or len(body) != 1:
        raise _refusal(loop)
    match body[0]:
        case ast.AugAssign(ast.Name("total"), ast.Add(), ast.Call(function, arguments, [])):
            match function, arguments:
                case ast.Attribute(table, "get"), [ast.Name("word"), ast.Constant(0)]:
                    return table
    raise _refusal(body[0])


def _start(last: ast.stmt) -> ast.expr:
    match last:
        case ast.Return(ast.Name("total")):
            return ast.Constant(0.0)
        case ast.Return(ast.BinOp(start, ast.Add(), ast.Name("total"))):
            return start
        case ast.Return(ast.BinOp(ast.Name("total"), ast.Add(), start)):
            return start
        case ast.Return(ast.BinOp(ast.Name("total"), ast.Sub(), start)):
            return ast.copy_location(ast.UnaryOp(ast.USub(), start), start)
    raise _refusal(last)


def _refusal(node: ast.stmt) -> Refusal:
    return Refusal(node, f"{shown(node)} cannot be followed. {ADVICE}")
