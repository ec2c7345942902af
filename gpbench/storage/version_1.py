"""The migration of model files from version 1, which release 0.1.0 wrote, to version 2.

Version 1 stored each object as its class's name and its fields. This is the only file that knows those names, and it
imports none of today's classes, so that renaming one can't close an old file.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gpbench.storage.archive import DamagedError, Tree

T = TypeVar("T")
Fields = dict[str, Tree]

# Release 0.1.0 kept these in its code, not in its files.
INDUCING_JITTER = 1e-8
DEEP_PATHS = 128

MOST_INPUTS = 10**6

ESTIMATORS = {
    "GPRegressor": "gp_regressor",
    "GPClassifier": "gp_classifier",
    "LeastSquares": "least_squares",
    "BayesianLinearRegression": "bayesian_linear_regression",
    "BayesianLogisticRegression": "bayesian_logistic_regression",
    "DecoupledGPRegressor": "decoupled_regressor",
    "DeepGPRegressor": "deep_regressor",
    "ImplicitProcessRegressor": "implicit_regressor",
}
PARTS = {
    "SquaredExponential": ("kernel", "squared_exponential"),
    "Matern": ("kernel", "matern"),
    "RationalQuadratic": ("kernel", "rational_quadratic"),
    "Periodic": ("kernel", "periodic"),
    "Linear": ("kernel", "linear"),
    "Constant": ("kernel", "constant"),
    "Gaussian": ("likelihood", "gaussian"),
    "Probit": ("likelihood", "probit"),
    "Logit": ("likelihood", "logit"),
    "Fixed": ("setting", "fixed"),
    "Bounded": ("setting", "bounded"),
    "Polynomial": ("basis", "polynomial"),
    "Fourier": ("basis", "fourier"),
    "NetworkPrior": ("sampler", "network"),
}


@dataclass(frozen=True)
class _Object:
    """An object of version 1. Asking for a field that it lacks, or that has another type, reports damage."""

    name: str
    fields: Fields
    fitted: Fields  # an estimator's attributes

    @classmethod
    def of(cls, tree: Tree) -> "_Object":
        match tree:
            case {"class": str(name), "fields": {"items": dict(fields)}, "fitted": {"items": dict(fitted)}}:
                return cls(name, fields, fitted)
        raise DamagedError("an object lacks its class or its fields")

    def __getitem__(self, key: str) -> Tree:
        fields = self.fields | self.fitted
        if key not in fields:
            raise DamagedError(f"{key} is missing")
        return fields[key]

    def typed(self, key: str, expected: type[T]) -> T:
        value = self[key]
        if not isinstance(value, expected):
            raise DamagedError(f"{key} has the wrong type")
        return value

    def child(self, key: str) -> "_Object":
        return _Object.of(self[key])

    def children(self, key: str) -> list["_Object"]:
        return [_Object.of(item) for item in self.typed(key, list)]

    def pick(self, *keys: str) -> Fields:
        """The fields that keep their names."""
        return {key: _value(self[key]) for key in keys}


def migrate(model: Tree) -> Tree:
    """The version 2 record of a version 1 estimator or table model."""
    old = _Object.of(model)
    return _table_model(old) if old.name == "TableModel" else _estimator(old)


def _part(kind: str, name: str, settings: Fields) -> Fields:
    return {"kind": kind, "name": name, "settings": settings}


def _value(tree: Tree) -> Tree:
    """A number, text, array, list or part."""
    match tree:
        case list():
            return [_value(item) for item in tree]
        case {"objects": list(items)}:
            return items
        case {"class": "Sum" | "Product" as name, "parts": kernels}:
            return {"kind": str(name).lower(), "kernels": _value(kernels)}
        case dict():
            old = _Object.of(tree)
            if old.name not in PARTS:
                raise DamagedError(f"{old.name!r} is out of place")
            return _part(*PARTS[old.name], old.pick(*old.fields))
    return tree


def _table_model(old: _Object) -> Fields:
    transform = None
    if old.typed("name", str).endswith("_log"):
        transform = _part("transform", "capped_log", {"largest_variance": old["log_variance"]})
    return old.pick("name", "target", "classes", "rows") | {
        "kind": "table_model",
        "table": {"fields": _fields(old)},
        "transform": transform,
        "estimator": _estimator(old.child("estimator")) | _table_inputs(old),
    }


def _fields(table: _Object) -> list[Tree]:
    """Only the inputs and the IDs were recorded, and of their spelling only the order of dates."""
    orders = table.typed("date_orders", dict).get("items")
    if not isinstance(orders, dict):
        raise DamagedError("date_orders has the wrong type")
    fields: list[Tree] = []
    for column in table.children("columns"):
        name = column.typed("name", str)
        fields.append({"name": name, "role": "input", "kind": column["kind"], "order": orders.get(name)})
    return fields + [{"name": name, "role": "id", "kind": "text"} for name in table.typed("ids", list)]


def _table_inputs(table: _Object) -> Fields:
    """The table model used to encode its columns, and hand them to its estimator by name. Now the estimator does."""
    encoded = _input_names(table.child("estimator"))
    columns = table.children("columns")
    return {
        "input_count": len(columns),
        "input_names": [column["name"] for column in columns],
        "columns": [_table_column(column, encoded) for column in columns],
    }


def _table_column(old: _Object, encoded: list[Tree]) -> Fields:
    name = old["name"]
    missing = f"{name} is missing"
    kind = "category" if old["kind"] == "text" else old["kind"]
    labels: list[Tree] = [name, missing] if old.typed("has_gaps", bool) else [name]
    if kind == "category":
        labels = [f"{name}={category}" if category else missing for category in old.typed("marked", list)]
    if any(label not in encoded for label in labels):
        raise DamagedError("the columns aren't the estimator's inputs")
    return old.fields | {"kind": kind, "positions": [encoded.index(label) for label in labels]}


def _input_names(estimator: _Object) -> list[Tree]:
    names = _value(estimator.fitted.get("feature_names_in_"))
    count = estimator.typed("n_features_in_", int)
    if count > MOST_INPUTS:
        raise DamagedError("n_features_in_ is too large")
    return names if isinstance(names, list) else [f"x{position}" for position in range(count)]


def _estimator(old: _Object) -> Fields:
    if old.name not in ESTIMATORS:
        raise DamagedError(f"{old.name!r} is out of place")
    parameters = old.pick(*old.fields)
    if old.name == "GPRegressor":
        parameters["likelihood"] = "gaussian"  # the only one there was, so refitting keeps to it
    return {
        "kind": "estimator",
        "name": ESTIMATORS[old.name],
        "parameters": parameters,
        "input_count": old["n_features_in_"],
        "input_names": _value(old.fitted.get("feature_names_in_")),
        "columns": [{"name": name, "kind": "number", "positions": [i]} for i, name in enumerate(_input_names(old))],
        "input_offset": old.fitted.get("x_offset_"),
        "input_scale": old.fitted.get("x_scale_"),
        "target_offset": old.fitted.get("y_offset_"),
        "target_scale": old.fitted.get("y_scale_"),
        "classes": _value(old.fitted.get("classes_")),
        "degrees_of_freedom": old.fitted.get("degrees_of_freedom_"),
        "method": old.fitted.get("method_"),
        "log_evidence": old["log_evidence_"],
        "converged": old["converged_"],
        "likelihood": _likelihood(old),
        "posterior": _posterior(old.child("posterior_")),
    }


def _likelihood(estimator: _Object) -> Tree:
    old = estimator.child("likelihood_")
    if old.name == "Softmax":
        classes = _value(estimator["classes_"])
        if not isinstance(classes, list | np.ndarray):
            raise DamagedError("classes_ has the wrong type")
        return _part("likelihood", "softmax", {"classes": len(classes)})
    return _noise_split(_value(estimator["likelihood_"]))


def _noise_split(likelihood: Tree) -> Tree:
    """A variance for each row used to be the noise itself. Now it is known noise, on top of a noise of zero."""
    match likelihood:
        case {"settings": {"noise_variance": {"settings": {"value": np.ndarray() as known}}}}:
            none = _part("setting", "fixed", {"value": 0.0})
            return _part("likelihood", "gaussian", {"noise_variance": none, "known": known})
    return likelihood


def _posterior(old: _Object) -> Fields:
    return _mathematics(old) | {"log_evidence": old["log_evidence"], "converged": old.child("convergence")["converged"]}


def _mathematics(old: _Object) -> Fields:
    match old.name:
        case "ExactPosterior":
            return {"kind": "exact"} | _exact(old)
        case "BasisPosterior":
            return {"kind": "basis"} | _exact(old) | old.pick("basis", "coefficients", "root", "directions")
        case "SitePosterior":
            return {"kind": "sites"} | old.pick("kernel", "X", "weights", "scale")
        case "SoftmaxPosterior":
            sites = old.child("sites")
            own: Fields = {"probabilities": _only_problem(sites, "precision"), "shift": _only_problem(sites, "shift")}
            return {"kind": "softmax"} | old.pick("kernel", "X", "weights") | own
        case "LinearPosterior":
            return {"kind": "linear"} | old.pick("coefficients", "root", "noise_variance", "prior_variance")
        case "SoftmaxLinearPosterior":
            return {"kind": "softmax_linear"} | old.pick("coefficients", "root", "prior_variance")
        case "SparsePosterior":
            return {"kind": "sparse"} | _sparse(old)
        case "DecoupledPosterior":
            mapping = old.child("mapping")
            own = {"centres": mapping["centres"], "centre_weights": mapping["coefficients"]}
            return {"kind": "decoupled"} | _sparse(old) | own
        case "MultiOutputPosterior":
            return {"kind": "multi_output", "layer": _layer(old.child("inducing"), old.child("weights"))}
        case "DeepPosterior":
            return {"kind": "deep"} | _deep(old)
        case "ImplicitPosterior":
            network = old.child("mapping").child("sampler")
            return {"kind": "implicit"} | network.pick("widths", "noise", "theta") | old.pick("coefficients", "root")
    raise DamagedError(f"{old.name!r} is out of place")


def _exact(old: _Object) -> Fields:
    return old.pick("kernel", "X", "y", "weights", "jitter") | {"likelihood": _noise_split(_value(old["likelihood"]))}


def _only_problem(sites: _Object, key: str) -> Tree:
    """Sites were a batch of one problem."""
    batch = sites.typed(key, np.ndarray)
    if len(batch) != 1:
        raise DamagedError(f"{key} has the wrong shape")
    return batch[0]


def _inducing(old: _Object) -> Fields:
    """The inputs were stored as the optimiser saw them: a start, and a displacement in each column's units."""
    Z = old.typed("origin", np.ndarray)
    if old["units"] is not None:
        try:
            Z = Z + old.typed("units", np.ndarray) * np.asarray(old["displacement"], dtype=float)
        except (TypeError, ValueError) as error:
            raise DamagedError("the inducing inputs' displacement doesn't fit them") from error
    return {"kernel": _value(old["kernel"]), "Z": Z, "jitter": INDUCING_JITTER}


def _sparse(old: _Object) -> Fields:
    return old.pick("coefficients", "root") | {"inducing": _inducing(old.child("inducing"))}


def _layer(inducing: _Object, weights: _Object) -> Fields:
    return weights.pick("mean", "roots") | {"inducing": _inducing(inducing)}


def _deep(old: _Object) -> Fields:
    mapping = old.child("mapping")
    layers = [_layer(hidden.child("inducing"), hidden.child("weights")) for hidden in mapping.children("hidden")]
    layers.append(_layer(mapping.child("last"), old.child("weights")))
    return {"layers": layers, "projection": mapping["projection"], "paths": DEEP_PATHS}
