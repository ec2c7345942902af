"""Which of the named models to try on a table."""

from gpbench.tables import recipes
from gpbench.tables.dataset import Dataset
from gpbench.tables.recipes import Recipe

# From the quickest to the slowest.
DEFAULT_FIELD = {"regression": ("least_squares", "linear", "gp", "auto"), "classification": ("logistic", "auto")}


def default_field(data: Dataset) -> list[Recipe]:
    """What `compare` tries when the user names no models. Known errors leave only those that can use them."""
    task = recipes.task_of(data)
    known = recipes.by_name(task)
    field = [known[name] for name in DEFAULT_FIELD[task]]
    return [recipe for recipe in field if data.noise is None or recipe.takes_noise]


def chosen_field(names: list[str], data: Dataset) -> list[Recipe]:
    """The user's choice of models, each once. An item of `names` may hold several, with commas between."""
    chosen = [recipes.find(name, data) for item in names for name in item.split(",")]
    by_name = {recipe.name: recipe for recipe in chosen}
    return list(by_name.values())
