"""A leaf with a slope as an expression, which reads alike in SQL, JavaScript and C."""

from collections.abc import Callable

from chefboost_like.codegen.outline import Step, iso_date, short

type NumberWriter = Callable[[float], str]


def sloped_value(
    step: Step, cell: str, amount: NumberWriter, bound: NumberWriter, product: str = "{}"
) -> str:
    """`value + rise * (cell - knot) / unit`. Moving a sign to its operator changes no bit.

    `amount` must write a floating-point number, so that no division is one of integers. `bound`
    writes a knot as a threshold is written. `product` is a format for all that follows the value.
    """
    assert step.slope
    column, knot, rise, unit = step.slope
    date = f" /* {iso_date(knot)} */" if column.kind == "date" else ""
    distance = f"({cell} {'+' if knot < 0 else '-'} {bound(abs(knot))}{date})" if knot else cell
    per_unit = "" if unit == 1 else f" / {short(float(unit))}"
    term = product.format(f"{amount(abs(rise))} * {distance}{per_unit}")
    return f"{amount(float(step.value))} {'-' if rise < 0 else '+'} {term}"
