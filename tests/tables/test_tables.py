"""`compare`, `fit`, `predict` and `report`, as a user runs them."""

import io
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LinearRegression

import gpbench
from gpbench.tables import conclusion, dataset, new_rows, outcomes, recipes, validation
from gpbench.tables.folds import Fold, make_folds
from gpbench.tables.model import fit_named
from gpbench.tables.options import CompareOptions
from gpbench.tables.reading import limits


@pytest.fixture
def table(cli, rng):
    x, kind = rng.uniform(0, 6, 90), rng.choice(["red", "blue", "green"], 90)
    y = np.sin(2 * x) + (kind == "red") + 0.1 * rng.standard_normal(90)
    frame = pd.DataFrame({"id": [f"{i:03}" for i in range(90)], "x": x, "kind": kind, "site": np.arange(90) // 9})
    frame = frame.assign(y=y, price=np.exp(1.5 * y), high=np.where(y > 0.6, "yes", "no"))
    frame.to_csv("t.csv", index=False)
    return frame


def compare(cli, options):
    status, out, err = cli(f"compare t.csv {options} --jobs 1 --json")
    assert status == 0, err
    return json.loads(out)


def loaded(**options):
    return dataset.load(CompareOptions.checked({"data": "t.csv", "features": ["x", "kind"]} | options))


def test_compare_finds_the_gp_on_a_curve_and_scores_a_line_as_scikit_learn_does(cli, table):
    found = compare(cli, "--target y --features x,kind")
    assert found["models"].keys() == {"least_squares", "linear", "gp", "auto"}
    assert (found["task"], found["best"]) == ("regression", "auto")
    assert "exceeds the noise" in found["conclusion"][-2]
    X, y = pd.get_dummies(table[["x", "kind"]]).to_numpy(float), table["y"].to_numpy()
    folds = make_folds(loaded(target="y"), 5, 0)
    errors = [LinearRegression().fit(X[train], y[train]).predict(X[test]) - y[test] for train, test in folds]
    assert found["models"]["least_squares"]["rmse"] == pytest.approx(np.mean(np.square(errors)) ** 0.5)


def test_a_model_on_logs_answers_in_the_target_s_own_units(table):
    data = loaded(target="price")
    model = fit_named("gp_log", data, None, 0)
    inputs, y = data.inputs[data.y < 2], data.y[data.y < 2]  # far below the ceiling, where the model is log-normal
    found = model.distribution(inputs)
    mean, sd = model.estimator.predict(inputs, return_std=True)
    expected = stats.lognorm(sd, scale=np.exp(mean))
    assert_allclose(found.logpdf(y), expected.logpdf(y), atol=1e-9)
    assert_allclose([found.mean(), found.std()], [expected.mean(), expected.std()], rtol=1e-6)
    assert_allclose(found.interval(0.95), expected.interval(0.95))


@pytest.mark.parametrize("name", ["linear_log", "gp_log", "gp_trend_log"])
def test_on_logs_a_small_table_gives_the_moments_of_its_own_quantiles(cli, rng, name):
    x = np.linspace(0, 5, 12)
    y = np.exp(x + 1.5 * rng.standard_normal(12))
    pd.DataFrame({"x": x, "y": y}).to_csv("small.csv", index=False)
    assert cli(f"fit small.csv --target y --method {name} --model m.gp")[0] == 0
    model, new = gpbench.load("m.gp"), pd.DataFrame({"x": [2.5, 5.0, 10.0]})
    found = model.predict(new)
    quantiles = model.distribution(new).ppf((np.arange(200_000)[:, None] + 0.5) / 200_000)
    assert_allclose([found["mean"], found["sd"]], [quantiles.mean(axis=0), quantiles.std(axis=0)], rtol=0.01)
    assert (found["lower"] < found["mean"]).all() and (found["mean"] < found["upper"]).all()


def test_the_coverage_curve_counts_values_inside_any_distribution_s_intervals(rng):
    y, skewed, levels = rng.gamma(3, size=500), stats.gamma(2), np.array([0.2, 0.5, 0.9])
    inside = [np.mean((lower < y) & (y < upper)) for lower, upper in map(skewed.interval, levels)]
    assert_allclose(outcomes.coverage(skewed.cdf(y), levels), inside)


def test_python_gives_what_the_command_and_a_study_do(cli, table):
    found = gpbench.compare(table, "y", features=("x", "kind"), models=["linear", "gp"], folds=3, jobs=1)
    assert not Path("results").exists()
    stored = compare(cli, "--target y --features x,kind --models linear,gp --folds 3")
    assert (found.best, found.conclusion, found.notes) == (stored["best"], stored["conclusion"], stored["notes"])
    assert list(found.leaderboard.index) == ["gp", "linear"]
    assert_allclose(found.leaderboard["nlpd"], [row["nlpd"] for row in stored["models"].values()], rtol=1e-6)
    assert found.figures.keys() == {"predictions", "relevance"}
    assert found.conclusion[0] in repr(found)
    Path("s.toml").write_text('[[run]]\nexperiment="compare"\ndata="t.csv"\ntarget="y"\nmodels="linear"')
    (studied,) = json.loads(cli("study s.toml --jobs 1 --json")[1])
    from_path = gpbench.compare(Path("t.csv"), "y", models="linear", jobs=1)
    assert from_path.leaderboard.loc["linear", "rmse"] == studied["models"]["linear"]["rmse"]


def test_python_takes_numbered_columns_and_a_blank_last_row(table):
    frame = pd.DataFrame(table[["x", "y"]].to_numpy()).reindex(range(91))
    found = gpbench.compare(frame, 1, models="linear", jobs=1)
    assert (found.rows, found.features) == (90, ["0"])


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (np.eye(20), {}, "takes a pandas DataFrame"),
        (pd.DataFrame(), {}, "empty"),
        (pd.DataFrame(np.eye(2), columns=["y", "y"]), {"target": "y"}, "named 'y'"),
        ("iris", {"jobs": 0}, "jobs is a number"),
        ("iris", {"folds": 1}, "for --folds"),
        ("iris", {"models": "ep"}, "two classes"),
    ],
)
def test_python_refuses_bad_input(frame, options, words):
    with pytest.raises(gpbench.InputError, match=words):
        gpbench.compare(frame, **options)


