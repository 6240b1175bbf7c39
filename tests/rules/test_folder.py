"""A rule folder is replaced whole or not at all, and damage to one is refused clearly."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import GOLF, boost, contents, mixed_table, package

from chefboost_like import BoostError, load, train
from chefboost_like.rules import manifest, swap
from chefboost_like.table import atomic


@pytest.fixture
def folder():
    boost(GOLF, "--out", "rules")
    return Path("rules")


def edit(path, old="46.25", new="99.25"):
    path.write_text(path.read_text().replace(old, new))


def test_an_edited_file_is_not_overwritten_without_force(folder):
    edit(folder / "rules0.py")
    before = contents(folder)
    refusal = boost(GOLF, "--out", folder, fails=True).stderr
    assert "rules0.py" in refusal and "--force" in refusal
    assert contents(folder) == before
    boost(GOLF, "--out", folder, "--force")
    assert "99.25" not in (folder / "rules0.py").read_text()


def test_the_package_sees_an_edit_made_in_the_same_second(folder, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    row = ["Overcast", "Hot", "High", "Weak"]
    before, times = package(folder).predict(row), (folder / "rules0.py").stat()
    edit(folder / "rules0.py")
    os.utime(folder / "rules0.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert package(folder).predict(row) == pytest.approx(before + 53)


@pytest.mark.parametrize("name", ["rules7.py", "data1.csv"])
def test_a_file_that_we_did_not_write_is_not_replaced(folder, name):
    (folder / name).write_text("mine")
    refusal = boost(GOLF, "--out", folder, "--epochs", 9, "--trace", fails=True).stderr
    assert name in refusal
    boost(GOLF, "--out", folder, "--epochs", 2, "--force")
    assert (folder / name).read_text() == "mine"


def test_the_folder_keeps_its_identity_and_all_else_in_it(folder, monkeypatch):
    (folder / "notes").mkdir()
    (folder / "notes" / "a.txt").write_text("mine")
    (folder / "link").symlink_to("nowhere")
    inode = folder.stat().st_ino
    monkeypatch.chdir(folder)
    boost(GOLF, "--out", ".", "--epochs", 2)
    assert (Path().stat().st_ino, load(".").epochs) == (inode, 2)
    assert Path("notes/a.txt").read_text() == "mine" and Path("link").is_symlink()
    assert [path.name for path in Path("..").iterdir()] == ["rules"]


def test_changed_line_endings_are_no_edit(folder):
    expected = load(folder).predict(GOLF).tolist()
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(folder).predict(GOLF).tolist() == expected
    boost(GOLF, "--out", folder)


def save_until(step, model, folder, die):
    """Save in a child that calls `die` at its step-th use of the file system."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    steps = itertools.count()
    changes = ("open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir")
    sys.addaudithook(lambda event, _: event in changes and next(steps) == step and die())
    code = 2
    try:
        model.save(folder)
        code = 0 if next(steps) <= step else 1
    except BoostError:
        code = 1
    finally:
        os._exit(code)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def refuse(number):
    def call(*_, **__):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("die", "links"), [(kill, True), (kill, False), (fill_disk, True)])
def test_a_fault_at_any_step_leaves_one_whole_model(monkeypatch, die, links):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    if not links:
        monkeypatch.setattr(os, "link", refuse(errno.EPERM))
    old = train(GOLF, epochs=2)
    new = train(GOLF, epochs=1, learning_rate=0.5)
    row = ["Sunny", "Hot", "High", "Weak"]
    answers = {model.epochs: model.predict([row])[0] for model in (old, new)}
    folder = Path("rules")
    old.save(folder)
    (folder / "notes.txt").write_text("mine")
    whole = contents(folder)
    seen = set()
    for step in itertools.count():
        code = save_until(step, new, folder, die)
        assert code != 2
        model = load(folder)
        assert (model.predict([row])[0], model.edited) == (answers[model.epochs], ())
        assert package(folder).predict(row) in answers.values()
        seen.add(model.epochs)
        old.save(folder)
        assert contents(folder) == whole and not list(folder.glob(".*"))
        if code == 0:
            break
    assert seen == {1, 2}


def test_a_folder_that_cannot_be_renamed_in_a_parent_that_cannot_change_is_replaced(
    folder, monkeypatch
):
    """As a mount point, or a folder in a container image's lower layer."""
    real = folder.resolve()

    def only_files_inside(rename):
        def call(source, target):
            if Path(source).is_dir() or real not in Path(target).resolve().parents:
                refuse(errno.EXDEV)()
            rename(source, target)

        return call

    monkeypatch.setattr(os, "rename", only_files_inside(os.rename))
    monkeypatch.setattr(os, "replace", only_files_inside(os.replace))
    monkeypatch.setattr(Path, "is_mount", lambda path: path == real)
    os.utime(real.parent, ns=(0, 0))
    boost(GOLF, "--out", folder, "--epochs", 2)
    assert load(folder).epochs == len(list(folder.glob("rules*.py"))) == 2
    assert real.parent.stat().st_mtime_ns == 0


