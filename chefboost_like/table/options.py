"""What the user can say about a table: how its text is read, and what its columns are for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from chefboost_like.errors import OptionError

TASKS = ("auto", "regression", "classification")
_SEPARATOR_NAMES = frozendict(
    {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
)


def _option(help: str, type: type = str, **more: Any) -> Any:
    return field(default=None, metadata={"help": help, "type": type, **more})


@dataclass(frozen=True)
class Format:
    """Settles how a file is read. Whatever is left as None is found from the file."""

    encoding: str | None = _option("Encoding of a text file, such as cp1252.", metavar="NAME")
    sheet: str | None = _option("Sheet of a workbook, by name or number from 1.", metavar="NAME")
    separator: str | None = _option("Character between fields, or 'tab'.", metavar="CHAR")
    header: int | None = _option(
        "Line that holds the column names; 0 if there is none.", int, metavar="LINE"
    )
    decimal: str | None = _option("Decimal mark in numbers like 1,234.", choices=(".", ","))
    date_order: str | None = _option(
        "Order of day, month and year in dates like 01/02/2024.", choices=("dmy", "mdy", "ymd")
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            choices = option.metadata.get("choices")
            if choices and value is not None and value not in choices:
                raise OptionError(f"{option.name} must be one of {choices}, not {value!r}")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise OptionError(f"header must be a line number or 0, not {self.header!r}")
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise OptionError(f"separator must be one ASCII character or 'tab', not {mark!r}")
            object.__setattr__(self, "separator", mark)


@dataclass(frozen=True)
class Roles:
    """What columns are for. Names match whatever their case, spacing or coding of accents."""

    target: str | None = None  # the last column by default
    task: Literal["auto", "regression", "classification"] = "auto"
    weight: str | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    monotone: Sequence[str] = ()  # their numbers are never taken for codes

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise OptionError(f"task must be one of {TASKS}, not {self.task!r}")
        for role in ("categorical", "numeric", "ignore", "monotone"):
            names = getattr(self, role)
            if isinstance(names, str):
                names = [names]
            object.__setattr__(self, role, () if names is None else tuple(map(str, names)))


DEFAULT_FORMAT = Format()


MAX_COLUMNS = 20_000
MAX_LEVELS = 1_000_000
MAX_CLASSES = 1_000
MAX_CELL_LENGTH = 100_000  # characters; below the csv module's own limit on a field
MAX_LINE_BYTES = 16_000_000  # 800 bytes for each column of the widest table

# Real tables pack 3 to 50 times smaller, and a file made to fill the memory about 1,000 times.
MAX_UNPACKING = 250
FREELY_UNPACKED_BYTES = 64_000_000  # so little fits in memory, however well it was packed

# A sheet is held as the whole rectangle from A1 to its last value, at 32 bytes for each cell.
MAX_SPARSE_SHEET_CELLS = 5_000_000
