"""The size and time of each export for a table of 100,000 levels, and one of 2,000 words.

    python benchmarks/export_levels.py [POSTGRES_URL]

Each engine loads or compiles the export, and scores 10 rows, and then 20,000. A tenth of the cells
are in another letter case, and a tenth are unseen levels. A text has 15 words.
"""

import sys
import time
from dataclasses import replace
from string import ascii_lowercase

import numpy as np

from chefboost_like import Model
from chefboost_like.codegen.export import DIALECTS
from chefboost_like.codegen.verify import engines
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.tree import ONE_OF, Tree, TreeBuilder, WordValues
from chefboost_like.table.schema import Column, Derived, Schema

LEVELS, LINES, WORDS = 100_000, 300, 2000


def model_of(column: Column, table: Tree, derived: tuple[Derived, ...] = ()) -> Model:
    schema = Schema((column,), Column("y", "number"), derived=derived)
    return Model(Ensemble(schema, "identity", (table,), History("tables", "squared", 1, "rmse")))


def levels(random: np.random.Generator) -> tuple[Model, list[str]]:
    builder = TreeBuilder()
    for line, codes in enumerate(np.array_split(random.permutation(LEVELS) + 1, LINES)):
        builder.split(ONE_OF, 0, members=codes.tolist())
        builder.leaf(line + 0.5)
    builder.leaf(0.0)
    shop = Column("shop", "category", tuple(f"Shop {number}" for number in range(LEVELS)))
    cells = random.choice(shop.levels, 20_000).tolist()
    cells[::10] = [cell.upper() for cell in cells[::10]]
    cells[1::10] = [f"{cell}x" for cell in cells[1::10]]
    return model_of(shop, builder.build(is_table=True)), cells


def words(random: np.random.Generator) -> tuple[Model, list[str]]:
    known = sorted({"".join(random.choice(list(ascii_lowercase), 6)) for _ in range(3000)})
    memo = Column("memo", "text")
    feature = Derived.of("words", [0], [memo], random.choice(known, WORDS, False).tolist())
    builder = TreeBuilder()
    builder.leaf(0.0)
    codes = np.arange(WORDS)
    values = WordValues(1, codes, random.normal(size=WORDS).round(2), codes)
    table = replace(builder.build(is_table=True), words=values)
    texts = random.choice(known, (20_000, 3, 5)).tolist()
    cells = [", ".join(map(" ".join, text)).capitalize() + "." for text in texts]
    return model_of(memo, table, (feature,)), cells


def measure(model: Model, cells: list[str], server: str | None) -> None:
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
        figures = [engine, f"{len(code) / 1e6:.2g} MB"]
        for rows in (10, len(cells)):
            given = engines.InputRows(model.schema.columns, [cells[:rows]], rows, ())
            start = time.perf_counter()
            answers = run(code, given, *([server] if engine == "postgres" else []))
            figures.append(f"{time.perf_counter() - start:.1f} s")
            assert [answer[0] for answer in answers] == expected[:rows]
        print(f"| {' | '.join(figures)} |", flush=True)


def main(server: str | None = None) -> None:
    for make in (levels, words):
        measure(*make(np.random.default_rng(0)), server)


if __name__ == "__main__":
    main(*sys.argv[1:])
