"""What many tests need."""

import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from chefboost_like.cli import main

ROOT = Path(__file__).parent.parent
GOLF = ROOT / "datasets" / "golf.csv"


def boost(*args, fails=False, **more):
    """Run the command in this process. An uncaught exception fails the test."""
    result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False, **more)
    assert (result.exit_code != 0) == fails, result.output
    return result


def python(code, *flags, **more):
    """What some code prints in a new process."""
    done = subprocess.run(
        [sys.executable, *flags, "-c", code], capture_output=True, text=True, timeout=120, **more
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def csv_file(text, times=1, name="table.csv"):
    """Write `header / row / row`, with the rows repeated."""
    header, *rows = text.split(" / ")
    Path(name).write_text("\n".join([header, *rows * times]) + "\n", "utf-8")
    return name


def rule_paths(folder):
    return sorted(Path(folder).glob("rules*.py"), key=lambda path: int(path.stem[5:] or 0))


def rule_functions(folder):
    """Each file's findDecision, run alone."""
    return [runpy.run_path(str(path))["findDecision"] for path in rule_paths(folder)]


def files_total(functions, row):
    total = 0.0
    for function in functions:
        total += function(row)
    return total


def package(folder):
    spec = importlib.util.spec_from_file_location("rules", Path(folder, "__init__.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files if path.is_file()}


def crossed_table(rows=4000, seed=0):
    """`y` is 1 or -1 by `shop` and `item` together, plus a wave in `size` and noise of 0.1."""
    random = np.random.default_rng(seed)
    shop, item, noise = random.integers([[12], [20], [300]], size=(3, rows))
    frame = pd.DataFrame({"noise": noise, "shop": shop, "item": item}).map("no. {}".format)
    size, y = random.normal(size=rows), np.where((shop + item) % 2, 1, -1)
    return frame.assign(size=size, y=y + 5 * np.sin(size) + random.normal(0, 0.1, rows))


def mixed_table(rows=600, seed=0, levels=40, classes=0):
    """Categories, numbers and dates, with gaps, that all bear on the target `y`."""
    random = np.random.default_rng(seed)
    shop, size = random.integers(levels, size=rows), random.normal(size=rows)
    kind, day = random.integers(3, size=rows), random.integers(400, size=rows)
    y = np.sin(shop) + size * (kind - 0.5) + day / 200 + random.normal(size=rows) * 0.3
    frame = pd.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop],
            "kind": np.array(["cook's", "żółć", '3" nail'])[kind],
            "size": size,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "floor": random.integers(5, size=rows),
        }
    )
    for name in ("kind", "size", "day"):
        gaps = random.random(rows) < 0.08
        frame[name] = frame[name].mask(gaps)
        y += gaps
    if classes:
        ranks = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
        y = [f"class {rank}" for rank in ranks]
    return frame.assign(y=y)


def chance_table(rows=1000, seed=0):
    """Six normal columns, of which the first gives the log-odds of `y`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x")
    return frame.assign(y=random.random(rows) < 1 / (1 + np.exp(2 - frame["x0"])))


def customer_table(customers=400, visits=6, seed=0, levels=0):
    """Six traits and `y` are fixed for a customer. `amount` varies, and the rows are shuffled."""
    random = np.random.default_rng(seed)
    shape = (customers, 6)
    traits = random.integers(levels, size=shape) if levels else random.normal(size=shape)
    frame = pd.DataFrame(traits).add_prefix("trait")
    log_odds = 1.5 * (traits[:, 0] - traits[:, 0].mean()) / traits[:, 0].std()
    frame["customer"] = [f"no. {seed}-{number}" for number in range(customers)]
    frame["y"] = random.random(customers) < 1 / (1 + np.exp(-log_odds))
    frame = frame.iloc[random.permutation(np.repeat(np.arange(customers), visits))]
    frame.insert(0, "amount", random.normal(size=len(frame)))
    return frame.reset_index(drop=True)


def ordered_table(rows=900, seed=0):
    """`y` is ten times the rank of `grade`, from A to J. No row has B."""
    random = np.random.default_rng(seed)
    ranks = random.choice([0, *range(2, 10)], rows)
    grades = pd.Categorical.from_codes(ranks, list("ABCDEFGHIJ"), ordered=True)
    is_new = random.random(rows) < 0.5
    y = 10.0 * ranks + random.normal(size=rows)
    return pd.DataFrame({"grade": grades, "is_new": is_new, "y": y})
