"""Saved models: a zip file of model.json and .npy arrays. Loading builds only the classes listed here, never a pickle.

The stored form of each class is its fields. Renaming one needs a new VERSION and a migration in `load`.
"""

import dataclasses
import importlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gpbench import __version__
from gpbench.core.kernels.base import Composite
from gpbench.core.parameters import Tunable
from gpbench.errors import InputError
from gpbench.storage import files

FORMAT, VERSION = "gpbench model", 1
MOST_BYTES = 2 * 10**9
CLASSES = {
    "core.parameters": "Fixed Bounded",
    "core.kernels": "SquaredExponential Matern RationalQuadratic Periodic Linear Constant Sum Product",
    "core.likelihoods": "Gaussian Probit Logit Softmax",
    "core.inference.bases": "Polynomial Fourier",
    "core.numerics.convergence": "Convergence",
    "core.inference.exact": "ExactPosterior BasisPosterior",
    "core.inference.sites": "Sites SitePosterior",
    "core.inference.softmax": "SoftmaxPosterior",
    "core.inference.linear": "LinearPosterior SoftmaxLinearPosterior",
    "core.variational.inducing": "Inducing",
    "core.variational.sparse": "SparsePosterior",
    "core.variational.layer": "Weights Layer MultiOutputPosterior",
    "core.variational.decoupled": "Decoupled DecoupledPosterior",
    "core.variational.deep": "Deep DeepPosterior",
    "core.variational.implicit": "Implicit ImplicitPosterior NetworkPrior",
    "estimators.variational": "DecoupledGPRegressor DeepGPRegressor ImplicitProcessRegressor",
    "estimators.gp": "GPRegressor GPClassifier",
    "estimators.linear": "LeastSquares BayesianLinearRegression BayesianLogisticRegression",
    "tables.encoding": "Column",
    "tables.model": "TableModel",
}
HOMES = {name: module for module, names in CLASSES.items() for name in names.split()}


def _class(name: str) -> Any:
    return getattr(importlib.import_module(f"gpbench.{HOMES[name]}"), name)


def _encode(value: Any, arrays: list[Any]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray) or (isinstance(value, float) and not np.isfinite(value)):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (list, tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"items": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # a fitted model has no more use for its random_state
    name, fitted = type(value).__name__, {}
    if name not in HOMES or _class(name) is not type(value):
        raise InputError(f"A model that holds a {name} can't be saved, since that would need pickle.")
    if isinstance(value, Composite):
        return {"class": name, "parts": _encode(value.parts, arrays)}
    if isinstance(value, Tunable):
        fields = value.settings()
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple):
        fields = value._asdict()  # type: ignore[attr-defined]
    else:
        fields, fitted = (
            value.get_params(deep=False),
            {key: item for key, item in vars(value).items() if key.endswith("_")},
        )
    return {"class": name, "fields": _encode(fields, arrays), "fitted": _encode(fitted, arrays)}


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    match node:
        case list():
            return [_decode(item, archive) for item in node]
        case {"array": int(index)}:
            return np.load(io.BytesIO(archive.read(f"{index}.npy")), allow_pickle=False)[()]
        case {"objects": items}:
            return np.array(_decode(items, archive), dtype=object)
        case {"items": items}:
            return {key: _decode(item, archive) for key, item in items.items()}
        case {"class": "Sum" | "Product" as name, "parts": parts}:
            return _class(name)(*_decode(parts, archive))
        case {"class": name, "fields": fields, "fitted": fitted}:
            built = _class(name)(**_decode(fields, archive))
            for key, item in _decode(fitted, archive).items():
                vars(built)[key] = item
            return built
        case dict():
            raise ValueError("an unknown entry")
    return node


def save(model: Any, path: str | Path) -> None:
    arrays: list[Any] = []
    content = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": _encode(model, arrays)}
    with files.atomic(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(content, allow_nan=False))
        for index, array in enumerate(arrays):
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{index}.npy"), buffer.getvalue())


def is_model(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "model.json").exists()


def load(path: str | Path) -> Any:
    """The estimator or table model that was saved. The zip file's checksums catch damage."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Make one with gpbench fit.")
    version = VERSION
    try:
        with zipfile.ZipFile(path) as archive:
            content = (
                json.loads(archive.read("model.json"))
                if sum(e.file_size for e in archive.infolist()) < MOST_BYTES
                else {}
            )
            if content["format"] == FORMAT and (version := int(content["version"])) == VERSION:
                model = _decode(content["model"], archive)
                _exercise(model)
                return model
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        raise InputError(f"{path} is damaged, or isn't a gpbench model. Fit and save it again.") from error
    raise InputError(f"{path} has format version {version}, which this gpbench can't read. Upgrade gpbench.")


def _exercise(model: Any) -> None:
    """Predict one row, so that a file whose parts don't fit together fails now."""
    estimator = getattr(model, "estimator", model)
    with np.errstate(all="ignore"):
        estimator.posterior_.predict(np.zeros((1, estimator.n_features_in_)))
    if estimator is not model:
        model.predict(model.blank_row())