def test_compare_classifies(cli, table):
    found = compare(cli, "--target high --features x,kind --positive YES --folds 3")
    assert found["models"].keys() == {"logistic", "auto"}
    assert found["models"]["auto"]["auc"] > 0.9 > found["models"]["logistic"]["auc"]


@pytest.mark.parametrize("name", ["vfe", "fitc", "svgp", "decoupled", "deep", "implicit", "fixed_mean", "gp_trend"])
def test_every_named_model_can_be_compared(cli, table, name, monkeypatch):
    (recipe,) = [each for each in recipes.RECIPES if (each.name, each.task) == (name, "regression")]
    if name in ("deep", "implicit", "decoupled", "svgp"):
        monkeypatch.setattr(recipes, "RECIPES", [replace(recipe, settings={**recipe.settings, "max_steps": 200})])
    found = compare(cli, f"--target y --features x,kind --folds 2 --models {name}")
    assert found["models"][name]["rmse"] < table["y"].std()


def test_folds_keep_groups_and_duplicates_together_and_test_only_later_rows(table):
    for train, test in make_folds(loaded(target="y", group="site"), 5, 0):
        assert not set(table["site"][train]) & set(table["site"][test])
    for train, test in make_folds(loaded(target="y", time="site"), 5, 0):
        assert table["site"][train].max() < table["site"][test].min()
    pd.concat([table, table]).to_csv("t.csv", index=False)
    for train, test in make_folds(loaded(target="y"), 5, 0):
        assert not set(train % 90) & set(test % 90)


def test_an_id_that_repeats_keeps_its_rows_together(table):
    table.assign(id=table["site"]).to_csv("t.csv", index=False)
    for train, test in make_folds(loaded(target="y"), 5, 0):
        assert not set(table["site"][train]) & set(table["site"][test])


def test_compare_says_when_nothing_was_learned(cli, table):
    def said(options):
        return " ".join(compare(cli, options)["conclusion"])

    assert "learned nothing" in said("--target y --features site --models gp")
    assert "learned nothing" not in said("--target y --features x,kind --models gp")
    table.assign(y=np.exp(3 * table["y"])).to_csv("t.csv", index=False)  # its shape alone beats a normal
    assert "learned nothing" in said("--target y --features site --models linear_log")


def test_numbers_as_categories_match_however_they_are_written(table):
    model = fit_named("linear", loaded(target="y", features=["site"], categorical=["site"]), None, 0)
    assert model.predict(pd.DataFrame({"site": [4.0]})).equals(model.predict(pd.DataFrame({"site": [4]})))


def test_nothing_is_fitted_to_held_out_rows(table):
    data = loaded(target="y")
    trial = validation.Trial(recipes.find("gp", data), [Fold(np.arange(60), np.arange(60, 70))])
    data.inputs.iloc[::7, 0] = np.nan
    before = validation.run_trial(data, None, 0, trial)[0].predictions
    data.inputs.iloc[70:] = [1e3, "other"]
    data.y[60:] = 50.0
    after = validation.run_trial(data, None, 0, trial)[0].predictions
    answers = ["mean", "sd", "lower", "upper"]
    assert_array_equal(after[answers], before[answers])


def test_a_class_with_one_row_is_mentioned(cli, table):
    table.assign(high=["odd", *table["high"][1:]]).to_csv("t.csv", index=False)
    assert "never tested: 'odd'" in " ".join(compare(cli, "--target high --features x --models logistic")["notes"])


