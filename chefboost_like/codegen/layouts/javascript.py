"""The lengths that a row's array can have, and the signs that a level's key makes plain."""

from typing import Any

from chefboost_like.codegen.options import Target
from chefboost_like.codegen.program import Program
from chefboost_like.runtime.cells import PLAIN_SIGNS, fewest_cells

_FULL_WIDTH = range(0xFF01, 0xFF5F)  # the template reads these by their range


def layout(program: Program, target: Target) -> dict[str, Any]:
    kinds = [column.kind for column in program.schema.columns]
    signs = {
        chr(code): chr(code).translate(PLAIN_SIGNS)
        for code in PLAIN_SIGNS
        if code not in _FULL_WIDTH
    }
    return {"fewest_cells": fewest_cells(kinds), "width": len(kinds), "signs": signs}
