"""The data sets that ship with gpbench or with scikit-learn. Credits are in data/CREDITS.md."""

from typing import Literal

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import unknown
from gpbench.storage.files import PACKAGE

# Each data set's name, and the column that is usually predicted.
TARGETS = {
    "advertising": "sales",
    "breast-cancer": "diagnosis",
    "co2": "co2",
    "coal": "count",
    "concrete": "compressive_strength",
    "digits": "digit",
    "iris": "species",
    "motorcycle": "accel_g",
    "snelson": "y",
    "wine": "cultivar",
}


def load(name: str) -> pd.DataFrame:
    """The table that one of the names in `TARGETS` stands for, with its usual target last.

    >>> load("concrete").shape
    (1030, 9)
    """
    if name not in TARGETS:
        raise unknown("data set", name, TARGETS)
    if name == "co2":
        return pd.read_csv(PACKAGE / "data/co2_weekly.csv", parse_dates=["date"], date_format="%Y%m%d")
    path = PACKAGE / f"data/{name}.csv"
    if not path.exists():
        return _from_scikit_learn(name)
    return pd.read_csv(path).drop(columns="fold", errors="ignore")


def folds(name: Literal["coal", "motorcycle"]) -> Array:
    """The published fold, 0 to 9, in which each row is tested. Rows with -1 are left out altogether."""
    return pd.read_csv(PACKAGE / f"data/{name}.csv")["fold"].to_numpy()


def _from_scikit_learn(name: str) -> pd.DataFrame:
    from sklearn import datasets  # slow to import, and most tables don't need it

    loaders = {
        "breast-cancer": datasets.load_breast_cancer,
        "digits": datasets.load_digits,
        "iris": datasets.load_iris,
        "wine": datasets.load_wine,
    }
    bunch = loaders[name](as_frame=True)
    labels = np.array(["M", "B"]) if name == "breast-cancer" else bunch.target_names  # as the UCI copy spells them
    return bunch.data.assign(**{TARGETS[name]: labels[bunch.target]})


def arrays(table: pd.DataFrame) -> tuple[Array, Array]:
    """A table's inputs (rows, columns - 1) as floats, and its last column (rows,)."""
    return table.iloc[:, :-1].to_numpy(dtype=float), table.iloc[:, -1].to_numpy()
