"""An estimator together with its column handling: what `gpbench fit` saves."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.likelihoods.transforms import Log, Transform, Transformed
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.columns import ENCODED_AS, with_dtype
from gpbench.estimators.kernel_model import KernelModel
from gpbench.estimators.records import EstimatorRecord
from gpbench.estimators.regressor import Regressor
from gpbench.storage import model_file
from gpbench.tables import recipes
from gpbench.tables.dataset import Dataset
from gpbench.tables.new_rows import Block, read_blocks
from gpbench.tables.options import PredictOptions
from gpbench.tables.reading import key
from gpbench.tables.recipes import Recipe
from gpbench.tables.records import SchemaRecord, TableRecord, as_text
from gpbench.tables.schema import Schema
from gpbench.tables.schema.cells import listed
from gpbench.tables.schema.identifiers import ID_NAME

OUTSIDE = "outside_training"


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
        Fitted to the inputs, which it encodes, and to the transformed target if there is a transform.
    schema : Schema
        How the training table was read, and so how new rows are.
    target : str
        The column that it predicts.
    classes : list of str
        The labels, or none for regression.
    rows : int
        The number of training rows.
    transform : Transform or None
        The map from the target to the scale on which it is modelled.
    """

    name: str
    estimator: Estimator
    schema: Schema
    target: str
    classes: list[str]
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
        chosen = slice(None) if rows is None else rows
        inputs = data.inputs.iloc[chosen]
        y = data.y[chosen]
        if data.has_named_classes:
            y = as_text(y)
        typed = {field.name: with_dtype(inputs[field.name], ENCODED_AS[field.kind]) for field in data.schema.inputs}
        known = {} if data.noise is None else {"measurement_variance": data.noise[chosen] ** 2}
        transform = Log(ceiling=float(y.max())) if recipe.on_logs else None
        estimator = recipe.build(kernel, seed, verbose)
        with warnings.catch_warnings(action="ignore"):  # callers report `converged_` in their own words
            estimator.fit(pd.DataFrame(typed), transform.forward(y) if transform else y, **known)
        return cls(recipe.name, estimator, data.schema, data.target, data.classes, len(y), transform)

    @property
    def _regressor(self) -> Regressor:
        if not isinstance(self.estimator, Regressor):
            raise InputError(f"This model predicts classes of {self.target!r}. Ask it for probabilities.")
        return self.estimator

    def distribution(self, inputs: pd.DataFrame, errors: Array | None = None) -> Distribution:
        """The distribution of a new observation at each row, in the target's own units.

        `errors` are the rows' known sds, for a model fitted with `--noise`. A NaN is given the training average.
        """
        variances = None if errors is None else np.where(np.isnan(errors), self._usual_error_variance(), errors**2)
        modelled = self._regressor.predict_distribution(inputs, variances)
        return Transformed(modelled, self.transform) if self.transform else modelled

    def _usual_error_variance(self) -> float:
        likelihood = self.estimator.likelihood_
        if not isinstance(likelihood, Gaussian) or likelihood.known is None:
            raise InputError("This model can't use known errors. Fit it with --noise.")
        return float(likelihood.known.mean())

    def centre(self, inputs: pd.DataFrame) -> Array:
        """The latent mean, in the target's own units. It needs no variances, and so is quick."""
        modelled = self._regressor._centre(inputs)
        return self.transform.inverse(modelled) if self.transform else modelled

    def probabilities(self, inputs: pd.DataFrame) -> Array:
        """Each class's, (rows, classes). A class that training never saw is given the chance of half a row."""
        if not isinstance(self.estimator, Classifier):
            raise InputError(f"This model predicts {self.target!r} as a number. Ask it for a distribution.")
        of_seen = self.estimator.predict_proba(inputs)
        if of_seen.shape[1] == len(self.classes):
            return of_seen
        of_all = np.full((len(of_seen), len(self.classes)), 0.5 / self.rows)
        of_all[:, self.estimator.classes_.astype(int)] = of_seen
        return of_all / of_all.sum(axis=1, keepdims=True)

    def predict(self, table: pd.DataFrame, keep: bool = False) -> pd.DataFrame:
        """What `gpbench predict` writes, for a DataFrame with the training table's columns.

        Parameters
        ----------
        table : DataFrame
            The new rows. If it has the column that `--noise` named, each row's interval includes its own error.
        keep : bool
            Whether the answer starts with all of the table's columns, and not just its IDs.

        Returns
        -------
        DataFrame
            With the table's index, and its ID columns. For regression it has `mean`, `sd`, and the 95% interval's
            `lower` and `upper`, and for classification `label` and each `p_CLASS`. `outside_training` marks the rows
            that are unlike any in training.
        """
        if table.empty:
            raise InputError("The DataFrame is empty.")
        return pd.concat(self.stream(table, PredictOptions(), keep, notes=[])).set_axis(table.index)

    def stream(
        self, source: str | Path | pd.DataFrame, reading: PredictOptions, keep: bool, notes: list[str]
    ) -> Iterator[pd.DataFrame]:
        """Predict a block of rows at a time. What there is to say of the rows is in `notes` after the last."""
        strange_rows = 0
        strange_columns: set[str] = set()
        for block in read_blocks(source, self.schema, reading, keep, notes):
            columns = self.estimator.encoding_.columns
            outside = {column.name: column.is_outside(block.values[column.name]) for column in columns}
            answers = self._answers(block.values) | {OUTSIDE: np.any(list(outside.values()), axis=0)}
            strange_rows += int(answers[OUTSIDE].sum())
            strange_columns.update(name for name, flags in outside.items() if flags.any())
            yield self._joined(block, pd.DataFrame(answers, index=block.cells.index), keep)
        if strange_rows:
            names = listed(sorted(strange_columns))
            notes.append(f"Rows unlike the training data, in {names}: {strange_rows:,}. See {OUTSIDE}.")

    def _answers(self, values: pd.DataFrame) -> dict[str, Array]:
        inputs = values[self.schema.names("input")]
        if not self.classes:
            return summarised(self.distribution(inputs, self._errors(values)))
        probabilities = self.probabilities(inputs)
        labels = np.array(self.classes, dtype=object)[probabilities.argmax(axis=1)]
        return {"label": labels} | {f"p_{label}": column for label, column in zip(self.classes, probabilities.T)}

    def _errors(self, values: pd.DataFrame) -> Array | None:
        """The rows' known sds, if the model uses them and the table has them."""
        name = next((name for name in self.schema.names("noise") if name in values), None)
        if name is None:
            return None
        negative = values[name] < 0
        if negative.any():
            raise InputError(
                f"Column {name!r} holds sds, but row {negative.idxmax()} is negative. Correct or empty it."
            )
        return values[name].to_numpy()

    def _joined(self, block: Block, answers: pd.DataFrame, keep: bool) -> pd.DataFrame:
        """The carried columns, then the answers. A carried column gives way if an answer has its name."""
        carried = [name for name in block.cells if keep or self.is_id(name)]
        taken = {*answers.columns, *carried}
        renamed = {}
        for name in answers.columns.intersection(carried):
            renamed[name] = f"input_{name}"
            while renamed[name] in taken:
                renamed[name] = f"input_{renamed[name]}"
        return pd.concat([block.cells[carried].rename(columns=renamed), answers], axis="columns")

    def is_id(self, name: str) -> bool:
        """Whether a new table's column identifies its rows, and so is copied to the predictions."""
        for field in self.schema.fields:
            if key(field.name) == key(name) and field.role != "unused":
                return field.role in ("id", "group")
        return bool(ID_NAME.fullmatch(name))

    def remarks(self, row_numbers: Sequence[object] | None = None) -> list[str]:
        """What there is to say about the fit. `row_numbers` are the training rows', by which outliers are named."""
        remarks = []
        if self.transform:
            remarks.append("The target is modelled on logs. Predictions are in its own units.")
        if isinstance(self.estimator, KernelModel):
            remarks.append(self.estimator.summary(row_numbers))
        if not self.estimator.converged_:
            remarks.append("The fit didn't converge. Check it with gpbench compare.")
        return remarks

    def save(self, path: str | Path) -> None:
        """Write the model to a versioned file that holds no pickle. `gpbench.load` reads it."""
        record = TableRecord(
            name=self.name,
            target=self.target,
            rows=self.rows,
            table=SchemaRecord.of(self.schema),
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
            schema=record.table.build(),
            target=record.target,
            classes=record.classes,
            rows=record.rows,
            transform=record.transform,
        )


def carried_columns(header: list[str]) -> list[str] | None:
    """The columns that come before the answers, if this is a header that `predict` writes."""
    match header:
        case [*carried, "mean", "sd", "lower", "upper", last] if last == OUTSIDE:
            return carried
        case [*before, last] if last == OUTSIDE and "label" in before:
            start = before.index("label")
            if all(name.startswith("p_") for name in before[start + 1 :]):
                return before[:start]
    return None


def fit_named(name: str, data: Dataset, kernel: str | None, seed: int) -> TableModel:
    """The model of this name, fitted to all rows in order to be saved."""
    recipe = recipes.find(name, data)
    recipes.check_kernel_is_used(kernel, [recipe])
    if not recipe.savable:
        raise InputError(
            f"{recipe.name} wraps a scikit-learn model, which only a pickle could save. Choose another --method."
        )
    return TableModel.fit(recipe, data, kernel, seed, verbose=True)
