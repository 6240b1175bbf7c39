"""Training on a real local cluster gives the very bytes of one machine."""

import asyncio
import os
import signal
import socket
import ssl
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from cluster_support import QUIET, assert_same
from distributed import Client, LocalCluster, Worker
from support import (
    GOLF,
    ROOT,
    boost,
    contents,
    crossed_table,
    customer_table,
    mixed_table,
    ordered_table,
    python,
)

from chefboost_like import BoostClassifier, BoostError, BoostRegressor, train
from chefboost_like.cluster.connection import connected
from chefboost_like.training.callbacks import Callback


@pytest.mark.parametrize(
    ("classes", "partitions", "options"),
    [
        (0, 1, {"max_leaves": 3, "epochs": 6, "cv": 2}),
        (0, 7, {"epochs": 3, "loss": "huber", "monotone": {"size": "up"}}),
        (0, 2, {"epochs": 3, "weight": "w", "loss": "quantile", "quantile": 0.8}),
        (2, 5, {"epochs": 3, "class_weight": "balanced", "weight": "w"}),
        (3, 4, {"epochs": 2, "max_depth": 3, "categorical": "floor"}),
    ],
)
def test_the_folder_is_that_of_one_machine(client, classes, partitions, options):
    frame = mixed_table(3000, levels=300, classes=classes).sort_values("y", ignore_index=True)
    frame.insert(0, "w", np.arange(3000) % 4 / 3)
    frame.loc[5:400:9, "y"] = None
    assert_same(frame, partitions, **options)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {"weight": "w", "monotone": {"size": "up"}, "max_leaves": 3, "learning_rate": 1}),
        (0, {"method": "tables", "loss": "quantile", "quantile": 0.8, "weight": "w"}),
        (3, {"method": "tables", "class_weight": "balanced"}),
    ],
)
def test_tables_are_those_of_one_machine(client, classes, options):
    frame = mixed_table(1200, classes=classes).drop(columns="day")
    frame.insert(0, "w", np.arange(1200) % 4 / 3)
    training = frame[:900].sort_values("y", ignore_index=True)
    model = assert_same(training, validation=frame[900:], **options)
    assert model.ensemble.trees[0].is_table


def test_rules_that_multiply_are_chosen_and_continued_as_on_one_machine(client):
    frame = ordered_table()
    frame["y"] = np.exp(frame["y"] / 30 + frame["is_new"])
    first = assert_same(frame, method="tables", cv=2)
    assert first.ensemble.link == "exp"
    assert_same(frame.assign(y=2 * frame["y"]), method="tables", cv=2, init=first)


@pytest.mark.parametrize("classes", [0, 2])
def test_validation_rows_and_continued_training(client, classes):
    held_out = mixed_table(300, seed=1, levels=60, classes=classes)
    first = assert_same(mixed_table(classes=classes), epochs=3, validation=held_out)
    assert_same(mixed_table(seed=2, levels=60, classes=classes), epochs=2, init=first)


@pytest.mark.parametrize("group", [None, "customer"])
def test_rows_are_held_out_together_as_on_one_machine(client, group):
    model = assert_same(customer_table(2000, 5), epochs=3, max_leaves=4, group=group)
    assert "kept together" in model.history.held_out_on
    assert model.schema.columns[-1].kind == "unused"


def test_grouped_rows_may_have_validation_rows(client):
    frame, held_out = (customer_table(seed=seed).astype({"y": float}) for seed in (0, 1))
    assert_same(frame, epochs=2, group="customer", task="regression", validation=held_out)


def test_outliers_and_ordered_levels_are_as_on_one_machine(client):
    frame = ordered_table()
    frame.loc[700, "y"] = 1e7
    frame.loc[::9, "grade"] = None
    model = assert_same(frame, epochs=3, monotone={"is_new": "up"})
    assert model.history.training[-1] < 20


def test_crossed_columns_are_found_as_on_one_machine(client):
    model = assert_same(crossed_table(), epochs=8, learning_rate=0.7, max_leaves=16)
    assert model.evaluate(crossed_table(seed=1))["mse"] < 0.5  # it is 1 without the crossing


def test_what_the_sample_misses_is_still_learnt(client, monkeypatch):
    monkeypatch.setattr("chefboost_like.cluster.survey._SAMPLE_ROWS", 60)
    frame = mixed_table(4000).assign(y=np.arange(4000) % 2)
    frame.loc[[7, 8], "y"] = 5
    frame.insert(0, "user", [f"u{n}" for n in np.random.default_rng(0).integers(2000, size=4000)])
    frame.insert(0, "ticket", [f"t{n}" for n in range(4000)])
    frame.insert(0, "rare", [None] * 7 + ["a", "b", "a"] + [None] * 3990)
    frame.loc[9, "day"] = pd.Timestamp("2024-06-01 12:00")
    frame.loc[:2000:3, "shop"] = frame["shop"].str.upper()
    model = assert_same(frame, epochs=2, learning_rate=0.5)
    assert [column.kind for column in model.schema.columns[:3]] == [
        "category",
        "unused",
        "category",
    ]
    assert model.schema.task == "regression"
    assert [column.name for column in model.schema.columns if column.timed] == ["day"]


