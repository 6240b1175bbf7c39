"""Each booster behind one face: `fit(table)` returns a function from a frame to predictions."""

from collections.abc import Callable

import click
import numpy as np
import pandas as pd
from data import Bench
from remote import Call, remote

Predict = Callable[[pd.DataFrame], np.ndarray]
THREADS = 2


def predictor(model, table: Bench) -> Predict:
    return model.predict_proba if table.classes else model.predict


def ours_model(table: Bench, out: str | None = None, **options):
    import chefboost_like

    kind = chefboost_like.BoostClassifier if table.classes else chefboost_like.BoostRegressor
    return kind(n_jobs=THREADS, **options).fit(table.x, table.y, out=out)


def ours(table: Bench, **options) -> Predict:
    return predictor(ours_model(table, **options), table)


def lightgbm_model(table: Bench, **options):
    import lightgbm

    kind = lightgbm.LGBMClassifier if table.classes else lightgbm.LGBMRegressor
    return kind(n_jobs=THREADS, verbose=-1, **options).fit(table.x, table.y)


def lightgbm(table: Bench, **options) -> Predict:
    return predictor(lightgbm_model(table, **options), table)


def lightgbm_stopped(table: Bench) -> Predict:
    """Rate 0.05, with the tree count found on 15% of the rows and then refitted."""
    import lightgbm as peer

    cut = len(table.y) * 85 // 100
    kind = peer.LGBMClassifier if table.classes else peer.LGBMRegressor
    trial = kind(n_estimators=2000, learning_rate=0.05, n_jobs=THREADS, verbose=-1).fit(
        table.x[:cut],
        table.y[:cut],
        eval_X=table.x[cut:],
        eval_y=table.y[cut:],
        callbacks=[peer.early_stopping(50, verbose=False)],
    )
    return lightgbm(table, n_estimators=trial.best_iteration_, learning_rate=0.05)


def xgboost(table: Bench, **options) -> Predict:
    import xgboost

    kind = xgboost.XGBClassifier if table.classes else xgboost.XGBRegressor
    model = kind(n_jobs=THREADS, enable_categorical=True, **options).fit(table.x, table.y)
    return predictor(model, table)


def catboost(peer: Call, table: Bench) -> Predict:
    peer("fit", table.x, table.y, table.classes)
    return lambda x: peer("predict", x).result


def peer_option(name: str, class_name: str, needs: str, *arguments: object) -> Callable:
    """The option `--name PYTHON`. It gives the command a running `name_peer.py`, or None."""

    def start(context: click.Context, _: click.Parameter, python: str | None) -> Call | None:
        if python is None:
            return None
        return context.with_resource(remote(python, f"{name}_peer", class_name, *arguments))

    return click.option(
        f"--{name}", metavar="PYTHON", callback=start, help=f"An interpreter that has {needs}."
    )


catboost_option = peer_option("catboost", "CatBoost", "catboost and pyarrow", THREADS)
