"""One style for every figure, in Okabe and Ito's colours, which colour-blind readers can tell apart."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from gpbench.core.numerics.linalg import Array

COLOURS = BLUE, ORANGE, GREEN, PINK, SKY, YELLOW, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
    "#666666",
)
DASHES = ("-", "--", "-.", ":", "-", "--", "-.")
NAMES = {
    "gp": "GP",
    "gp_ard": "GP, one ℓ per input",
    "linear": "Bayesian linear",
    "least_squares": "Least squares",
    "logistic": "Bayesian logistic",
    "laplace": "Laplace",
    "ep": "EP",
    "exact": "Exact",
    "ess": "Slice sampling",
    "softmax": "Softmax Laplace",
    "vfe": "VFE",
    "fitc": "FITC",
    "deep": "Deep GP",
    "implicit": "Implicit process",
}
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS, linestyle=DASHES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "font.size": 9,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "gpbench",
}


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)


def literal(text: object, longest: int = 40) -> str:
    """A user's text as a label: never mathematics, never hidden from a legend, and short enough to fit."""
    text = " ".join(str(text).split())
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def name(key: str) -> str:
    return NAMES.get(key) or literal(key)


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (3.4, 2.9), **sharing: Any
) -> tuple[Figure, Any]:
    """A figure, and its axes as a flat array. `size` is one panel's, in inches."""
    figure = Figure(figsize=(max(size[0] * columns, 5.0), size[1] * rows + 0.35), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing).ravel()


def band(
    axes: Axes, x: Array, mean: Array, variance: Array, colour: str = BLUE, label: str = "latent mean ± 2 sd"
) -> None:
    spread = 2 * np.sqrt(variance)
    axes.fill_between(np.ravel(x), mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, mean, "-", color=colour, label=label)


def points(axes: Axes, x: Array, y: Array, label: str | None = "data") -> None:
    size = 16 if len(y) <= 50 else 5
    axes.scatter(x, y, s=size, color="black", alpha=0.9 if size > 5 else 0.5, linewidths=0, label=label, zorder=3)


def guide(axes: Axes, x: Any, y: Any, label: str | None = None) -> None:
    """The truth or the ideal, to read the rest against."""
    axes.plot(x, y, ":", color=GREY, linewidth=1.2, label=label)


def log_axis(axis: Any) -> None:
    """A logarithmic axis with plain numbers on it."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, columns: int = 4) -> Figure:
    """One legend below all the panels, where it can't cover anything."""
    entries = {text: handle for axes in figure.axes for handle, text in zip(*axes.get_legend_handles_labels())}
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)
    return figure


def render(figure: Figure, extension: str) -> bytes:
    buffer = io.BytesIO()
    undated: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(extension)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        figure.savefig(buffer, format=extension, dpi=130, metadata=undated)
    return buffer.getvalue()
