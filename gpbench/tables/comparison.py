"""Which model predicts a table best, and whether its uncertainty can be trusted."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from gpbench import fonts, plots
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError, unknown
from gpbench.tables import candidates, conclusion, dataset, figures, validation
from gpbench.tables.dataset import Dataset
from gpbench.tables.folds import Fold, make_folds
from gpbench.tables.model import TableModel
from gpbench.tables.options import CompareOptions
from gpbench.tables.recipes import Task, check_kernel_is_used, task_of
from gpbench.tables.schema import Schema
from gpbench.tables.validation import Validated
from gpbench.workers import Workers

FEW_ROWS = 400  # up to which the default fits take less time than starting workers does
LOSSES = {"regression": "nlpd", "classification": "log_loss"}
LOSSES_IN_WORDS = {"regression": "negative log density", "classification": "log loss"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Printing it shows the schema, the leaderboard, the notes and the conclusion.

    Attributes
    ----------
    leaderboard : DataFrame
        A row for each model, best first. Regression has `rmse`, `nlpd` and `coverage_95`. Classification has
        `accuracy`, `auc`, `log_loss` and `calibration_error`. Both have `fit_seconds`, and each score's standard
        error over folds as `SCORE_se`.
    best : str
        The name of the model with the lowest `nlpd` or `log_loss`. `gpbench fit --method` takes it.
    conclusion : list of str
        Whether its lead is more than noise, and whether its uncertainty can be trusted.
    notes : list of str
        What was decided about the table and its folds, and any fit that failed.
    figures : dict of str to matplotlib.figure.Figure
        "predictions", and "relevance" for several inputs or "curve" for one that holds numbers or dates.
    task : {"regression", "classification"}
        How the target was treated.
    rows : int
        The number of rows that have a target.
    features : list of str
        The columns that were used as inputs.
    plotted : dict of str to dict
        The numbers that each figure shows, under its name.
    schema : Schema
        Each column's role, type and spelling. Printing it gives a short table.
    """

    leaderboard: pd.DataFrame
    best: str
    conclusion: list[str]
    notes: list[str]
    figures: dict[str, Figure]
    task: Task
    rows: int
    features: list[str]
    plotted: dict[str, dict[str, object]]
    schema: Schema

    def __repr__(self) -> str:
        scores = [name for name in self.leaderboard if not name.endswith("_se")]
        board = self.leaderboard[scores].to_string(float_format="{:.4g}".format)
        return "\n\n".join([str(self.schema), board, "\n".join(self.notes), "\n".join(self.conclusion)])


