"""One style for every figure, in Okabe and Ito's colours, which colour-blind readers can tell apart."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Literal

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike, NDArray

from gpbench import fonts
from gpbench.core.numerics.linalg import Array

Panels = NDArray[np.object_]  # of Axes
Sharing = bool | Literal["row", "col"]

BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#E69F00"
GREY = "#666666"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, YELLOW, GREY)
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
    "vecchia": "Vecchia",
    "deep": "Deep GP",
    "implicit": "Implicit process",
}
STYLE: dict[str, object] = {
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
# A date in a file would make two renderings of one figure differ.
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def style() -> AbstractContextManager[None]:
    """A context in which figures are made and rendered in the project's style, whatever a matplotlibrc says."""
    return matplotlib.style.context(["default", STYLE])


def literal(text: object, longest: int = 40) -> str:
    """A user's text as a label: never mathematics, never hidden from a legend, and short enough to fit."""
    label = " ".join(str(text).split())
    if len(label) > longest:
        label = f"{label[: longest - 1]}…"
    if label.startswith("_"):  # which Matplotlib leaves out of legends
        label = f" {label}"
    return label.replace("$", r"\$")


def name(key: str) -> str:
    """A model's label, from its key in the metrics."""
    return NAMES.get(key) or literal(key)


def panels(
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] = (3.4, 2.9),
    *,
    sharex: Sharing = False,
    sharey: Sharing = False,
) -> tuple[Figure, Panels]:
    """A figure, and its axes as a flat array. `size` is one panel's width and height, in inches."""
    width, height = size
    figure = Figure(figsize=(max(width * columns, 5.0), height * rows + 0.35), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).ravel()


def shade(
    axes: Axes, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: str = BLUE, label: str | None = None
) -> None:
    """Fill the space between two curves."""
    axes.fill_between(np.ravel(x), lower, upper, color=colour, alpha=0.2, linewidth=0, label=label)


def band(
    axes: Axes, x: Array, mean: Array, variance: Array, colour: str = BLUE, label: str = "latent mean ± 2 sd"
) -> None:
    """Draw a mean, and shade two standard deviations to each side of it."""
    spread = 2 * np.sqrt(variance)
    shade(axes, x, mean - spread, mean + spread, colour)
    axes.plot(x, mean, "-", color=colour, label=label)


def points(axes: Axes, x: Array, y: Array, label: str | None = "data") -> None:
    """Draw observations, smaller and fainter when there are many."""
    few = len(y) <= 50
    axes.scatter(
        x, y, s=16 if few else 5, color="black", alpha=0.9 if few else 0.5, linewidths=0, label=label, zorder=3
    )


def guide(axes: Axes, x: ArrayLike, y: ArrayLike, label: str | None = None) -> None:
    """Draw the truth or the ideal, to read the rest against."""
    axes.plot(x, y, ":", color=GREY, linewidth=1.2, label=label)


def log_axis(axis: XAxis | YAxis) -> None:
    """Make an axis logarithmic, with plain numbers on it."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, columns: int = 4) -> Figure:
    """Add one legend below all the panels, where it can't cover anything, and return the figure."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)
    return figure


def failure(error: Exception) -> str:
    """Why a figure is missing, in one line."""
    reason = str(error).strip().partition("\n")[0]
    return f"drawing it failed ({type(error).__name__}: {reason})."


def render(figure: Figure, extension: str) -> bytes:
    """The figure as a "png", "pdf" or "svg" file. The same figure always gives the same bytes."""
    fonts.add_fallbacks(figure)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that no installed font has
        figure.savefig(buffer, format=extension, dpi=130, metadata=UNDATED.get(extension))
    return buffer.getvalue()
