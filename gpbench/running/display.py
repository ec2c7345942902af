"""A run's metrics as grids and sentences, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Metrics = Mapping[str, Any]  # JSON, as read from metrics.json

SHARES = ("coverage", "accuracy", "share", "power")  # a metric with one of these in its name is a percentage


@dataclass(frozen=True)
class Grid:
    """Cells of text under a header. The first `text_columns` hold words, and the rest hold numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


def spell(metric: str, value: object, error: float | None = None) -> str:
    """A value, and its standard error if it has one, with the digits that suit the metric."""
    if value is None:
        return "–"
    if type(value) is int:
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if any(word in metric for word in SHARES):
        return f"{value:.2%}" if error is None else f"{value:.2%} ± {100 * error:.2f}"
    if metric == "p_value":
        return f"{value:.2g}" if value > 1e-99 else "< 1e-99"
    if metric == "log_evidence":
        return f"{value:.4f}"
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}" if error is None else f"{value:,.0f} ± {error:,.0f}"
    if error is None:
        return f"{value:.5g}"
    rounded_error = float(f"{error:.2g}")  # so that 120 isn't written 1.2e+02
    return f"{value:.4g} ± {rounded_error:g}"


def _cases(metrics: Metrics) -> Iterator[tuple[str, Metrics]]:
    """The run's own metrics, which have no name, and then each case's."""
    yield "", metrics
    yield from metrics.get("cases", {}).items()


def _replay_grid(title: str, case: Metrics) -> Grid:
    """The thesis's numbers beside what its listings compute and what the standard algorithms do."""
    sources = [case.get(key, {}) for key in ("reported", "as_printed", "models")]
    rows = []
    for model, printed in case["as_printed"].items():
        for metric in printed:
            cells = [spell(metric, source.get(model, {}).get(metric)) for source in sources]
            rows.append([model, metric, *cells])
    return Grid(title, ["model", "metric", "reported", "as printed", "corrected"], rows, text_columns=2)


def _numeric_metrics(models: Metrics) -> list[str]:
    """In the order that they first appear, without the standard errors."""
    names = []
    for values in models.values():
        names += [name for name, value in values.items() if isinstance(value, int | float)]
    return [name for name in dict.fromkeys(names) if not name.endswith("_se")]


def grids(metrics: Metrics) -> Iterator[Grid]:
    """For each case, the replay of the thesis if there is one, and the models' scores."""
    match metrics.get("columns"):
        case [list(header), *rows]:  # a user's table, as it was read
            yield Grid("", header, rows, text_columns=len(header))
    for title, case in _cases(metrics):
        if case.get("as_printed"):
            yield _replay_grid(title, case)
            title = title or "corrected"
        models = case.get("models", {})
        columns = _numeric_metrics(models)
        if not columns:
            continue
        rows = []
        for model, values in models.items():
            cells = [spell(name, values.get(name), values.get(f"{name}_se")) for name in columns]
            rows.append([model, *cells])
        yield Grid(title, ["model", *columns], rows)


def sentences(metrics: Metrics) -> Iterator[str]:
    """For each case, the models' verdicts and the notes."""
    for title, case in _cases(metrics):
        for model, values in case.get("models", {}).items():
            if "verdict" in values:
                subject = f"{title}, {model}" if title else model
                yield f"{subject} – {values['verdict']}"
        yield from case.get("notes", ())
