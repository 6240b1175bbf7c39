"""Speed costs no safety: threads, forks, stray indices and a cache that cannot be written."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numba
import numpy as np
import pytest
from support import ROOT, contents, mixed_table, python

from chefboost_like import train
from chefboost_like.compiled.threads import usable_threads
from chefboost_like.growers.tuned import jobs

PRELUDE = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\nfrom support import *\n"


@pytest.mark.parametrize(
    ("rows", "classes", "options"),
    [(5000, 0, {}), (30_000, 3, {"epochs": 4}), (70_000, 0, {"loss": "huber", "epochs": 8})],
)
def test_the_rules_are_the_same_bytes_at_any_thread_count(monkeypatch, rows, classes, options):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    frame = mixed_table(rows, levels=300, classes=classes)
    for threads in (1, 2, 7):
        train(frame, threads=threads, max_leaves=6, **options).save(str(threads))
    assert contents("1") == contents("2") == contents("7")


def test_a_helper_waits_for_a_job_as_long_as_a_tree_is_under_way():
    await_job, board = numba.njit(nogil=True)(jobs.await_job.py_func), np.zeros(16, np.int64)
    assert await_job(board, 0) == 0
    board[jobs.UNDER_WAY] = 1
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(await_job, board, 0)
        wait([waiting], 0.2)
        board[jobs.NUMBER] = 7
    assert waiting.result() == 7


def test_threads_never_outnumber_the_cores():
    assert usable_threads(10_000) == usable_threads(None) <= os.cpu_count()


def test_the_command_reads_its_file_on_the_threads_asked_for():
    code = """
import pyarrow
boost(csv_file("x,y / a,2 / b,9", 3), "--threads", 1)
print(pyarrow.cpu_count())
"""
    assert python(PRELUDE + code).split() == ["1"]


def test_several_python_threads_train_and_score_at_once():
    frame = mixed_table(25_000)

    def run(_):
        return train(frame, epochs=30, learning_rate=0.2).predict(frame).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [run(0)] * 4


def test_a_forked_child_trains_and_scores_after_its_parent():
    code = """
import os, chefboost_like
mixed_table(70_000).to_csv("t.csv", index=False)
def run():
    model = chefboost_like.train("t.csv", epochs=20, learning_rate=0.2)
    print(model.predict("t.csv").sum(), flush=True)
run()
if not os.fork():
    run()
    os._exit(0)
sys.exit(os.wait()[1])
"""
    parent, child = python(PRELUDE + code).split()
    assert parent == child


def test_cached_kernels_give_the_same_answers_without_readying_the_compiler():
    code = """
import numba, chefboost_like
frame = mixed_table(3000)
model = chefboost_like.train(frame, epochs=30, learning_rate=0.2)
print(model.predict(frame).sum(), model.contributions(frame).abs().sum().sum())
print(chefboost_like.train(frame[:200], max_rules=6).predict(frame).sum())
print("numba.np.linalg" in sys.modules)
"""
    first, cached = (python(PRELUDE + code).split() for _ in range(2))
    assert cached == [*first[:3], "False"]


def test_kernels_run_with_no_cache_and_index_nothing_out_of_bounds():
    """Files stand where the cache folders would go, which stops even root from making them."""
    for name in ("chefboost_like", "templates"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path for path in Path("chefboost_like").rglob("") if path.is_dir()]:
        (folder / "__pycache__").touch()
    Path("home").touch()
    code = """
import logging, os, chefboost_like
assert chefboost_like.__file__.startswith(os.getcwd())
logging.basicConfig(stream=sys.stdout)
for rows, options in ((31, {}), (25_000, {"loss": "huber"}), (6000, {"max_leaves": 70})):
    frame = mixed_table(rows, levels=300)
    model = chefboost_like.train(frame, epochs=12, out="rules", **options)
    print(model.evaluate(frame)["r2"] > 0)
"""
    home = str(Path("home").resolve())
    environment = {key: value for key, value in os.environ.items() if "NUMBA" not in key}
    environment |= {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_BOUNDSCHECK": "1"}
    shown = python(PRELUDE + code, env=environment)
    assert shown.count("Compiling") == 1
    assert shown.split()[-2:] == ["True", "True"]
    assert not list(Path().rglob("*.nbi"))
