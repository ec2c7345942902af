"""What `fit` remembers, and what `predict` reads, writes and refuses to replace."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from python_calamine import CalamineWorkbook

import gpbench
from gpbench.tables import writing


@pytest.fixture
def table(cli, rng):
    x = rng.uniform(0, 6, 60).round(3)
    error = rng.choice([0.05, 1.0], 60)
    frame = pd.DataFrame({"x": x, "y": np.sin(x) + rng.normal(0, error), "error": error})
    frame.to_csv("t.csv", index=False)
    assert cli("fit t.csv --target y --features x --method linear --model m.gp")[0] == 0
    return frame


def predicted(cli, arguments):
    status, out, err = cli(f"predict {arguments}")
    assert status == 0, err
    return pd.read_csv(io.StringIO(out))


def test_the_command_and_the_estimator_encode_alike(cli, table):
    rows = np.arange(60)
    frame = table.assign(
        day=pd.Timestamp("2021-03-01") + pd.to_timedelta(rows % 17, "D"),
        colour=np.array(["red", "green", "blue"])[rows % 3],
        x=table["x"].mask(rows % 9 == 0),
    ).rename(columns={"colour": "self"})
    frame.to_csv("t.csv", index=False)
    assert cli("fit t.csv --target y --method linear --model m.gp")[0] == 0
    inputs = frame.drop(columns="y")
    model = gpbench.BayesianLinearRegression().fit(inputs, frame["y"])
    assert gpbench.load("m.gp").estimator.encoding_ == model.encoding_
    assert_allclose(predicted(cli, "m.gp t.csv")["mean"], model.predict(inputs))
    assert "self" in gpbench.compare(frame, "y", models="linear", jobs=1).features


def test_new_rows_have_their_own_known_error_or_the_average(cli, table):
    assert cli("fit t.csv --target y --noise error --model m.gp")[0] == 0
    Path("new.csv").write_text("x,error\n3,0\n3,2\n3,\n")
    Path("bare.csv").write_text("x\n3\n")
    variances = predicted(cli, "m.gp new.csv")["sd"] ** 2
    assert_allclose(variances - variances[0], [0, 4, np.mean(table["error"] ** 2)])
    assert_allclose(predicted(cli, "m.gp bare.csv")["sd"] ** 2, variances[2])


def test_held_out_rows_are_scored_with_their_own_error(cli, table):
    found = json.loads(cli("compare t.csv --target y --noise error --jobs 1 --json")[1])
    ideal = np.mean(np.log(2 * np.pi * table["error"] ** 2) + ((table["y"] - np.sin(table["x"])) / table["error"]) ** 2)
    assert found["models"].keys() == {"gp", "auto"}
    assert found["models"]["gp"]["nlpd"] == pytest.approx(ideal / 2, abs=0.3)  # one noise for all would cost 1.1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit t.csv --target y --method linear --kernel se --model n.gp", "ignore --kernel"),
        ("compare t.csv --target y --models linear,gp_ard --kernel se", "ignore --kernel"),
        ("compare t.csv --target y --positive 1", "--positive names a class"),
        ("fit t.csv --target y --method deep --noise error --model n.gp", "can't use known errors"),
        ("fit t.csv --target y --dates dmy --model n.gp", "--dates would be ignored"),
        ("fit t.csv --target y --features x --categorical error --model n.gp", "--categorical would be ignored"),
        ("fit t.csv --target y --features x,error --drop x --model n.gp", "both --features and --drop"),
        ("fit t.csv --target y --drop y --model n.gp", "--drop would be ignored"),
        ("predict m.gp t.csv --dates dmy", "--dates would be ignored"),
        ("predict m.gp t.csv --force", "--force would be ignored"),
    ],
)
def test_an_option_that_would_be_ignored_is_an_error(cli, table, line, words):
    status, _, err = cli(line)
    assert (status, words in err) == (2, True), err


def test_a_model_remembers_its_file_s_spelling(cli):
    Path("t.csv").write_text("km;y\n" + "".join(f"{i}0.000;{i},5\n" for i in range(1, 16)))
    assert cli("fit t.csv --target y --method least_squares --model m.gp")[0] == 0
    Path("new.tsv").write_text("km\tnote\n120.000\tone\n")
    assert_allclose(predicted(cli, "m.gp new.tsv")["mean"], [12.5])


def test_a_model_remembers_no_header_and_missing_codes(cli, table):
    expected = predicted(cli, "m.gp t.csv")["mean"]
    table[["y", "x"]].to_csv("bare.csv", index=False, header=False)
    table[["x"]].to_csv("inputs.csv", index=False, header=False)
    assert_allclose(predicted(cli, "m.gp inputs.csv --no-header")["mean"], expected)
    assert cli("fit bare.csv --no-header --missing 77 --target 1 --method linear --model n.gp")[0] == 0
    assert_allclose(predicted(cli, "n.gp bare.csv")["mean"], expected)
    assert_allclose(predicted(cli, "n.gp inputs.csv")["mean"], expected)
    assert_allclose(gpbench.load("n.gp").predict(pd.read_csv("bare.csv", header=None))["mean"], expected)
    Path("coded.csv").write_text(f"77\n88\n{table['x'].median()}\n")
    means = predicted(cli, "n.gp coded.csv --missing 88")["mean"]
    assert_allclose(means, means[2])


def test_training_s_sheet_is_a_default_only_where_it_applies(cli, table):
    with pd.ExcelWriter("t.xlsx") as book:
        table[:20].to_excel(book, sheet_name="first", index=False)
        table.to_excel(book, sheet_name="second", index=False)
    assert cli("fit t.xlsx --sheet second --target y --method linear --model m.gp")[0] == 0
    assert [len(predicted(cli, f"m.gp {rows}")) for rows in ("t.xlsx", "t.xlsx --sheet first", "t.csv")] == [60, 20, 60]


def test_blank_rows_keep_their_place_and_columns_are_kept_as_written(cli, table):
    Path("new.csv").write_text("x,mean,input_mean\n1.50,007,a\n\n,,\n2,-1e-3,b\n")
    found = pd.read_csv(io.StringIO(cli("predict m.gp new.csv --keep")[1]), dtype=str, keep_default_na=False)
    assert found["x"].tolist() == ["1.50", "", "", "2"]
    assert found["input_input_mean"].tolist() == ["007", "", "", "-1e-3"]
    assert found["outside_training"].tolist() == ["False", "True", "True", "False"]


def test_a_workbook_holds_text_as_text(cli, table):
    texts = ["=1+1", "{=A1}", "Zürich", "007", "http://example.invalid"]
    pd.DataFrame({"=note": texts, "x": range(5)}).to_csv("new.csv", index=False)
    assert cli("predict m.gp new.csv --keep --output p.xlsx")[0] == 0
    with CalamineWorkbook.from_path("p.xlsx") as book:
        columns = list(zip(*book.get_sheet_by_index(0, load_merged_cells=False).to_python()))
    assert list(columns[0]) == ["=note", *texts]
    assert_allclose(columns[2][1:], predicted(cli, "m.gp new.csv")["mean"])


def test_a_workbook_loses_no_digits_and_no_old_dates(tmp_path):
    block = pd.DataFrame({"id": [12345678901234567], "day": pd.to_datetime(["1850-03-01"]), "sd": [np.inf]})
    with (tmp_path / "p.xlsx").open("wb") as sink:
        writing.write_workbook([block], sink)
    with CalamineWorkbook.from_path(tmp_path / "p.xlsx") as book:
        _, row = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert row == ["12345678901234567", "1850-03-01 00:00:00", "inf"]


def test_rows_that_a_sheet_can_t_hold_are_refused(cli, table, monkeypatch):
    monkeypatch.setattr(writing, "MOST_SHEET_ROWS", 60)
    assert "59 rows" in cli("predict m.gp t.csv --output p.xlsx")[2]
    assert not Path("p.xlsx").exists()


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx"])
def test_only_untouched_predictions_are_replaced_without_force(cli, table, name):
    line = f"predict m.gp t.csv --output {name}"
    assert cli(f"{line} --keep")[0] == cli(line)[0] == 0
    own = predicted(cli, "m.gp t.csv")
    for precious in (table, own.assign(checked="yes"), pd.concat([table["x"].rename("mine"), own], axis=1)):
        if name.endswith("csv"):
            precious.to_csv(name, index=False)
        else:
            precious.to_excel(name, sheet_name="predictions", index=False)
        before = Path(name).read_bytes()
        assert "--force" in cli(line)[2]
        assert Path(name).read_bytes() == before
    assert cli(f"{line} --force")[0] == 0
    assert writing.written_header(Path(name)) == list(own)


def test_force_replaces_anything_but_an_input(cli, table):
    Path("notes").write_text("mine")
    assert cli("fit t.csv --target y --method linear --model notes --force")[0] == 0
    assert gpbench.load("notes").target == "y"
    assert (
        cli("fit t.csv --target y --model t.csv --force")[0] == cli("predict m.gp t.csv --output m.gp --force")[0] == 2
    )


def test_fit_saves_its_model_though_no_one_is_listening(table):
    reader, writer = os.pipe()
    os.close(reader)
    line = "-m gpbench fit t.csv --target y --method linear --model n.gp"
    subprocess.run([sys.executable, *line.split()], stdout=writer)
    os.close(writer)
    assert gpbench.load("n.gp").rows == 60
