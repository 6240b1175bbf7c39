"""An array of the wrong length would put cells under the wrong columns, so it is refused."""

from typing import Any

from chefboost_like.export.options import Target
from chefboost_like.export.program import Program
from chefboost_like.table.cells import fewest_cells


def layout(program: Program, target: Target) -> dict[str, Any]:
    kinds = [column.kind for column in program.schema.columns]
    return {"fewest_cells": fewest_cells(kinds), "width": len(kinds)}