def compare(
    frame: pd.DataFrame | str | os.PathLike[str],
    target: str | None = None,
    *,
    task: Task | None = None,
    features: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    kernel: str | None = None,
    group: str | None = None,
    time: str | None = None,
    models: str | Sequence[str] = (),
    positive: object = None,
    folds: int | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["dmy", "mdy", "ymd"] | None = None,
    missing: str | float | Sequence[str | float] = (),
    no_header: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    noise: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Comparison:
    """Cross-validate linear baselines and GPs on a table, as `gpbench compare` does, but store no result.

    Parameters
    ----------
    frame : DataFrame, path or str
        The table, or a file that the command reads, an embedded data set's name, or "uci:ID".
    target : str, optional
        The column to predict. Only embedded and UCI data sets need none.
    task : {"regression", "classification"}, optional
        By default text, two values, or up to ten whole numbers are classes.
    features, drop, categorical : str or list of str
        The only columns to use, those to leave out, and those to treat as categories.
    kernel : str, optional
        An expression such as "matern32 + periodic(period=365.25)", in the columns' own units. Dates count in days.
    group : str, optional
        Rows that share this column's value stay in one fold.
    time : str, optional
        Each fold is tested only on rows that are later in this column.
    models : str or list of str
        The names of the models to compare. By default "auto", the textbook "gp" and the linear baselines.
    positive : label, optional
        The class that the figures are about. By default, the rarest.
    folds : int, optional
        By default 5. Above 5,000 rows, each model is fitted once and tested on a third of them.
    decimal, dates : str, optional
        The decimal mark, and "dmy", "mdy" or "ymd", for text that leaves them unclear.
    missing : number, str or a list of them
        Values that mean that there is none. With "none" among them, no further such number is guessed.
    no_header : bool
        Whether a file's first row is data. Its columns are then named 1, 2, 3 and so on.
    sheet, encoding : str, optional
        The workbook's sheet to read, and a text file's encoding.
    noise : str, optional
        A column of the target's known errors, as standard deviations. Any further noise is learned.
    seed : int
        For the folds and the fits.
    jobs : int, optional
        The processes to use. By default, one for each core. The scores don't depend on it.

    Returns
    -------
    Comparison
        With the `leaderboard`, the `best` model's name, the `conclusion`, `notes` and `figures`.

    Raises
    ------
    InputError
        If the table or an option can't be used. Messages and notes name options as the command does, such as `--drop`.

    Examples
    --------
    >>> import gpbench
    >>> found = gpbench.compare(gpbench.datasets.load("advertising"), "sales", models=["linear", "gp"])
    >>> found.best
    'gp'
    """
    if not isinstance(frame, pd.DataFrame | str | os.PathLike):
        raise InputError(f"compare takes a pandas DataFrame or a file's path, not a {type(frame).__name__}.")
    if jobs is not None and not (isinstance(jobs, int | np.integer) and jobs >= 1):
        raise InputError(f"jobs is a number of processes, or None for one on each core, not {jobs!r}.")
    options = CompareOptions.checked(
        {
            "data": "DataFrame" if isinstance(frame, pd.DataFrame) else os.fspath(frame),
            "target": _name(target),
            "task": task,
            "features": _names(features),
            "drop": _names(drop),
            "categorical": _names(categorical),
            "kernel": kernel,
            "group": _name(group),
            "time": _name(time),
            "models": _names(models),
            "positive": _name(positive),
            "folds": folds,
            "decimal": decimal,
            "dates": dates,
            "missing": _names(missing),
            "no_header": no_header,
            "sheet": _name(sheet),
            "encoding": encoding,
            "noise": _name(noise),
            "seed": seed,
        }
    )
    data = dataset.load(options, frame if isinstance(frame, pd.DataFrame) else None)
    with threadpool_limits(1), plots.style():
        return compare_models(data, options, Workers(jobs))


def _name(label: object) -> str | None:
    """A DataFrame's columns and classes may be labelled by numbers."""
    return None if label is None else str(label)


def _names(labels: object) -> list[str]:
    if isinstance(labels, Iterable) and not isinstance(labels, str):
        return [str(label) for label in labels]
    return [str(labels)]


def compare_models(data: Dataset, options: CompareOptions, workers: Workers) -> Comparison:
    """The comparison of a table that has been read. The command and `compare` both come here."""
    positive = _positive_class(options.positive, data)
    field = candidates.chosen_field(options.models, data) or candidates.default_field(data)
    check_kernel_is_used(options.kernel, field)
    if data.noise is not None and not options.models:
        data.notes.append("The linear baselines can't use known errors, and are left out.")
    folds = make_folds(data, options.folds, options.seed)
    if len(data.y) <= FEW_ROWS and len(data.classes) <= 2 and not options.models:
        workers = replace(workers, jobs=workers.jobs or 1)
    task = task_of(data)
    validated = validation.cross_validate(field, data, folds, options.kernel, options.seed, workers)
    ranked = sorted(validated, key=lambda model: model.by_fold(LOSSES[task]).mean())
    held_out = np.concatenate([data.y[fold.test] for fold in folds])
    leaderboard = pd.DataFrame.from_dict(
        {model.recipe.name: model.scores(held_out) for model in ranked}, orient="index"
    )
    plotted, drawn = _draw(_pictures(ranked, held_out, data, options, positive), data.notes)
    return Comparison(
        leaderboard=leaderboard,
        best=ranked[0].recipe.name,
        conclusion=_conclusion(ranked, held_out, data, folds, options.seed),
        notes=data.notes,
        figures=drawn,
        task=task,
        rows=len(data.y),
        features=list(data.kinds),
        plotted=plotted,
        schema=data.schema,
    )


def _positive_class(name: str | None, data: Dataset) -> int:
    """The number of the named class, or else of the rarest, and of the last of those if several are."""
    if name is not None:
        if not data.classes:
            raise InputError(f"--positive names a class, and {data.target!r} has none. Leave it out, or see --task.")
        folded = [label.casefold() for label in data.classes]
        if name.casefold() not in folded:
            raise unknown("class", name, data.classes)
        return folded.index(name.casefold())
    if not data.classes:
        return 0
    counts = np.bincount(data.y)
    return int(np.flatnonzero(counts == counts.min())[-1])


def _conclusion(ranked: list[Validated], held_out: Array, data: Dataset, folds: list[Fold], seed: int) -> list[str]:
    task = task_of(data)
    losses = {model.recipe.name: model.by_fold(LOSSES[task]) for model in ranked}
    baselines = {model.recipe.name for model in ranked if model.recipe.baseline}
    blind = validation.blind_losses(data, folds, ranked[0])
    best = ranked[0]
    if data.classes:
        trust = conclusion.trust_in_probabilities(held_out, best.predictions.to_numpy(), np.random.default_rng(seed))
    else:
        trust = conclusion.trust_in_intervals(best.by_fold("coverage_95"), len(held_out))
    return [*conclusion.ranking(losses, baselines, blind, LOSSES_IN_WORDS[task]), trust]


def _pictures(
    ranked: list[Validated], held_out: Array, data: Dataset, options: CompareOptions, positive: int
) -> dict[str, Callable[[], figures.Picture]]:
    """How to work out each picture that suits the table."""
    predictions = {model.recipe.name: model.predictions for model in ranked}
    best = ranked[0]

    def curve() -> figures.Curve:
        refitted = TableModel.fit(best.recipe, data, options.kernel, options.seed)
        return figures.Curve.of(refitted, data, positive)

    pictures: dict[str, Callable[[], figures.Picture]] = {}
    if data.classes:
        pictures["predictions"] = partial(figures.Classification.of, held_out, predictions, data.classes, positive)
    else:
        pictures["predictions"] = partial(figures.Regression.of, held_out, predictions, data.target)
    if len(data.kinds) > 1:
        rises = np.array([fold.relevance for fold in best.folds])
        pictures["relevance"] = partial(figures.Relevance.of, best.recipe.name, rises, data)
    elif "text" not in data.kinds.values():
        pictures["curve"] = curve
    return pictures


def _draw(
    pictures: dict[str, Callable[[], figures.Picture]], notes: list[str]
) -> tuple[dict[str, dict[str, object]], dict[str, Figure]]:
    """Each picture's numbers and figure. One that fails leaves a note, and the comparison stands."""
    plotted = {}
    drawn = {}
    for name, work_out in pictures.items():
        try:
            picture = work_out()
            plotted[name] = asdict(picture)
            drawn[name] = picture.draw()
            fonts.add_fallbacks(drawn[name])
        except Exception as error:
            notes.append(f"There is no {name} figure: {plots.failure(error)}")
    return plotted, drawn
