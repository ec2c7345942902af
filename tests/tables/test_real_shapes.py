"""Made-up numbers in the shapes of well-known public files, each of which combines several difficulties."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpbench

ROWS = 60
STEPS = np.arange(ROWS)
WOBBLE = np.round(np.sin(STEPS * 2.3), 1)


def fitted(cli, lines, options):
    """What `fit` said, and the model's predictions for the same file."""
    Path("t.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    status, out, err = cli(f"fit t.txt --model m.gp {options}")
    assert status == 0, err
    status, _, complaint = cli("predict m.gp t.txt --output p.csv")
    assert status == 0, complaint
    return " ".join((out + err).split()), pd.read_csv("p.csv")


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("# year  month  decimal  average", "--target average"),
        ("#   decimal date  monthly mean, ppm", "--no-header --target 4"),
    ],
)
def test_noaa_s_comments_aligned_columns_and_missing_code(cli, header, options):
    co2 = 315 + STEPS / 8 + WOBBLE / 10
    written = np.where(STEPS % 17 == 3, -99.99, co2)
    comments = [f"# Note {number}: missing months are -99.99, as agreed" for number in range(70)]
    rows = [f"{1958 + i // 12:6}{i % 12 + 1:5}{1958 + (i + 0.5) / 12:12.4f}{written[i]:10.2f}" for i in STEPS]
    said, found = fitted(cli, [*comments, header, *rows], f"{options} --method linear")
    assert "-99.99" in said
    assert_allclose(found["mean"], 315 + STEPS / 8, atol=0.05)


def test_air_quality_s_semicolons_dotted_times_and_empty_edges(cli):
    moments = pd.date_range("2004-03-11 18:00", periods=ROWS, freq="h")
    sensor = 900 + 37 * (STEPS * 7 % 13)
    co = sensor / 100 + WOBBLE / 100
    written = np.where(STEPS % 11 == 5, -200, co)
    rows = [f"{moments[i]:%d/%m/%Y;%H.%M.%S};{written[i]:g};{sensor[i]};{10 + WOBBLE[i]:g};;" for i in STEPS]
    rows = [row[:20] + row[20:].replace(".", ",") for row in rows]
    lines = ["Date;Time;CO(GT);PT08.S1(CO);T;;", *rows, *[";;;;;;"] * 9]
    _, found = fitted(cli, lines, "--target CO(GT) --method linear")
    assert_allclose(found["mean"][:ROWS], co, atol=0.02)
    kinds = {field.name: field.kind for field in gpbench.load("m.gp").schema.inputs}
    assert kinds == {"Date": "date", "Time": "time", "PT08.S1(CO)": "number", "T": "number"}


def test_auto_mpg_s_spaces_question_marks_and_quoted_names(cli):
    weight = 2000 + 53 * (STEPS * 7 % 31)
    mpg = 50 - weight / 100 + WOBBLE / 10
    power = ["?" if i % 20 == 7 else f"{70 + i * 11 % 90}.0" for i in STEPS]
    rows = [
        f'{mpg[i]:.2f}   {4 + i % 3 * 2}   {power[i]:<10} {weight[i]}.   {70 + i // 5}\t"ford model {i}"' for i in STEPS
    ]
    _, found = fitted(cli, rows, "--no-header --target 1 --method linear")
    assert_allclose(found["mean"], 50 - weight / 100, atol=0.1)
    assert gpbench.load("m.gp").schema.names("input") == ["2", "3", "4", "5"]
    assert "--no-header" in cli("fit t.txt --target 1 --model other.gp")[2]


def test_a_light_curve_s_times_values_and_errors(cli):
    magnitude = 15 + np.sin(STEPS / 6)
    errors = np.where(STEPS % 10 == 4, 0.5, 0.01)
    rows = [f"{54000.123 + i:.5f} {magnitude[i] + errors[i] * WOBBLE[i]:.4f} {errors[i]:.3f}" for i in STEPS]
    _, found = fitted(cli, rows, "--no-header --target 2 --noise 3")
    assert_allclose(found["mean"], magnitude, atol=0.02)
