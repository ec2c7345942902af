"""A loaded model is the model that was saved."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_regressor

import gpbench as gp
from gpbench.core.kernels import KERNELS, Linear, Matern, Periodic
from gpbench.core.likelihoods import LIKELIHOODS
from gpbench.core.parameters import Bounded, Fixed, LogNormal
from gpbench.estimators.records import EstimatorRecord
from gpbench.loading import ESTIMATORS
from gpbench.storage import archive, parts
from gpbench.storage.posteriors import POSTERIORS
from gpbench.tables.records import TableRecord

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(18, 2)), columns=["age", "dose"])
X_NEW = pd.DataFrame(RNG.normal(size=(4, 2)), columns=["age", "dose"])
NUMBERS = (np.sin(X.age) + X.dose + 0.1 * RNG.normal(size=18)).to_numpy()
COUNTS = RNG.poisson(np.exp(NUMBERS))
TWO = NUMBERS > 0
THREE = np.array(["low", "mid", "high"], dtype=object)[NUMBERS.argsort().argsort() // 6]
KERNEL = Matern(1.5, LogNormal(2, 0.5), Fixed(2.0), columns=["dose"]) + Linear() * Periodic(period=Bounded(3, 1, 9))
BRIEFLY = {"n_inducing": 4, "max_steps": 20}

MODELS = {
    "default": (gp.GPRegressor(), NUMBERS),
    "skewed": (gp.GPRegressor(), np.exp(2 * NUMBERS)),
    "floor": (gp.GPRegressor(), NUMBERS.clip(min=0)),
    "composed": (gp.GPRegressor(KERNEL, Bounded(None, 0.01, 1)), NUMBERS),
    "known noise": (gp.GPRegressor(noise_variance=np.linspace(0.01, 0.1, 18)), NUMBERS),
    "known noise in a Series": (gp.GPRegressor(noise_variance=pd.Series(np.linspace(0.01, 0.1, 18))), NUMBERS),
    "basis": (gp.GPRegressor(mean=gp.Fourier(6.0, prior_variance=4.0)), NUMBERS),
    "student": (gp.GPRegressor(likelihood="student"), NUMBERS),
    "poisson": (gp.GPRegressor(likelihood="poisson"), COUNTS),
    "negative binomial": (gp.GPRegressor(likelihood="negative_binomial"), COUNTS),
    "ordinal": (gp.GPRegressor(likelihood="ordinal"), COUNTS.clip(max=3)),
    "vfe": (gp.GPRegressor(method="vfe", n_inducing=4), NUMBERS),
    "svgp": (gp.GPRegressor(method="svgp", **BRIEFLY), NUMBERS),
    "ep": (gp.GPClassifier(), TWO),
    "softmax": (gp.GPClassifier(method="laplace"), THREE),
    "softmax svgp": (gp.GPClassifier(method="svgp", **BRIEFLY), THREE.astype(str)),
    "least squares": (gp.LeastSquares(), NUMBERS),
    "linear": (gp.BayesianLinearRegression(), NUMBERS),
    "softmax linear": (gp.BayesianLogisticRegression(1.0, "laplace"), THREE),
    "decoupled": (gp.DecoupledGPRegressor(n_mean_basis=5, **BRIEFLY), NUMBERS),
    "deep": (gp.DeepGPRegressor(3, max_width=1, **BRIEFLY), NUMBERS),
    "implicit": (gp.ImplicitProcessRegressor(n_draws=4, n_hidden=2, max_steps=20), NUMBERS),
}


def predictions(model):
    if is_regressor(model):
        return [*model.predict_summary(X_NEW), model.log_density(X_NEW, np.ones(4)), *model.sample_y(X_NEW, 4)]
    return [model.predict(X_NEW), *model.predict_proba(X_NEW).T]


def fitted_names(model):
    return {name for name, value in vars(model).items() if name.endswith("_") and value is not None}


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_one_that_was_saved(name, tmp_path):
    model, y = MODELS[name]
    model.fit(X, y).save(tmp_path / "model")
    loaded = gp.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert fitted_names(loaded) == fitted_names(model)
    assert_array_equal(predictions(loaded), predictions(model))
    if "Series" not in name:
        assert repr(loaded) == repr(model)
    if hasattr(model, "summary"):
        assert loaded.summary() == model.summary()
    if getattr(model, "method_", None) == "exact":
        assert_array_equal(loaded.leave_one_out(), model.leave_one_out())

    loaded.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "model").read_bytes()
    assert_array_equal(predictions(loaded.fit(X, y)), predictions(model))

    text = zipfile.Path(tmp_path / "model", "model.json").read_text()
    assert not re.search(r"[A-Z][a-z]+", text), "a class's name was stored"


def documented():
    manual = Path(__file__).parents[2] / "docs/formats.md"
    return set(re.findall(r"`(\w+)`", manual.read_text(encoding="utf-8")))


def test_the_manual_names_every_record_and_field():
    records = POSTERIORS.values()
    names = {record.kind for record in records} | {estimator.stored_as for estimator in ESTIMATORS}
    assert len(names) == len(POSTERIORS) + len(ESTIMATORS)
    fields = {field for record in [*records, EstimatorRecord, TableRecord] for field in record.model_fields}
    assert (names | fields) - documented() == set()


@pytest.mark.parametrize("part", [*KERNELS.values(), *LIKELIHOODS.values()])
def test_every_kernel_and_likelihood_in_the_tables_can_be_stored(part, tmp_path):
    archive.write(tmp_path / "part", parts.describe(part()))
    rebuilt = parts.rebuild(archive.read(tmp_path / "part"))
    assert type(rebuilt) is part
    assert rebuilt.settings() == part().settings()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("vfe", lambda posterior: posterior["inducing"].update(jitter=0.1)),
        ("deep", lambda posterior: posterior.update(paths=4)),
    ],
)
def test_predictions_follow_the_constants_in_the_file(name, change, tmp_path):
    model, y = MODELS[name]
    model.fit(X, y).save(tmp_path / "model")
    content = archive.read(tmp_path / "model")
    change(content["model"]["posterior"])
    archive.write(tmp_path / "model", content)
    assert np.all(gp.load(tmp_path / "model").predict(X_NEW) != model.predict(X_NEW))


def random_line(rng):
    slope = rng.normal()
    return lambda X: slope * X[:, 0]


class OwnKernel(Matern):
    pass


class OwnRegressor(gp.GPRegressor):
    pass


@pytest.mark.parametrize(
    "model",
    [
        gp.GPRegressor(OwnKernel(), optimize=False),
        OwnRegressor(optimize=False),
        gp.ImplicitProcessRegressor(random_line, 4, max_steps=5),
    ],
)
def test_a_model_with_the_users_own_code_is_refused_and_the_old_file_stays(model, tmp_path):
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(gp.InputError, match="can't be saved"):
        model.fit(X, NUMBERS).save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "earlier"