def test_every_file_is_flushed_before_the_switch_and_the_folder_after_it(folder, monkeypatch):
    flushed = []

    def note(handle):
        flushed.append((os.fstat(handle).st_ino, swap.live_copy(folder) != folder))

    monkeypatch.setattr(os, "fsync", note)
    boost(GOLF, "--out", folder, "--epochs", 2)
    switch = [committed for _, committed in flushed].index(True)
    before = {inode for inode, _ in flushed[:switch]}
    assert before >= {path.stat().st_ino for path in (folder, *folder.iterdir())}
    assert (folder.stat().st_ino, True) in flushed


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can flush a file system at once")
def test_many_files_are_flushed_in_one_call(monkeypatch):
    singly = []
    at_once = []
    system = SimpleNamespace(syncfs=at_once.append)
    model = train(GOLF, epochs=100, method="textbook", learning_rate=0.01)
    monkeypatch.setattr(os, "fsync", singly.append)
    monkeypatch.setattr(atomic.ctypes, "CDLL", lambda *_, **__: system)
    model.save("rules")
    assert len(at_once) == 1 and len(singly) < 20


def test_an_edit_to_a_half_replaced_folder_is_not_lost(folder, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(swap, "_move_in", refuse(errno.EIO))
        assert (
            "The new model is whole"
            in boost(GOLF, "--out", folder, "--epochs", 2, fails=True).stderr
        )
    assert load(folder).epochs == 2 and "has not finished" in caplog.text
    edit(folder / "rules0.py")
    os.utime(folder / "rules0.py", (time.time() + 1,) * 2)
    assert "rules0.py was edited" in boost(GOLF, "--out", folder, fails=True).stderr
    boost(GOLF, "--out", folder, "--force")
    assert load(folder).epochs == 5


def test_an_import_during_a_replacement_raises(folder, monkeypatch):
    other = train(GOLF, epochs=5, learning_rate=0.5)
    get_data = SourceFileLoader.get_data

    def replace_midway(loader, path):
        if path.endswith("rules3.py"):
            other.save(folder)
        return get_data(loader, path)

    monkeypatch.setattr(SourceFileLoader, "get_data", replace_midway)
    with pytest.raises(ImportError, match="Import it again"):
        package(folder)


def test_a_first_run_that_fails_leaves_no_folder(alter_template):
    alter_template("return {{", "yield from {{")
    boost(GOLF, "--out", "rules", fails=True)
    assert not Path("rules").exists()


def test_runs_and_readers_of_one_folder_see_whole_models(folder):
    models = [train(GOLF, epochs=epochs) for epochs in (2, 3, 5)]
    answers = [model.predict(GOLF).tolist() for model in models]
    with ThreadPoolExecutor(3) as pool:
        saves = [pool.submit(model.save, folder) for model in models * 5]
        while not all(save.done() for save in saves):
            assert load(folder).predict(GOLF).tolist() in answers
    assert not any(save.exception() for save in saves)
    assert len(list(folder.glob("rules*.py"))) == load(folder).epochs


def test_ctrl_c_ends_cleanly_and_keeps_the_earlier_model(folder):
    before = contents(folder)
    mixed_table(30_000).to_csv("table.csv", index=False)
    args = ["table.csv", "--out", "rules", "--epochs", "100000", "--learning-rate", "0.01"]
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    code = "import signal as s; s.signal(s.SIGINT, s.default_int_handler)"
    command = [sys.executable, "-c", f"{code}; import chefboost_like.__main__", *args]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        while not Path("rules/.boost-new/rules3.py").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.05)
        run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130 and "Traceback" not in errors
    assert contents(folder) == before
    assert sorted(path.name for path in Path().iterdir()) == ["rules", "table.csv"]


def resealed(change):
    """Damage that the checksum does not reveal."""

    def damage(text):
        data = json.loads(text)
        del data["checksum"]
        change(data)
        return json.dumps({**data, "checksum": manifest._checksum(data)})

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:300], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "not a model that boost wrote"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "Upgrade"),
        (lambda text: text.replace("46.25", "99.25"), "changed after it was written"),
        (resealed(lambda data: data["trees"][0].pop()), "lacks a leaf"),
        (resealed(lambda data: data["trees"][0].append([1, 1.0])), "no row can reach"),
        (resealed(lambda data: data["trees"][0][0].__setitem__(2, 40)), "damaged"),
        (resealed(lambda data: data["trees"][0][0].__setitem__(2, -1)), "does not fit"),
        (resealed(lambda data: data["trees"][0][0].__setitem__(4, [9])), "level is unknown"),
        (resealed(lambda data: data["trees"][0][0].__setitem__(3, "<=")), "does not fit"),
        (resealed(lambda data: data["trees"][0][1].__setitem__(1, "x")), "damaged"),
        (resealed(lambda data: data["trees"].clear()), "trees are missing"),
        (resealed(lambda data: data.update(link="softmax")), "link"),
        (resealed(lambda data: data["code"].clear()), "'__init__.py' is missing"),
        (resealed(lambda data: data.pop("schema")), "'schema' is missing"),
        (resealed(lambda data: data["files"].update({"../outside": "0"})), "file name"),
    ],
)
def test_a_damaged_model_is_refused(folder, damage, message):
    path = folder / "model.json"
    path.write_text(damage(path.read_text()))
    assert message in boost("predict", folder, GOLF, fails=True).stderr
    assert "--force" in boost(GOLF, "--out", folder, fails=True).stderr
    boost(GOLF, "--out", folder, "--force")
    assert load(folder).epochs == 5


def test_a_missing_rule_file_is_named(folder):
    (folder / "rules3.py").unlink()
    assert "rules3.py" in boost("predict", folder, GOLF, fails=True).stderr


@pytest.mark.parametrize("name", ["__init__.py", "cells.py", "rules2.py"])
def test_scoring_runs_none_of_the_folders_code(folder, name):
    with (folder / name).open("a") as file:
        file.write("open('ran', 'w')\n")
    boost("predict", folder, GOLF, fails=name == "rules2.py")
    assert not Path("ran").exists()