def test_a_table_larger_than_every_sample_on_workers_with_threads():
    frame = mixed_table(130_000, levels=300, classes=2)
    with (
        LocalCluster(
            n_workers=3, threads_per_worker=2, processes=False, protocol="tcp", **QUIET
        ) as three,
        Client(three),
    ):
        assert_same(frame, 4, epochs=2, cv=2)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_trains_on_a_pattern_of_files(cluster, suffix):
    frame = mixed_table(1200)
    Path("data").mkdir()
    for number in range(12):
        part = frame[100 * number : 100 * number + 100 * (number != 3)]
        getattr(part, f"to_{suffix}")(f"data/part{number}.{suffix}", index=False)
    getattr(frame.drop(range(300, 400)), f"to_{suffix}")(f"whole.{suffix}", index=False)
    boost(f"whole.{suffix}", "--epochs", 3, "--out", "one")
    boost("data", "--epochs", 3, "--out", "folder")
    address = "local" if suffix == "csv" else cluster.scheduler_address
    assert (
        "Read 1,100 rows" in boost(f"data/*.{suffix}", "--epochs", 3, "--cluster", address).stdout
    )
    assert contents("generated_rules/data") == contents("one") == contents("folder")


def test_a_bad_cell_is_named_with_its_file_and_line(cluster):
    for number in range(2):
        mixed_table(seed=number).to_csv(f"p{number}.csv", index=False)
    with Path("p1.csv").open("a") as file:
        file.write("shop 1,,twelve,,1,2\n")
    for more in ([], ["--cluster", cluster.scheduler_address]):
        assert "p1.csv, line 602: 'twelve'" in boost("p*.csv", *more, fails=True).stderr


def test_estimators_fit_and_score_partition_by_partition(client):
    for kind, classes in ((BoostRegressor, 0), (BoostClassifier, 3)):
        frame = mixed_table(classes=classes)
        spread = dd.from_pandas(frame, npartitions=3)
        x, local_x = spread.drop(columns="y"), frame.drop(columns="y")
        fitted = kind(epochs=2).fit(x, spread["y"], x["floor"] + 1)
        local = kind(epochs=2).fit(local_x, frame["y"], local_x["floor"] + 1)
        for model in (fitted, fitted.model_):
            assert model.predict(x).npartitions == 3
            assert model.predict(x).compute().tolist() == local.predict(local_x).tolist()
    expected = pd.DataFrame(local.predict_proba(local_x), columns=local.classes_.tolist())
    pd.testing.assert_frame_equal(fitted.predict_proba(x).compute(), expected)


class Saboteur(Callback):
    """Strikes after the second epoch of the final run."""

    def __init__(self, strike):
        self.strike = strike
        self.epochs = 0

    def on_epoch(self, fitter):
        self.epochs += 1
        if self.epochs == 2:
            self.strike()


def test_a_killed_worker_changes_nothing(client, caplog):
    frame, options = mixed_table(3000, classes=3), {"epochs": 3, "learning_rate": 0.5}
    train(frame, out="one", **options)
    victim = min(client.run(os.getpid).values())
    callback = Saboteur(lambda: os.kill(victim, signal.SIGKILL))
    train(dd.from_pandas(frame, npartitions=4), out="many", callback=callback, **options)
    assert "A worker was lost" in caplog.text
    assert contents("many") == contents("one")


@pytest.mark.parametrize("stage", ["Fitting tables", "Training"])
def test_a_worker_that_is_lost_among_the_tables_changes_nothing(stage, caplog):
    frame = mixed_table(1000).drop(columns="day")
    options = {"method": "tables", "cv": 2}
    train(frame, out="one", **options)

    class Shrinker(Callback):
        def on_stage(self, name, steps):
            self.is_due = name == stage

        def on_step(self):
            if self.is_due:
                self.is_due = False
                changing.scale(1)
                time.sleep(0.5)

    with empty_cluster() as changing, Client(changing) as client:
        changing.scale(2)
        client.wait_for_workers(2)
        train(dd.from_pandas(frame, npartitions=4), out="many", callback=Shrinker(), **options)
    assert "A worker was lost" in caplog.text
    assert contents("many") == contents("one")


@pytest.mark.parametrize("scheduler_too", [False, True])
def test_a_lost_cluster_is_reported_and_the_earlier_folder_kept(scheduler_too, monkeypatch):
    monkeypatch.setattr("chefboost_like.cluster.connection._TIMEOUTS_TO_START", 2)
    train(GOLF, out="rules")
    before, frame = contents("rules"), dd.from_pandas(mixed_table(), npartitions=2)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    with impatient, LocalCluster(n_workers=1, processes=False, protocol="tcp", **QUIET) as doomed:
        callback = Saboteur(doomed.close if scheduler_too else lambda: doomed.scale(0))
        with pytest.raises(BoostError, match="The cluster was lost"):
            address = doomed.scheduler_address
            train(
                frame,
                epochs=9999,
                learning_rate=0.1,
                out="rules",
                callback=callback,
                cluster=address,
            )
    assert contents("rules") == before


