"""A comparison of models as a run, so that it is stored, reported and swept as experiments are."""

from gpbench.experiments.base import Result
from gpbench.tables import dataset
from gpbench.tables.comparison import compare_models
from gpbench.tables.options import CompareOptions
from gpbench.workers import Workers

ABOUT = """Cross-validate linear baselines and GPs on a table.

The leaderboard gives held-out scores with standard errors over folds. Models are ranked by the probability that
they gave to held-out values (nlpd or log_loss, lower is better), which rewards accuracy and honest uncertainty alike.
A name ending in _log models the target's logarithm, and is scored in the original units.
"""


def run(options: CompareOptions, workers: Workers) -> Result:
    """Read the table, compare the models, and lay the answer out as metrics."""
    data = dataset.load(options)
    comparison = compare_models(data, options, workers)
    metrics = {
        "task": comparison.task,
        "rows": comparison.rows,
        "features": comparison.features,
        "columns": comparison.schema.rows(),
        "models": comparison.leaderboard.to_dict("index"),
        "best": comparison.best,
        "conclusion": comparison.conclusion,
        "notes": comparison.notes,
        "plotted": comparison.plotted,
    }
    return Result(metrics, comparison.figures, data_hash=data.fingerprint())
