"""The constants that a rule may name: numbers, texts, dates and sets of them."""

import ast
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from operator import add, mul, neg, pos, sub, truediv
from typing import Any

from chefboost_like.rules.edits.source import Refusal, shown

_UNARY: Mapping[type, Any] = frozendict({ast.USub: neg, ast.UAdd: pos})
_BINARY: Mapping[type, Any] = frozendict(
    {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv}
)


def evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """A constant's value. Sets, tuples and lists all come back as tuples."""
    match node:
        case ast.Constant(value=None | str() | int() | float() as value):
            return value
        case ast.Name(id=name):
            if name not in names:
                raise Refusal(node, f"{name} is not defined. Text needs quotes around it.")
            return names[name]
        case ast.Set(elts=items) | ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(evaluate(item, names) for item in items)
        case ast.Dict(keys=[]):
            return ()
        case ast.Call(func=ast.Name(id="set"), args=[], keywords=[]) if "set" not in names:
            return ()
        case ast.Call(func=ast.Name(id="date"), args=[text], keywords=[]):
            if "date" not in names:
                raise Refusal(node, "date() works only in a test of a date column.")
            return _moment(text, evaluate(text, names))
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _UNARY:
            return _UNARY[type(sign)](number(operand, names))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _BINARY:
            try:
                return _BINARY[type(sign)](number(left, names), number(right, names))
            except ArithmeticError as error:
                raise Refusal(node, f"{shown(node)} has no value ({error}).") from None
    raise Refusal(node, f'{shown(node)} is not a number, a text, a set or date("2024-12-31").')


def number(node: ast.expr, names: Mapping[str, Any]) -> float:
    return as_number(node, evaluate(node, names))


def as_number(node: ast.expr, value: Any) -> float:
    if type(value) not in (int, float):
        raise Refusal(node, f"{shown(node)} stands where a number is needed.")
    if not abs(value) <= math.nextafter(math.inf, 0) or float(value) != value:
        raise Refusal(node, f"{shown(node)} is too large to be held exactly.")
    return float(value)


def _moment(node: ast.expr, text: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError, AttributeError:
        raise Refusal(node, f'{shown(node)} is not a date such as "2024-12-31".') from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
