"""Opening a saved model: an estimator, or a table model from `gpbench fit`."""

from pathlib import Path

import numpy as np

from gpbench.errors import InputError
from gpbench.estimators.base import Estimator
from gpbench.estimators.gp_classifier import GPClassifier
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.estimators.linear import BayesianLinearRegression, BayesianLogisticRegression, LeastSquares
from gpbench.estimators.records import EstimatorRecord
from gpbench.estimators.variational import DecoupledGPRegressor, DeepGPRegressor, ImplicitProcessRegressor
from gpbench.storage import model_file
from gpbench.storage.archive import DamagedError, ForeignError, NewerError, Tree
from gpbench.tables.model import TableModel
from gpbench.tables.records import TableRecord

# The estimators that can be saved. Each states the name that files know it by, as `stored_as`.
ESTIMATORS: tuple[type[Estimator], ...] = (
    GPRegressor,
    GPClassifier,
    LeastSquares,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    DecoupledGPRegressor,
    DeepGPRegressor,
    ImplicitProcessRegressor,
)


def load(path: str | Path) -> Estimator | TableModel:
    """Open a model file. It holds no pickle, so opening one runs no code from it.

    Parameters
    ----------
    path
        A file that `model.save(path)` or `gpbench fit` wrote, in this release or any earlier one.

    Returns
    -------
    The fitted estimator, or for a file from `gpbench fit` a table model, whose `predict` takes a DataFrame.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a model, or from a newer release.

    Examples
    --------
    >>> gpbench.GPRegressor().fit(X, y).save("model.gp")  # doctest: +SKIP
    >>> gpbench.load("model.gp").predict(X)  # doctest: +SKIP
    """
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Make one with gpbench fit.")
    try:
        return _model(model_file.read(Path(path)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ForeignError as error:
        raise InputError(f"{path} isn't a gpbench model. Make one with gpbench fit.") from error
    except DamagedError as error:
        raise InputError(f"{path} is damaged ({error}). Copy it again, or fit and save it again.") from error
    except NewerError as error:
        raise InputError(f"{path} needs a newer gpbench: this one doesn't know {error}. Upgrade gpbench.") from error


def _model(tree: Tree) -> Estimator | TableModel:
    match tree:
        case {"kind": str("estimator")}:
            return _estimator(EstimatorRecord.parse(tree))
        case {"kind": str("table_model")}:
            record = TableRecord.parse(tree)
            return TableModel.restored(record, _estimator(record.estimator))
        case {"kind": str(kind)}:
            raise NewerError(f"the model {kind!r}")
    raise DamagedError("its model lacks a kind")


def _estimator(record: EstimatorRecord) -> Estimator:
    classes = {each.stored_as: each for each in ESTIMATORS}
    if record.name not in classes:
        raise NewerError(f"the estimator {record.name!r}")
    try:
        return record.restore(classes[record.name])
    except np.linalg.LinAlgError as error:
        raise DamagedError("its kernel and noise don't give a covariance matrix") from error
