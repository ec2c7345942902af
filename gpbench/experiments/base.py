"""What an experiment takes and gives: a `Parameters` subclass, and a `Result`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpbench.options import Parameters, option, scale, seed_option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpbench.core.numerics.linalg import Array

__all__ = ["Parameters", "Result", "option", "scale", "seed_option"]


@dataclass
class Result:
    """What a run stores.

    Attributes
    ----------
    metrics : dict
        The content of metrics.json. NumPy's numbers and arrays are allowed.
    figures : dict of str to Figure
        Name one "fig07-sine" for the thesis's figure 7. Away from the thesis's setting, the number is dropped.
    arrays : dict of str to array
        Each is stored as NAME.npy.
    data_hash : str
        The fingerprint of data that aren't embedded.
    """

    metrics: dict[str, Any]  # JSON
    figures: dict[str, "Figure"]
    arrays: dict[str, "Array"] = field(default_factory=dict)
    data_hash: str = ""
