"""The data sets that ship with gpbench or with scikit-learn. Credits are in data/CREDITS.md."""

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.storage.files import PACKAGE

TARGETS = {
    "advertising": "sales",
    "breast-cancer": "diagnosis",
    "co2": "co2",
    "concrete": "compressive_strength",
    "digits": "digit",
    "iris": "species",
    "snelson": "y",
    "wine": "cultivar",
}


def load(name: str) -> pd.DataFrame:
    """The table, with its usual target last."""
    if name == "co2":
        return pd.read_csv(PACKAGE / "data/co2_weekly.csv", parse_dates=["date"], date_format="%Y%m%d")
    if (path := PACKAGE / f"data/{name}.csv").exists():
        return pd.read_csv(path)
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True)
    labels = np.array(["M", "B"]) if name == "breast-cancer" else bunch.target_names
    return bunch.data.assign(**{TARGETS[name]: labels[bunch.target]})


def arrays(table: pd.DataFrame) -> tuple[Array, Array]:
    """The inputs, and the last column."""
    return table.iloc[:, :-1].to_numpy(dtype=float), table.iloc[:, -1].to_numpy()
