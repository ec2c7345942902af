"""Which of the named models to try on a table."""

import numpy as np
from scipy import stats

from gpbench.estimators.encoding import MOST_CATEGORIES
from gpbench.tables import recipes
from gpbench.tables.dataset import Dataset
from gpbench.tables.recipes import Recipe

ROWS_PER_LENGTHSCALE = 15
ROWS_PER_SLOPE = 10
MOST_ROWS_FOR_TWO_GPS = 2000
# Laplace is in the field for comparison only, so only where it is quick.
MOST_BINARY_LAPLACE_ROWS = 1200
MOST_SOFTMAX_LATENTS = 900  # rows times classes


def suits_logs(data: Dataset) -> bool:
    """Whether the target is positive and skewed to the right, and less so on logs. Known errors rule logs out."""
    if data.classes or data.noise is not None or data.y.min() <= 0:
        return False
    skew_on_logs = abs(stats.skew(np.log(data.y)))
    return stats.skew(data.y) > max(0.5, skew_on_logs)


def _width(data: Dataset) -> int:
    """About how many columns the models will see."""
    width = 0
    for name, kind in data.kinds.items():
        if kind == "text":
            width += min(data.inputs[name].nunique() - 1, MOST_CATEGORIES)
        else:
            width += 1
    return width


def gp_models(data: Dataset, kernel: str | None) -> list[Recipe]:
    """The GPs that suit the table, the one with most hyperparameters last."""
    rows = len(data.y)
    if data.classes:
        names = ["ep"] if len(data.classes) == 2 else ["svgp"]
    elif kernel or not 1 < _width(data) <= rows / ROWS_PER_LENGTHSCALE:
        names = ["gp"]
    elif rows <= MOST_ROWS_FOR_TWO_GPS:
        names = ["gp", "gp_ard"]
    else:
        names = ["gp_ard"]
    return [recipes.find(name, data) for name in names]


def _laplace_is_quick(data: Dataset) -> bool:
    if len(data.classes) == 2:
        return len(data.y) <= MOST_BINARY_LAPLACE_ROWS
    return len(data.y) * len(data.classes) <= MOST_SOFTMAX_LATENTS


def default_field(data: Dataset, kernel: str | None) -> list[Recipe]:
    """What `compare` tries when the user names no models, roughly from the quickest to the slowest."""
    gps = gp_models(data, kernel)
    if data.classes:
        field = [recipes.find("logistic", data)]
        if _laplace_is_quick(data):
            field.append(recipes.find("laplace", data))
        return field + gps
    baselines = ["least_squares", "linear"] if data.noise is None else []
    field = [recipes.find(name, data) for name in baselines] + gps
    # Beyond its data a GP returns to its mean, so forecasts get one whose mean is a trend.
    if "time" in data.extras and ROWS_PER_SLOPE * _width(data) < len(data.y):
        field.append(recipes.find("gp_trend", data))
    if suits_logs(data):
        field += [recipes.on_logs(recipes.find("linear", data)), recipes.on_logs(gps[-1])]
    return field


def chosen_field(names: list[str], data: Dataset) -> list[Recipe]:
    """The user's choice of models, each once. An item of `names` may hold several, with commas between."""
    chosen = [recipes.find(name, data) for item in names for name in item.split(",")]
    by_name = {recipe.name: recipe for recipe in chosen}
    return list(by_name.values())
