"""The thesis's two UCI tables, from the embedded copy or the live one."""

from typing import Literal

import pandas as pd

from gpbench import datasets
from gpbench.experiments.base import option
from gpbench.tables import uci

Source = Literal["embedded", "uci"]
SOURCE = option("embedded", "embedded, or uci for the repository's own copy.")
UCI_NUMBERS = {"concrete": 165, "breast-cancer": 17}


def thesis_table(name: str, source: Source) -> pd.DataFrame:
    return uci.fetch(UCI_NUMBERS[name])[0] if source == "uci" else datasets.load(name)
