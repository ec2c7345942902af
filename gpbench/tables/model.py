"""An estimator together with its column handling: what `gpbench fit` saves."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gpbench.core.fitting.choice import bic
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.likelihoods.transforms import Log, Transform, Transformed
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.columns import with_dtype
from gpbench.estimators.encoding import Column
from gpbench.estimators.kernel_model import KernelModel
from gpbench.estimators.records import EstimatorRecord
from gpbench.estimators.regressor import Regressor
from gpbench.storage import model_file
from gpbench.tables import candidates, recipes
from gpbench.tables.cells import Spelling
from gpbench.tables.dataset import ID_NAME, Dataset, listed
from gpbench.tables.old_reading import Source, find_column, from_frame, key
from gpbench.tables.recipes import Recipe
from gpbench.tables.records import TableRecord


def summarised(distribution: Distribution) -> dict[str, Array]:
    """The mean, the sd and the ends of the 95% interval, under the names that `predict` gives them."""
    lower, upper = distribution.interval(0.95)
    return {"mean": distribution.mean(), "sd": distribution.std(), "lower": lower, "upper": upper}


@dataclass(frozen=True)
class TableModel:
    """A model of a table. `gpbench fit` saves one, `gpbench.load` opens it, and `predict` applies it to a DataFrame.

    The methods that take `inputs` want columns that have been read already, with dates in days, as in a `Dataset`.

    Attributes
    ----------
    name : str
        The model's name in `compare`.
    estimator : Estimator
        Fitted to the encoded columns, and to the transformed target if there is a transform.
    columns : list of Column
        The inputs, and how each is encoded.
    target : str
        The column that it predicts.
    classes : list of str
        The labels, or none for regression.
    ids : list of str
        The columns that `predict` passes through.
    date_orders : dict
        Whether each column of dates had its day or its month first.
    rows : int
        The number of training rows.
    transform : Transform or None
        The map from the target to the scale on which it is modelled.
    """

    name: str
    estimator: Estimator
    kinds: dict[str, str]
    target: str
    classes: list[str]
    ids: list[str]
    date_orders: dict[str, str]
    rows: int
    transform: Transform | None = None

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        data: Dataset,
        kernel: str | None,
        seed: int,
        rows: Array | None = None,
        verbose: bool = False,
    ) -> Self:
        """Fit the encoding, the transform and the estimator to the rows at these positions, or to all."""
        inputs = data.inputs if rows is None else data.inputs.iloc[rows]
        y = data.y if rows is None else data.y[rows]
        typed = {
            name: with_dtype(inputs[name], "category" if kind == "text" else kind) for name, kind in data.kinds.items()
        }
        transform = Log(ceiling=float(y.max())) if recipe.on_logs else None
        estimator = recipe.build(kernel, seed, verbose)
        with warnings.catch_warnings(action="ignore"):  # callers report `converged_` in their own words
            estimator.fit(pd.DataFrame(typed), transform.forward(y) if transform else y)
        return cls(
            recipe.name, estimator, data.kinds, data.target, data.classes, data.ids, data.date_orders, len(y), transform
        )

    @property
    def columns(self) -> list[Column]:
        """The inputs, and how each is encoded."""
        return self.estimator.encoding_.columns

    @property
    def _regressor(self) -> Regressor:
        if not isinstance(self.estimator, Regressor):
            raise InputError(f"This model predicts classes of {self.target!r}. Ask it for probabilities.")
        return self.estimator

    def distribution(self, inputs: pd.DataFrame) -> Distribution:
        """The distribution of a new observation at each row, in the target's own units."""
        modelled = self._regressor.predict_distribution(inputs)
        return Transformed(modelled, self.transform) if self.transform else modelled

    def centre(self, inputs: pd.DataFrame) -> Array:
        """The mean on the modelled scale, in the target's own units. It needs no variances, and so is quick."""
        modelled = np.asarray(self._regressor.predict(inputs))
        return self.transform.inverse(modelled) if self.transform else modelled

    def probabilities(self, inputs: pd.DataFrame) -> Array:
        """Each class's, (rows, classes). A class that training never saw is given the chance of half a row."""
        if not isinstance(self.estimator, Classifier):
            raise InputError(f"This model predicts {self.target!r} as a number. Ask it for a distribution.")
        of_seen = self.estimator.predict_proba(inputs)
        if of_seen.shape[1] == len(self.classes):
            return of_seen
        of_all = np.full((len(of_seen), len(self.classes)), 0.5 / self.rows)
        of_all[:, self.estimator.classes_] = of_seen
        return of_all / of_all.sum(axis=1, keepdims=True)

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """What `gpbench predict` writes, for a DataFrame with the training table's columns.

        Returns
        -------
        DataFrame
            With the table's index, and its ID columns. For regression it has `mean`, `sd`, and the 95% interval's
            `lower` and `upper`, and for classification `label` and each `p_CLASS`. `outside_training` marks the rows
            that are unlike any in training.
        """
        return next(self.stream(from_frame(table))).set_axis(table.index)

    def stream(self, source: Source, decimal: str | None = None, dates: str | None = None) -> Iterator[pd.DataFrame]:
        """Predict a block of rows at a time. A note on rows unlike the training data is added to the source's."""
        spelling = Spelling(decimal or ("." if source.typed else None), dates, usual_orders=self.date_orders)
        strange_rows = 0
        strange_columns: set[str] = set()
        for cells in source.blocks:
            inputs = self._read(cells, spelling, source.separator)
            outside = {column.name: column.is_outside(inputs[column.name]) for column in self.columns}
            answers = self._answers(inputs)
            answers["outside_training"] = np.any(list(outside.values()), axis=0)
            strange_rows += int(answers["outside_training"].sum())
            strange_columns.update(name for name, flags in outside.items() if flags.any())
            ids = {}
            for name in self._id_columns(cells.columns):
                ids[f"input_{name}" if name in answers else name] = cells[name].to_numpy()
            yield pd.DataFrame(ids | answers)
        if strange_rows:
            names = listed(sorted(strange_columns))
            source.notes.append(f"Rows unlike the training data, in {names}: {strange_rows:,}. See outside_training.")

    def _read(self, cells: pd.DataFrame, spelling: Spelling, separator: str) -> pd.DataFrame:
        """The model's inputs, from cells of text."""
        present = {key(name) for name in cells.columns}
        missing = [column.name for column in self.columns if key(column.name) not in present]
        if missing:
            raise InputError(f"The model needs the columns {listed(missing)}. The table has {listed(cells.columns)}.")
        used = pd.DataFrame({column.name: cells[find_column(column.name, cells.columns)] for column in self.columns})
        spelling.settle_decimal(used, separator)
        return pd.DataFrame(
            {column.name: spelling.values(used[column.name], self.kinds[column.name]) for column in self.columns}
        )

    def _answers(self, inputs: pd.DataFrame) -> dict[str, Array]:
        if not self.classes:
            return summarised(self.distribution(inputs))
        probabilities = self.probabilities(inputs)
        labels = np.array(self.classes, dtype=object)[probabilities.argmax(axis=1)]
        return {"label": labels} | {f"p_{label}": column for label, column in zip(self.classes, probabilities.T)}

    def _id_columns(self, names: Iterable[str]) -> list[str]:
        inputs = {key(column.name) for column in self.columns}
        known_ids = {key(name) for name in self.ids}
        unused = [name for name in names if key(name) not in inputs]
        return [name for name in unused if key(name) in known_ids or ID_NAME.fullmatch(name)]

    def remarks(self) -> list[str]:
        """What there is to say about the fit."""
        remarks = []
        if self.transform:
            remarks.append("The target is modelled on logs. Predictions are in its own units.")
        if isinstance(self.estimator, KernelModel):
            remarks.append(self.estimator.summary())
        if not self.estimator.converged_:
            remarks.append("The fit didn't converge. Check it with gpbench compare.")
        return remarks

    def save(self, path: str | Path) -> None:
        """Write the model to a versioned file that holds no pickle. `gpbench.load` reads it."""
        record = TableRecord(
            name=self.name,
            target=self.target,
            rows=self.rows,
            kinds=self.kinds,
            ids=self.ids,
            date_orders=self.date_orders,
            classes=self.classes,
            transform=self.transform,
            estimator=EstimatorRecord.of(self.estimator),
        )
        model_file.write(path, record)

    @classmethod
    def restored(cls, record: TableRecord, estimator: Estimator) -> Self:
        """The model that a file's record defines, around the estimator that was restored from it."""
        return cls(
            name=record.name,
            estimator=estimator,
            kinds=dict(record.kinds),
            target=record.target,
            classes=record.classes,
            ids=record.ids,
            date_orders=record.date_orders,
            rows=record.rows,
            transform=record.transform,
        )


def fit_named(name: str, data: Dataset, kernel: str | None, seed: int) -> TableModel:
    """The model of this name, fitted to all rows in order to be saved."""
    recipe = recipes.find(name, data)
    if not recipe.savable:
        raise InputError(
            f"{recipe.name} wraps a scikit-learn model, which only a pickle could save. Choose another --method."
        )
    return TableModel.fit(recipe, data, kernel, seed, verbose=True)


def fit_best(data: Dataset, kernel: str | None, seed: int) -> TableModel:
    """Of the GPs that suit the table, on logs too if it is skewed, the one with the lowest BIC."""
    field = candidates.gp_models(data, kernel)
    if candidates.suits_logs(data):
        field += [recipes.on_logs(recipe) for recipe in field]

    def bic_of_target(model: TableModel) -> float:
        log_jacobian = model.transform.log_slope(data.y).sum() if model.transform else 0.0
        return bic(model.estimator.posterior_, model.rows) - 2 * log_jacobian

    return min((TableModel.fit(recipe, data, kernel, seed, verbose=True) for recipe in field), key=bic_of_target)
