"""The thesis's two UCI tables, from the embedded copy or the live one, split as its listings split them."""

from typing import Literal, NamedTuple

import pandas as pd
from scipy import stats
from sklearn.model_selection import train_test_split

from gpbench import datasets
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, option, seed_option
from gpbench.tables import uci

Source = Literal["embedded", "uci"]
SOURCE = option("embedded", "embedded, or uci for the repository's own copy.")
UCI_NUMBERS = {"concrete": 165, "breast-cancer": 17}


class Rows(NamedTuple):
    """Training and test rows. A target in the data's own units is `offset + scale * y`."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array
    offset: float = 0.0
    scale: float = 1.0


class ConcreteSplit(Parameters):
    """Where Concrete comes from, and how it is split."""

    SMOKE = {"train_size": 100}
    FREE = {"source"}

    seed: int = seed_option(42)
    source: Source = SOURCE
    train_size: int = option(800, "Training rows, of 1,030.", 20, 1000)

    def rows(self) -> Rows:
        """Inputs and strengths, standardised over all rows as in the thesis."""
        X, strength = datasets.arrays(_table("concrete", self.source))
        X, X_test, y, y_test = train_test_split(
            stats.zscore(X), stats.zscore(strength), train_size=self.train_size, random_state=self.seed
        )
        return Rows(X, y, X_test, y_test, strength.mean(), strength.std())


class BreastCancerSplit(Parameters):
    """Where Breast Cancer comes from, and how it is split."""

    SMOKE = {"train_size": 60}
    FREE = {"source"}

    seed: int = seed_option(42)
    source: Source = SOURCE
    train_size: int = option(400, "Training rows, of 569.", 20, 500)

    def rows(self) -> Rows:
        """Inputs standardised over all rows as in the thesis, and labels that are 1 for malignant."""
        X, diagnosis = datasets.arrays(_table("breast-cancer", self.source))
        malignant = (diagnosis == "M").astype(int)
        X, X_test, y, y_test = train_test_split(
            stats.zscore(X), malignant, train_size=self.train_size, stratify=malignant, random_state=self.seed
        )
        return Rows(X, y, X_test, y_test)


def _table(name: str, source: Source) -> pd.DataFrame:
    return uci.fetch(UCI_NUMBERS[name]).features_and_targets() if source == "uci" else datasets.load(name)
