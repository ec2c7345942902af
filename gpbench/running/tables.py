"""A run's metrics as tables and sentences, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

SHARES = ("coverage", "accuracy", "share", "power")


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


def spell(metric: str, value: Any, error: Any = None) -> str:
    if value is None:
        return "–"
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if any(word in metric for word in SHARES):
        return f"{value:.2%}" + ("" if error is None else f" ± {100 * error:.2f}")
    if metric == "p_value":
        return f"{value:.2g}" if value > 1e-99 else "< 1e-99"
    if metric == "log_evidence":
        return f"{value:.4f}"
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}" + ("" if error is None else f" ± {error:,.0f}")
    return f"{value:.5g}" if error is None else f"{value:.4g} ± {float(f'{error:.2g}'):g}"


def _blocks(metrics: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "", metrics
    yield from metrics.get("cases", {}).items()


def grids(metrics: dict[str, Any]) -> Iterator[Grid]:
    for case, block in _blocks(metrics):
        models = block.get("models", {})
        if printed := block.get("as_printed"):
            sources = (block.get("reported", {}), printed, models)
            rows = [
                [model, metric, *(spell(metric, source.get(model, {}).get(metric)) for source in sources)]
                for model, values in printed.items()
                for metric in values
            ]
            yield Grid(case, ["model", "metric", "reported", "as printed", "corrected"], rows, 2)
        numeric = (key for values in models.values() for key, value in values.items() if isinstance(value, int | float))
        if columns := [key for key in dict.fromkeys(numeric) if not key.endswith("_se")]:
            rows = [
                [model, *(spell(key, values.get(key), values.get(f"{key}_se")) for key in columns)]
                for model, values in models.items()
            ]
            yield Grid(case or ("corrected" if printed else ""), ["model", *columns], rows)


def sentences(metrics: dict[str, Any]) -> Iterator[str]:
    for case, block in _blocks(metrics):
        for model, values in block.get("models", {}).items():
            if "verdict" in values:
                yield f"{case}{', ' * bool(case)}{model} – {values['verdict']}"
        yield from block.get("notes", ())
