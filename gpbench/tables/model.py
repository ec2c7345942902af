"""An estimator together with its column handling: what `gpbench fit` saves."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.estimators.gp import merit
from gpbench.tables import candidates
from gpbench.tables.cells import Spelling
from gpbench.tables.dataset import ID_NAME, Dataset, listed
from gpbench.tables.encoding import Column, encode
from gpbench.tables.reading import Source, find_column, from_frame, key

MOST_ENCODED = 2000


@dataclass(frozen=True)
class TableModel:
    name: str
    estimator: Any
    columns: list[Column]
    target: str
    classes: list[str]
    ids: list[str]
    date_orders: dict[str, str]
    rows: int
    log_variance: float = 0.0  # of the training target's logarithm, if that is modelled

    @classmethod
    def fit(
        cls, name: str, data: Dataset, kernel: str | None, seed: int, rows: Any = slice(None), **options: Any
    ) -> Self:
        inputs, y = data.inputs.iloc[rows], data.y[rows]
        columns = [Column.fit(column, kind, inputs[column].to_numpy()) for column, kind in data.kinds.items()]
        if (width := sum(len(column.marked) or 1 for column in columns)) > MOST_ENCODED:
            raise InputError(f"The categories make {width:,} columns, and the limit is {MOST_ENCODED:,}. Use --drop.")
        estimator = candidates.build(name, bool(data.classes), kernel, seed)
        estimator.set_params(**{key: value for key, value in options.items() if key in estimator.get_params()})
        y = np.log(y) if (on_logs := name.endswith(candidates.ON_LOGS)) else y
        with warnings.catch_warnings(action="ignore"):  # callers report `converged_` in their own words
            estimator.fit(encode(columns, inputs), y)
        return cls(
            name, estimator, columns, data.target, data.classes, data.ids, data.date_orders, len(y), y.var() * on_logs
        )

    @property
    def on_logs(self) -> bool:
        return self.name.endswith(candidates.ON_LOGS)

    def probabilities(self, inputs: pd.DataFrame) -> Array:
        """A class that training never saw is given the chance of half a row."""
        found = self.estimator.predict_proba(encode(self.columns, inputs))
        if found.shape[1] == len(self.classes):
            return found
        everyone = np.full((len(found), len(self.classes)), 0.5 / self.rows)
        everyone[:, self.estimator.classes_] = found
        return everyone / everyone.sum(axis=1, keepdims=True)

    def forecast(self, inputs: pd.DataFrame) -> dict[str, Array]:
        """The mean, sd and 95% interval of new observations, in the target's own units."""
        X = encode(self.columns, inputs)
        mean, sd, lower, upper = self.estimator.predict_summary(X)
        if self.on_logs:
            # Far from the data, a log-normal's mean and sd would come from a tail that nothing supports.
            variance = np.minimum(sd**2, self.log_variance)
            mean, lower, upper = np.exp(np.minimum([mean + variance / 2, lower, upper], 300))
            sd = mean * np.sqrt(np.expm1(variance))
        return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}

    def log_density(self, inputs: pd.DataFrame, y: Array) -> Array:
        X = encode(self.columns, inputs)
        return (
            self.estimator.log_density(X, np.log(y)) - np.log(y) if self.on_logs else self.estimator.log_density(X, y)
        )

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """What `gpbench predict` writes, for a DataFrame with the training table's columns."""
        return next(self.stream(from_frame(table))).set_axis(table.index)

    def stream(self, source: Source, decimal: str | None = None, dates: str | None = None) -> Iterator[pd.DataFrame]:
        spelling = Spelling(decimal or ("." if source.typed else None), dates, usual_orders=self.date_orders)
        outside, strange = 0, set[str]()
        for cells in source.blocks:
            present = set(map(key, cells.columns))
            if missing := [column.name for column in self.columns if key(column.name) not in present]:
                raise InputError(
                    f"The model needs the columns {listed(missing)}. The table has {listed(cells.columns)}."
                )
            used = {column.name: cells[find_column(column.name, cells.columns)] for column in self.columns}
            spelling.settle_decimal(pd.DataFrame(used), source.separator)
            inputs = pd.DataFrame({c.name: spelling.values(used[c.name].rename(c.name), c.kind) for c in self.columns})
            if self.classes:
                probabilities = self.probabilities(inputs)
                found = {"label": np.array(self.classes, dtype=object)[probabilities.argmax(axis=1)]}
                found |= {f"p_{label}": column for label, column in zip(self.classes, probabilities.T)}
            else:
                found = self.forecast(inputs)
            flags = {column.name: column.is_outside(inputs[column.name].to_numpy()) for column in self.columns}
            found["outside_training"] = np.any(list(flags.values()), axis=0)
            outside += int(found["outside_training"].sum())
            strange |= {name for name, flag in flags.items() if flag.any()}
            inputs_used, known_ids = {key(name) for name in used}, set(map(key, self.ids))
            ids = [
                n for n in cells.columns if key(n) not in inputs_used and (key(n) in known_ids or ID_NAME.fullmatch(n))
            ]
            yield pd.DataFrame({f"input_{n}" if n in found else n: cells[n].to_numpy() for n in ids} | found)
        if outside:
            source.notes.append(
                f"Rows unlike the training data, in {listed(sorted(strange))}: {outside:,}. See outside_training."
            )

    def blank_row(self) -> pd.DataFrame:
        """The columns that `predict` needs."""
        return pd.DataFrame({column.name: [None] for column in self.columns})

    def save(self, path: str | Path) -> None:
        from gpbench.storage.model_file import save

        save(self, path)


def fit_best(data: Dataset, kernel: str | None, seed: int) -> TableModel:
    """Of the GPs that suit the table, on logs too if it is skewed, the one with the best evidence for its size."""
    names = candidates.gp_models(data, kernel)
    if candidates.suits_logs(data):
        names += [name + candidates.ON_LOGS for name in names]
    models = (TableModel.fit(name, data, kernel, seed, verbose=True) for name in names)
    return max(models, key=lambda m: merit(m.estimator.posterior_, m.rows) - (np.log(data.y).sum() if m.on_logs else 0))
