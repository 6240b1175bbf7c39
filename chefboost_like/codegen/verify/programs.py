"""Runs the Python, JavaScript and C exports."""

import json
import math
import os
import runpy
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from chefboost_like.codegen.options import SUFFIXES
from chefboost_like.codegen.templating import TEMPLATES
from chefboost_like.codegen.verify.base import Answer, Batch, Failure, Unavailable
from chefboost_like.table.schema import Column

C_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror")


def run_python(code: str, batch: Batch) -> list[Answer]:
    with _folder_with(code, "python") as folder:
        module = SimpleNamespace(**runpy.run_path(str(folder / "model.py")))

    def answer(row: dict[str, Any]) -> Answer:
        try:
            if not batch.labels:
                return [module.predict(row)]
            return [module.LABELS.index(module.predict(row)), *module.predict_proba(row).values()]
        except ValueError as error:
            return str(error)

    return list(map(answer, batch.records))


def run_javascript(code: str, batch: Batch) -> list[Answer]:
    if not (node := shutil.which("node")):
        raise Unavailable("Node.js is not installed")
    with _folder_with(code, "javascript") as folder:
        shutil.copy(TEMPLATES / "javascript" / "driver.mjs", folder)
        rows = [{name: _for_json(cell) for name, cell in row.items()} for row in batch.records]
        return _answers(_run([node, "driver.mjs"], folder, json.dumps(rows).encode()))


def _for_json(cell: Any) -> Any:
    """JSON has no infinity."""
    return str(cell) if cell in (math.inf, -math.inf) else cell


def run_c(code: str, batch: Batch) -> list[Answer]:
    compiler = c_compiler()
    batch.refuse_nul()
    texts = (map(_c_text, batch.columns, row, strict=True) for row in batch.rows)
    cells = "".join(f"{text}\0" for row in texts for text in row).encode()
    with _folder_with(code, "c") as folder:
        shutil.copy(TEMPLATES / "c" / "driver.c", folder)
        _run([*compiler, *C_FLAGS, "driver.c", "model.c", "-lm", "-o", "driver"], folder)
        return _answers(
            _run([str(folder / "driver"), str(batch.size), str(len(cells))], folder, cells)
        )


def c_compiler() -> list[str]:
    for command in (shlex.split(os.environ.get("CC", "")), ["cc"], ["gcc"], ["clang"]):
        if command and shutil.which(command[0]):
            return command
    raise Unavailable("no C compiler is installed")


def _c_text(column: Column, cell: Any) -> str:
    return repr(cell).replace(".", column.decimal) if isinstance(cell, float) else cell or ""


@contextmanager
def _folder_with(code: str, language: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        Path(folder, f"model{SUFFIXES[language]}").write_bytes(code.encode())
        yield Path(folder)


def _run(command: Sequence[str], folder: Path, given: bytes = b"") -> str:
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[:500]
        raise Failure(f"{Path(command[0]).name} ended with status {done.returncode}: {said}")
    return done.stdout.decode(errors="replace")


def _answers(output: str) -> list[Answer]:
    lines = filter(None, output.split("\n"))
    return [line[2:] if line[0] == "!" else list(map(float, line.split())) for line in lines]
