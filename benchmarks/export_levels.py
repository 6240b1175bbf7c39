"""The size and time of each export for a table of 100,000 levels in 300 lines.

    python benchmarks/export_levels.py [POSTGRES_URL]

Each engine loads or compiles the export, and scores 10 rows, and then 20,000. A tenth of the cells
are in another letter case, and a tenth are unseen levels.
"""

import sys
import time

import numpy as np

from chefboost_like import Model
from chefboost_like.codegen.export import DIALECTS
from chefboost_like.codegen.verify import engines
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import ONE_OF, TreeBuilder
from chefboost_like.table.schema import Column, Schema

LEVELS, LINES = 100_000, 300


def main(server: str | None = None) -> None:
    random = np.random.default_rng(0)
    builder = TreeBuilder()
    for line, codes in enumerate(np.array_split(random.permutation(LEVELS) + 1, LINES)):
        builder.split(ONE_OF, 0, members=codes.tolist())
        builder.leaf(line + 0.5)
    builder.leaf(0.0)
    shop = Column("shop", "category", tuple(f"Shop {number}" for number in range(LEVELS)))
    schema = Schema((shop,), Column("y", "number"))
    history = History("tables", "squared", 1, "rmse")
    model = Model(Ensemble(schema, "identity", (builder.build(is_table=True),), history))
    cells = random.choice(shop.levels, 20_000).tolist()
    cells[::10] = [cell.upper() for cell in cells[::10]]
    cells[1::10] = [f"{cell}x" for cell in cells[1::10]]
    expected = model.predict([[cell] for cell in cells]).tolist()

    print("| Export | Size | 10 rows | 20,000 rows |\n|---|---|---|---|")
    for engine in ("python", "javascript", "c", *DIALECTS):
        if engine == "postgres" and not server:
            continue
        if engine in DIALECTS:
            code = model.export("sql", dialect=engine, table=engines.TABLE, keep=engines.ROW)
        else:
            code = model.export(engine)
        run = getattr(engines, f"run_{engine}")
        figures = [engine, f"{len(code) / 1e6:.0f} MB"]
        for rows in (10, len(cells)):
            given = engines.InputRows([shop], [cells[:rows]], rows, ())
            start = time.perf_counter()
            answers = run(code, given, *([server] if engine == "postgres" else []))
            figures.append(f"{time.perf_counter() - start:.1f} s")
            assert [answer[0] for answer in answers] == expected[:rows]
        print(f"| {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
