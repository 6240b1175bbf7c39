"""Python literals."""

from collections.abc import Iterable, Mapping

from chefboost_like.table.schema import Label


def comment(text: str) -> str:
    """Text on one line, with nothing that an editor would hide or a terminal obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def docstring(text: str) -> str:
    return comment(text.replace("\\", "\\\\").replace('"', '\\"'))


def literal(value: Label | None) -> str:
    if not isinstance(value, str):
        return repr(value)
    if '"' not in value and "\\" not in value and value.isprintable():
        return f'"{value}"'  # nearly every level, of which a model can list millions
    if '"' in value and "'" not in value:
        return repr(value)
    return f'"{docstring(value)}"'


def literals(values: Iterable[Label | None]) -> list[str]:
    return [literal(value) for value in values]


def entries(table: Mapping[str, str]) -> list[str]:
    return [f"{literal(key)}: {literal(value)}" for key, value in table.items()]
