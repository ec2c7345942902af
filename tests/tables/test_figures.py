import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from numpy.testing import assert_allclose

import gpbench
from gpbench import fonts, plots
from gpbench.tables import figures

RARE_LETTER = "\U0010fffa"  # for private use, so that only the test's font has it


@pytest.fixture
def frame(rng):
    table = pd.DataFrame(rng.standard_normal((60, 2)), columns=["idle", "x"])
    table["y"] = 2 * table["x"] + rng.standard_normal(60)
    return table.assign(sign=np.where(table["y"] > 0, "up", "down"))


def arrays_in(node):
    if isinstance(node, dict):
        return [array for child in node.values() for array in arrays_in(child)]
    return [np.array(node)] if isinstance(node, list) and not isinstance(node[0], str) else []


@pytest.mark.parametrize("features", ["x", "idle,x"])
@pytest.mark.parametrize(("target", "model"), [("y", "linear"), ("sign", "logistic")])
def test_every_plotted_series_is_in_the_metrics(cli, frame, features, target, model):
    frame.to_csv("t.csv", index=False)
    metrics = json.loads(
        cli(f"compare t.csv --target {target} --features {features} --models {model} --jobs 1 --json")[1]
    )
    stored = arrays_in(metrics["plotted"])
    found = gpbench.compare(Path("t.csv"), target, features=features.split(","), models=model, jobs=1)
    assert found.figures.keys() == metrics["plotted"].keys()
    assert len(found.figures) == 2
    for figure in found.figures.values():
        for axes in figure.axes:
            drawn = [line.get_xydata() for line in axes.lines if line.get_color() != plots.GREY]
            drawn += [dots.get_offsets() for dots in axes.collections if len(dots.get_offsets()) > 1]
            series = [column for points in drawn for column in points.T]
            if axes.patches:
                series.append([bar.get_width() for bar in axes.patches])
            assert series
            for values in series:
                candidates = [unit * array for array in stored for unit in (1, 100) if len(array) == len(values)]
                assert any(np.allclose(values, candidate) for candidate in candidates)


def test_a_failed_figure_leaves_the_comparison_and_its_numbers(frame, monkeypatch):
    monkeypatch.setattr(figures.Relevance, "draw", lambda _: 1 / 0)
    found = gpbench.compare(frame, "y", features=["idle", "x"], models="linear", jobs=1)
    assert list(found.figures) == ["predictions"]
    assert "no relevance figure" in found.notes[-1]
    assert found.plotted["relevance"]["columns"] == ["x", "idle"]
    assert_allclose(found.plotted["relevance"]["rise"][1], 0, atol=0.1)


def test_labels_fall_back_to_a_newly_installed_font(tmp_path, monkeypatch):
    builder = FontBuilder(1000)
    glyphs = {name: TTGlyphPen(None).glyph() for name in (".notdef", "rare")}
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(RARE_LETTER): "rare"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (500, 0)))
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": "Rare", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "rare.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "rare.ttf")])
    fonts._installed.cache_clear()
    figure, (axes,) = plots.panels()
    axes.barh([0], [1], tick_label=[RARE_LETTER])
    plots.render(figure, "png")
    assert axes.get_yticklabels()[0].get_fontfamily() == ["DejaVu Sans", "Rare"]