def test_the_conclusion_tells_right_uncertainty_from_wrong(rng):
    assert "can be trusted" in conclusion.trust_in_intervals(np.array([0.94, 0.96, 0.95]), 3000)
    assert "too small" in conclusion.trust_in_intervals(np.array([0.84, 0.86, 0.85]), 3000)
    assert "can't tell" in conclusion.trust_in_intervals(np.array([0.9, 1.0, 0.9]), 20)
    logits = 2 * rng.standard_normal(3000)
    y = (rng.logistic(size=3000) < logits).astype(int)
    for factor, words in ((1, "can be trusted"), (3, "too confident"), (0.4, "too timid")):
        p = stats.logistic.cdf(factor * logits)
        assert words in conclusion.trust_in_probabilities(y, np.column_stack([1 - p, p]), rng)
    rare = (rng.random(20_000) < 0.002).astype(int)
    assert "too timid" in conclusion.trust_in_probabilities(rare, np.tile([0.976, 0.024], (20_000, 1)), rng)


def test_predict_matches_columns_by_name_passes_ids_on_and_flags_strange_rows(cli, table):
    assert cli("fit t.csv --target y --features x,kind --model m.gp")[0] == 0
    Path("new.csv").write_text("KIND;other;X;ID\nRED;1;1,5;007\nred;1;60;008\npink;1;2,5;009\nblue;1;;010\n")
    assert cli("predict m.gp new.csv --output out.csv")[0] == 0
    found = pd.read_csv("out.csv", dtype={"ID": str})
    assert list(found) == ["ID", "mean", "sd", "lower", "upper", "outside_training"]
    assert list(found["ID"]) == ["007", "008", "009", "010"]
    assert list(found["outside_training"]) == [False, True, True, True]
    assert found["lower"][0] < np.sin(3) + 1 < found["upper"][0] < found["lower"][0] + 0.8
    in_python = gpbench.load("m.gp").predict(pd.DataFrame({"x": [1.5], "kind": ["red"]}))
    assert in_python["mean"][0] == pytest.approx(found["mean"][0], abs=1e-12)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("predict m.gp short.csv --output kept.csv", "needs the columns 'x'"),
        ("predict m.gp word.csv --output kept.csv --force", "row 4 has 'many'"),
        ("predict m.gp t.csv --output t.csv", "an input"),
        ("predict t.csv t.csv", "isn't a gpbench model"),
        ("fit t.csv --target y --model t.csv", "an input"),
        ("fit t.csv --target y --model kept.csv", "isn't a gpbench model"),
        ("predict m.gp t.csv --output p.xls", ".csv or .xlsx"),
        ("fit t.csv --target y --model kept.csv/m", "Cannot write"),
        ("compare t.csv", "--target"),
        ("compare t.csv --target y --models forest", "Unknown regression model"),
        ("compare t.csv --target y --kernel periodic(columns=z)", "Unknown column 'z'"),
        ("compare t.csv --target y --kernel __import__('os')", "Unknown kernel"),
        ("compare t.csv --target high --positive maybe", "Unknown class"),
        ("compare concrete.csv", "no file"),
        ("report", "no results"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(cli, table, monkeypatch, line, words):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 1)
    monkeypatch.setattr(new_rows, "BLOCK_ROWS", 1)  # so that some rows are written before the bad one
    cli("fit t.csv --target y --features x --method linear --model m.gp")
    for name, text in {"short.csv": "z\n1", "word.csv": "x\n1\n2\nmany", "kept.csv": "kept"}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = cli(line + " --jobs 1" * line.startswith("compare"))
    assert (status, err.count("\n"), words in err) == (2, 1, True), err
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_prediction_streams_in_flat_memory(cli, table, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 500)
    monkeypatch.setattr(new_rows, "BLOCK_ROWS", 1000)
    cli("fit t.csv --target y --features x --method gp --model m.gp")
    peaks = []
    for rows in (4000, 40_000):
        pd.DataFrame({"x": np.linspace(0, 6, rows)}).to_csv("new.csv", index=False)
        tracemalloc.start()
        cli("predict m.gp new.csv --output out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(pd.read_csv("out.csv")) == rows
    assert peaks[1] < 1.3 * peaks[0]


def test_users_text_stays_text(cli, table):
    column, labels = "<script>$\\frac$[bold]\x1b[2J", np.where(table["y"] > 0.6, "=1+1", "<img src=x>")
    pd.DataFrame({"id": "@" + table["id"], column: table["x"], "label": labels}).to_csv("t.csv", index=False)
    status, out, _ = cli("compare t.csv --target label --models logistic --categorical label --jobs 1")
    assert (status, "\x1b" in out) == (0, False)
    assert "[bold]" in cli("fit t.csv --target label --method laplace --model m.gp")[1]
    found = pd.read_csv(io.StringIO(cli("predict m.gp t.csv")[1]))
    assert (found["id"][0], set(found["label"])) == ("'@000", {"'=1+1", "<img src=x>"})
    table.rename(columns={"kind": column}).to_csv("t.csv", index=False)
    cli("compare t.csv --target y --models linear --jobs 1")
    assert cli("report")[0] == 0
    page = Path("results/report.html").read_text()
    assert ("&lt;script&gt;" in page, "<script" in page, "://" in page) == (True, False, False)
