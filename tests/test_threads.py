"""Speed costs no safety: threads, quotas, forks, stray indices and a damaged cache."""

import importlib
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
import pytest
from support import GOLF, ROOT, boost, contents, mixed_table, python

from chefboost_like import threads, train
from chefboost_like.fit.histogram import helper_threads
from chefboost_like.threads import usable_threads

PRELUDE = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\nfrom support import *\n"


@pytest.fixture
def cgroups(monkeypatch, tmp_path):
    """A machine of 64 cores, and a function that lays out its cgroup files."""

    def lay_out(membership, files):
        Path("membership").write_text(membership)
        for name, text in files.items():
            Path("cgroup", name).parent.mkdir(parents=True, exist_ok=True)
            Path("cgroup", name).write_text(f"{text}\n")

    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path / "cgroup")
    threads._cpu_quotas.cache_clear()
    yield lay_out
    threads._cpu_quotas.cache_clear()


@pytest.mark.parametrize(
    ("rows", "classes", "options"),
    [(5000, 0, {}), (30_000, 3, {"epochs": 4}), (70_000, 0, {"loss": "huber", "epochs": 8})],
)
def test_the_rules_are_the_same_bytes_at_any_thread_count(cgroups, rows, classes, options):
    frame = mixed_table(rows, levels=300, classes=classes)
    for count in (1, 2, 7):
        train(frame, threads=count, max_leaves=6, **options).save(str(count))
    assert contents("1") == contents("2") == contents("7")


def test_a_helper_waits_for_a_job_as_long_as_a_tree_is_under_way():
    await_job = numba.njit(nogil=True)(helper_threads.await_job.py_func)
    signals = np.zeros(16, np.int64)
    assert await_job(signals, 0) == 0
    signals[helper_threads.UNDER_WAY] = 1
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(await_job, signals, 0)
        wait([waiting], 0.2)
        signals[helper_threads.NUMBER] = 7
    assert waiting.result() == 7


def test_threads_never_outnumber_the_cores():
    assert usable_threads(10_000) == usable_threads(None) <= os.cpu_count()


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "25000 10000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/", {"cpu.max": ""}, 64),
        ("0::/jobs/a:b", {"jobs/a:b/cpu.max": "400000 100000"}, 4),
        ("0::/jobs/a", {"jobs/cpu.max": "300000 100000", "jobs/a/cpu.max": "800000 100000"}, 3),
        ("0::/jobs/a", {"jobs/b/cpu.max": "100000 100000"}, 64),
        ("4:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu", 500_000), 5),
        ("3:cpuset:/\n1:cpu:/job", version_1("cpu", -1) | version_1("cpu/job", 600_000), 6),
        ("1:cpu:/", version_1("cpu", -1), 64),
    ],
)
def test_threads_keep_to_the_cpu_quota(cgroups, membership, files, cores):
    cgroups(membership, files)
    assert usable_threads(None) == usable_threads(100) == cores
    assert usable_threads(1) == 1


@pytest.fixture
def arrow_on_all_cores():
    before = pa.cpu_count()
    pa.set_cpu_count(64)
    yield
    pa.set_cpu_count(before)


def test_training_reads_within_the_cpu_quota(cgroups, arrow_on_all_cores):
    cgroups("0::/", {"cpu.max": "300000 100000"})
    boost(GOLF)
    assert pa.cpu_count() == 3


@pytest.mark.parametrize("command", ["predict", "evaluate", "explain", "report"])
def test_other_commands_read_within_the_cpu_quota(cgroups, arrow_on_all_cores, command):
    cgroups("0::/", {"cpu.max": "300000 100000"})
    train(GOLF, out="rules")
    boost(command, "rules", GOLF)
    assert pa.cpu_count() == 3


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


KERNEL = """
from chefboost_like.compiled.jit import kernel

@kernel
def scaled(number):
    return 2 * number
"""


def run_kernel(number=21):
    """The answer of a newly imported kernel, and whether it came from the cache."""
    sys.modules.pop("doubling", None)
    scaled = importlib.import_module("doubling").scaled
    return scaled(number), bool(scaled.stats.cache_hits)


@pytest.fixture
def cache_files(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    Path("doubling.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    assert run_kernel() == (42, False)
    assert run_kernel() == (42, True)
    return list(Path("cache").rglob("*.nb?"))


def with_a_flipped_bit(content):
    changed = bytearray(content)
    changed[content.find(b"ELF") + 80] ^= 1  # in the machine code
    return changed


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-9], lambda whole: bytes(len(whole)), with_a_flipped_bit],
    ids=["empty", "cut short", "zeros", "one bit"],
)
def test_a_damaged_cache_file_is_a_miss_and_is_replaced(cache_files, damage):
    for file in cache_files:
        file.write_bytes(damage(file.read_bytes()))
        file.chmod(0o444)
    assert run_kernel() == (42, False)
    assert run_kernel() == (42, True)


def test_a_cache_file_that_cannot_be_read_or_replaced_is_a_miss(cache_files):
    for file in cache_files:
        file.unlink()
        file.mkdir()
    assert run_kernel() == (42, False)


def test_a_cached_kernel_serves_only_its_own_types_and_source(cache_files):
    assert run_kernel(0.25) == (0.5, False)
    assert run_kernel() == (42, True)
    Path("doubling.py").write_text(KERNEL.replace("2 *", "30 *"))
    assert run_kernel() == (630, False)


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
    assert not list(Path().rglob("*.nbc"))
