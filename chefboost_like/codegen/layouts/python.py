"""The one-file Python export carries the same cell reader as a rule package."""

import ast
from pathlib import Path
from typing import Any

from chefboost_like.codegen.options import Target
from chefboost_like.codegen.program import Program
from chefboost_like.runtime import cells


def layout(program: Program, target: Target) -> dict[str, Any]:
    text = Path(cells.__file__).read_text("utf-8")
    imports = [
        node for node in ast.parse(text).body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    lines, start, stop = text.split("\n"), imports[0].lineno - 1, imports[-1].end_lineno
    return {
        "imports": "\n".join(lines[start:stop]),
        "reader": "\n".join(lines[stop:]).strip(),
        "columns": [column.to_json() for column in program.schema.columns],
    }