def empty_cluster(**options):
    return LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, protocol="tcp", **QUIET, **options
    )


class SlowWorker(Worker):
    async def start_unsafe(self):
        await asyncio.sleep(3)
        return await super().start_unsafe()


@pytest.mark.parametrize("by_address", [False, True])
def test_an_adaptive_cluster_starts_a_slow_worker_and_trains(by_address):
    frame = mixed_table()
    train(frame, out="one", epochs=2)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with impatient, empty_cluster(worker_class=SlowWorker) as adaptive, Client(adaptive):
        adaptive.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10)
        address = adaptive.scheduler_address if by_address else None
        train(dd.from_pandas(frame, npartitions=2), out="many", epochs=2, cluster=address)
        deadline = time.monotonic() + 60
        while adaptive.plan and time.monotonic() < deadline:
            time.sleep(0.1)
        assert not adaptive.plan  # the run holds no worker once it is over
    assert contents("many") == contents("one")


@pytest.mark.parametrize("change", ["adapt", "grow", "shrink", "replace"])
def test_a_cluster_may_change_size_during_a_run(change, caplog):
    frame = mixed_table(3000)
    options = {"epochs": 6, "learning_rate": 0.5}
    train(frame, out="one", **options)
    with empty_cluster() as changing, Client(changing) as client:
        changing.scale(2)
        client.wait_for_workers(2)

        def resize():
            if change != "adapt":
                changing.scale({"grow": 3, "shrink": 1, "replace": 0}[change])
                time.sleep(0.5)
            if change in ("adapt", "replace"):
                changing.adapt(minimum=0, maximum=2, interval="50ms")
                time.sleep(0.5)

        train(
            dd.from_pandas(frame, npartitions=4), out="many", callback=Saboteur(resize), **options
        )
    assert contents("many") == contents("one")
    assert ("A worker was lost" in caplog.text) == (change in ("shrink", "replace"))


def test_a_cluster_that_asks_for_no_worker_is_reported():
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    frame = dd.from_pandas(mixed_table(), npartitions=2)
    with (
        impatient,
        empty_cluster() as empty,
        Client(empty),
        pytest.raises(BoostError, match=r"no worker for \d seconds"),
    ):
        train(frame)


def listening_on(processes):
    sockets = (each for pid in processes for each in psutil.Process(pid).net_connections())
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


def http_status(port, page):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET", page)
        return connection.getresponse().status


def test_the_local_cluster_is_closed_to_other_users():
    before = listening_on([os.getpid()])
    with connected("local", 1) as client:
        scheduler = client.cluster.scheduler
        (worker,) = scheduler.workers.values()
        addresses = [scheduler.address, worker.address, worker.nanny]
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        tls_ports = [int(address.rpartition(":")[2]) for address in addresses]
        http_ports = [scheduler.http_server.port, worker.services["dashboard"]]
        opened = listening_on([os.getpid(), *client.run(os.getpid).values()]) - before
        assert opened == {("127.0.0.1", port) for port in tls_ports + http_ports}

        # This caller accepts the cluster's certificate, and has none to show.
        keyless = ssl.create_default_context(cadata=client.security.tls_ca_file)
        keyless.check_hostname = False
        keyless.verify_flags &= ~ssl.VERIFY_X509_STRICT
        for port in tls_ports:
            with (
                socket.create_connection(("127.0.0.1", port), timeout=20) as plain,
                pytest.raises((ssl.SSLError, ConnectionError)),
                keyless.wrap_socket(plain, suppress_ragged_eofs=False) as secured,
            ):
                secured.recv(1)
        pages = ("/health", "/metrics", "/info/main/logs.html", "/json/identity.json")
        assert {http_status(port, page) for port in http_ports for page in pages} == {404}

        scratch = Path(scheduler.local_directory).parents[1]
        assert scratch.stat().st_mode & 0o077 == 0
        assert Path(worker.local_directory).is_relative_to(scratch)
        assert not any(b"PRIVATE KEY" in content for content in contents(scratch).values())
    assert not scratch.exists()


def test_a_dask_frame_with_no_client_says_what_to_do():
    with pytest.raises(BoostError, match="cluster='local'"):
        train(dd.from_pandas(mixed_table(), npartitions=2))


def test_without_the_extra_the_option_says_how_to_install_it():
    code = f"""
import sys
sys.modules["distributed"] = None
sys.path.append({str(ROOT / "tests")!r})
from support import GOLF, boost
print(boost(GOLF, "--cluster", "local", fails=True).stderr)
"""
    assert "pip install '.[dask]'" in python(code)


def test_nothing_else_imports_dask():
    code = (
        f"import sys, chefboost_like as c; c.BoostRegressor; c.train({str(GOLF)!r}, method='tuned')"
    )
    assert python(f"{code}; print('dask' in sys.modules)").split() == ["False"]
