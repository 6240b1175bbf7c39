"""The time for one row in the C export, against LightGBM's single-row calls in the same run.

    python benchmarks/c_export.py [TABLE ...]

Each TABLE is one of the main suite whose target is an amount.
Both models have 100 trees of up to 31 leaves. The export is given text for its categories, and
LightGBM is given codes. Its C call is LGBM_BoosterPredictForMatSingleRowFast, made from C.
"""

import ctypes
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import lightgbm
import numpy as np
from data import Bench, large, suite
from learners import lightgbm_model

import chefboost_like
from chefboost_like.codegen.program import Program
from chefboost_like.codegen.verify.engines import C_FLAGS, c_compiler

ROWS, TREES, LEAVES, REPEATS = 5000, 100, 31, 7
LOOPS = """
#include "model.c"
static model_row rows[ROWS];
void prepare(const char *const *cells) {
    for (int n = 0; n < ROWS; n++) model_read_row(rows + n, cells + n * MODEL_COLUMNS);
}
void ours(double *out) {
    for (int n = 0; n < ROWS; n++) out[n] = model_predict(rows + n);
}
void theirs(int (*call)(void *, const void *, int64_t *, double *), void *config,
            const double *cells, int width, double *out) {
    int64_t count;
    for (int n = 0; n < ROWS; n++) call(config, cells + n * width, &count, out + n);
}
"""


def compiled(model: chefboost_like.Model, folder: str) -> ctypes.CDLL:
    model.export("c", Path(folder, "model.c"))
    Path(folder, "loops.c").write_text(LOOPS)
    options = [*C_FLAGS, "-O2", "-shared", "-fPIC", f"-DROWS={ROWS}", "-o", "loops.so"]
    subprocess.run([*c_compiler(), *options, "loops.c", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(Path(folder, "loops.so")))


def our_loop(loops: ctypes.CDLL, model: chefboost_like.Model, rows: Bench):
    names = [each.name for each in Program(model.ensemble).inputs]
    texts = [str(cell).encode() for row in rows.x[names].itertuples(index=False) for cell in row]
    cells, out = (ctypes.c_char_p * len(texts))(*texts), np.zeros(ROWS)
    loops.prepare(cells)
    loops.ours(out.ctypes)
    np.testing.assert_allclose(out, model.predict(rows.x), rtol=1e-9)
    return lambda held=cells: loops.ours(out.ctypes)


def their_loops(loops: ctypes.CDLL, booster: lightgbm.Booster, rows: Bench):
    codes = rows.x.assign(**{name: rows.x[name].cat.codes for name in rows.categories})
    cells, out = np.ascontiguousarray(codes, float), np.zeros(ROWS)
    library, config, width = lightgbm.basic._LIB, ctypes.c_void_p(), cells.shape[1]
    library.LGBM_BoosterPredictForMatSingleRowFastInit(
        booster._handle, 0, 0, -1, 1, width, b"num_threads=1", ctypes.byref(config)
    )
    call = library.LGBM_BoosterPredictForMatSingleRowFast
    loops.theirs(call, config, cells.ctypes, width, out.ctypes)
    np.testing.assert_allclose(out, booster.predict(rows.x))
    return (
        lambda: loops.theirs(call, config, cells.ctypes, width, out.ctypes),
        lambda: [booster.predict(row[None], num_threads=1) for row in cells],
    )


def compare(table: Bench) -> None:
    rows = table.take(np.random.default_rng(0).integers(len(table.y), size=ROWS))
    model = chefboost_like.train(table.x.assign(target=table.y), epochs=TREES, max_leaves=LEAVES)
    booster = lightgbm_model(table, n_estimators=TREES, num_leaves=LEAVES).booster_
    with tempfile.TemporaryDirectory() as folder:
        loops = compiled(model, folder)
        runs = [our_loop(loops, model, rows), *their_loops(loops, booster, rows)]
        times = [[timeit.timeit(run, number=1) for run in runs] for _ in range(REPEATS)]
    ours, in_c, in_python = np.min(times, axis=0) / ROWS * 1e6
    print(
        f"{table.name:10} export {ours:5.2f} µs   LightGBM from Python {in_python:5.1f} µs "
        f"({ours / in_python:.3f})   from C {in_c:5.2f} µs ({ours / in_c:.2f})"
    )


if __name__ == "__main__":
    for table in suite("main", tuple(sys.argv[1:]) or ("diamonds", "insteval")):
        compare(table)
    if not sys.argv[1:]:
        compare(large(50_000))
