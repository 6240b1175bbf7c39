"""Brings a folder of format 1 to format 2.

Format 1 recorded only a digest of each whole file. Its fixed code and its comments were the same
in every folder but for a few names, so what format 2 records of them is listed here.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from chefboost_like.codegen.languages.python import comment, docstring
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.edits.source import parse, prose_digest, syntax_digest
from chefboost_like.table.schema import upgraded_from_format_1

_COPIED_CODE = {
    "cells.py": {
        "imports": "collections.abc.Callable collections.abc.Iterable collections.abc.Mapping "
        "collections.abc.Sequence contextlib.suppress datetime.date datetime.datetime "
        "datetime.timedelta functools.cache functools.lru_cache math.inf math.isinf math.nan re "
        "string.ascii_lowercase string.ascii_uppercase sys.intern typing.Any unicodedata",
        "statements": "f91d62bc bba57676 682af24c 30a9770b 4e0cca28 c046b4d0 0352128e 9840a7d5 "
        "5e9edb9f b977e419 ef6ad778 84267d54 973f0542 3374c8a5 ab6808ab abc3894e ad0c578e e24b657e "
        "440e2602 8ca49872 dff24b79 c80a5841 e5253851 34732600 442207e9 f2348725 b45e8886 53ba11da "
        "8670ee9e 7f7adc7e e6e5149f bee01428 edf2e4ed d59b503f eb74a6fe",
    },
    "changes.py": {
        "imports": "ast collections.abc.Callable collections.abc.Iterator collections.abc.Mapping "
        "collections.abc.Sequence hashlib math typing.Any",
        "statements": "85353da4 cc7aebac fa06f8b8 0e391c5d 6c387cf0 ea4e54f6 5f452a44 48c48468",
    },
    "shapley.py": {
        "imports": "collections.abc.Iterator collections.abc.Mapping collections.abc.Sequence "
        "functools.cache math typing.Any typing.NamedTuple",
        "statements": "65a5ba92 6f83c4c5 6eea5399 3022bc6b 0878176a 27ebb85a bac85a1e e8e759ac "
        "b87365ea 2f27b7e5 b3b3df27 d60cb20e 1b0a1f9e c6a26f44 87d645c6",
    },
}
_COPIED_PROSE = {"cells.py": "11e8a2d9", "changes.py": "9e05aba2", "shapley.py": "ec6a3680"}
COPIED_FILES = tuple(_COPIED_CODE)

# For each way to combine trees, the functions of __init__.py that predict, and its `reasons`.
_COMBINING = {
    "identity": ("b8047a50 d239a938", "0766ae35"),
    "exp": ("b8047a50 de2f8d90", "0766ae35"),
    "logistic": ("b8047a50 91478601 d4fb177c", "18e4e11f"),
    "softmax": ("fca04b43 12398c1a bd0754f8", "71465322"),
    "mean": ("e699284b d239a938", "0766ae35"),
    "votes": ("91baec94 2b42e6c3 bd0754f8", "71465322"),
    "one tree of labels": ("b5f52f67 2b42e6c3 a54bd00f", "71465322"),
}
_CELL_READERS = frozendict(category="c6fa0622", number="c3129ce4", date="c1101944")

# The comments and docstrings of __init__.py and of the reader that name nothing of the model's.
_FIXED_PROSE = (
    "00a0a7dc 104679e2 1fe6c0a9 3374dc98 4b05d720 6d2a88db 84701d46 a47593c9 b31a2d2c d0d178aa "
    "d4ba66c2 d4c308cf d4cd95e6 dbb9a820 e3d68dde e4520237 e6388035 ef51032f fa5e9383"
)
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?")


def upgraded(data: Mapping[str, Any]) -> dict[str, Any]:
    """The content of model.json in format 2, but for the prose that `is_own_prose` knows."""
    return {
        **data,
        "version": 2,
        "schema": upgraded_from_format_1(data["schema"]),
        "code": _COPIED_CODE | {"__init__.py": _package_code(data)},
        "readers": [_reader_code(data["schema"]["columns"])] * len(data["trees"]),
        "prose": _COPIED_PROSE,
    }


def _digest(statement: str) -> str:
    return syntax_digest(*parse(statement).body)


def _reader_code(columns: list[dict[str, Any]]) -> dict[str, str]:
    kinds = {column["kind"] for column in columns}
    imports = []
    statements = ["4c6fda3b", "f52e415b"]  # the opening of findDecision, and Row
    statements += [reader for kind, reader in _CELL_READERS.items() if kind in kinds]
    if "date" in kinds:
        imports += ["datetime.UTC", "datetime.datetime", "functools.lru_cache"]
    if "date" in kinds or "number" in kinds:
        imports += ["math.isnan", "math.nan"]
        statements.append("0969264b")  # GAPS
    readers = []
    spellings = {}
    for column in columns:
        name = column["name"]
        readers.append(f"{name!r}: {None if column['kind'] == 'unused' else column['kind']}")
        for text, level in sorted(dict(column.get("spellings", {})).items()):
            spellings[name, text] = level
    statements.append(_digest(f"COLUMNS = {{{', '.join(readers)}}}"))
    statements.append(_digest(f"SPELLINGS = {spellings!r}"))
    return {"imports": " ".join(imports), "statements": " ".join(statements)}


def _package_code(data: Mapping[str, Any]) -> dict[str, str]:
    link = data["link"]
    one_tree = data["history"]["method"] == "tree"
    imports = "functools.cache importlib.machinery.SourceFileLoader json pathlib.Path "
    imports += "types.ModuleType warnings zlib"
    if link not in ("identity", "shares"):
        imports += " math"
    if link == "shares":
        functions, reasons = _COMBINING["one tree of labels" if one_tree else "votes"]
    else:
        functions, reasons = _COMBINING["mean" if "weights" in data else link]

    statements = ["0e8f9165 8c818c1e d0dc43e3"]  # FOLDER, _SAVED, _SOURCES
    if data["schema"]["labels"]:
        statements.append(_digest(f"LABELS = {tuple(data['schema']['labels'])!r}"))
    statements.append("15176c99 d5918872 c58e58bf")  # _Loader, _load, _columns
    files = f'[_load(f"rules{{number}}") for number in range({len(data["trees"])})]'
    statements.append(_digest('_files = [_load("rules")]' if one_tree else f"_files = {files}"))
    if "weights" in data:
        statements.append("664c6348")  # WEIGHTS
    statements.append("ef836401 96fee9f5")  # TREES, read_row
    statements += [functions, "1ecc1b11 0401b4c0", reasons]  # _with_new_tests, _explainer
    return {"imports": imports, "statements": " ".join(statements)}


def is_own_prose(pieces: list[bytes], model: Ensemble) -> bool:
    """Whether training wrote all these comments and docstrings of a rule file or __init__.py."""
    written = set(map(_shape, [*_docstrings(model), *_comments(model)]))
    varying = (piece for piece in pieces if prose_digest(piece) not in _FIXED_PROSE.split())
    return all(_shape(piece.decode(errors="replace")) in written for piece in varying)


def _shape(text: str) -> str:
    return _NUMBER.sub("0", "".join(text.split()))


def _comments(model: Ensemble) -> Iterator[str]:
    yield from ("1 row", "2 rows")
    for column in model.schema.columns:
        name = comment(column.name)
        yield f"of {name}"
        others = [f"any other {name}", f"a later {name}", f"that or an earlier {name}"]
        others += [f"{name} {sign} 0" for sign in ("<", "<=", ">", ">=")]
        for other in others:
            for words in (other, f"{other}, or a gap"):
                yield from (words, f"{words}:", f"1 row: {words}", f"2 rows: {words}")


def _docstrings(model: Ensemble) -> Iterator[str]:
    name = docstring(model.schema.target.name)
    labels = [docstring(str(label)) for label in model.schema.labels]
    for files in ("file", "files"):
        yield (
            f"Predicts {name} from the 0 rule {files} in this folder. predict(row) takes a mapping "
            "by column name, or a list in the table's column order. Cells may be raw text, such as "
            "csv.DictReader gives. reasons(row) says which columns moved the score. Only the "
            "standard library is needed."
        )
    meanings = [
        f"an amount of {name}.",
        f"an amount of {name}. The prediction is the sum of all trees.",
        f"an amount of {name}. The prediction is the mean of all trees.",
        f"an amount of log({name}). The prediction is exp(total), where total sums all trees.",
        f"a label of {name}.",
        f"a label of {name}. Its vote has a weight of 0. The heaviest label wins.",
    ]
    if len(labels) == 2:
        meanings.append(
            f"log-odds that {name} is {labels[1]} and not {labels[0]}. The probability of "
            f"{labels[1]} is 1 / (1 + exp(-total)), where total sums all trees."
        )
    for label in labels:
        meanings.append(
            f"points for {name} being {label}. The trees take the 0 classes in turn. A class's "
            "score sums its trees. A class's probability is exp(score) over the sum of exp(score) "
            "for all classes."
        )
    for meaning in meanings:
        yield f"{name}: tree 0 of 0. It returns {meaning}"
