"""Parts: kernels, likelihoods and the like, stored as a name from a table and the settings that rebuild them.

A part is {"kind": "kernel", "name": "matern", "settings": {"nu": 1.5, ...}}. A setting can be a part itself.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np

from gpbench.core.inference.bases import Fourier, Polynomial
from gpbench.core.kernels import KERNELS, Product, Sum
from gpbench.core.kernels.per_class import PerClass
from gpbench.core.likelihoods import LIKELIHOODS
from gpbench.core.likelihoods.flexible import NoiseField
from gpbench.core.likelihoods.transforms import CappedLog, Log, Warp
from gpbench.core.parameters import Bounded, Fixed, LogNormal, Tunable
from gpbench.core.variational.implicit import NetworkPrior
from gpbench.errors import InputError
from gpbench.storage.archive import DamagedError, NewerError, Tree

# Every class here has `settings()`, or is a dataclass whose fields are its settings. Loading builds nothing else.
PARTS: dict[str, Mapping[str, type]] = {
    "kernel": KERNELS,
    "likelihood": LIKELIHOODS,
    "setting": {"fixed": Fixed, "bounded": Bounded, "lognormal": LogNormal},
    "basis": {"polynomial": Polynomial, "fourier": Fourier},
    "transform": {"log": Log, "capped_log": CappedLog, "warp": Warp},
    "noise": {"field": NoiseField},
    "sampler": {"network": NetworkPrior},
}


def unsaveable(value: object) -> InputError:
    """The error for an object that no table lists."""
    return InputError(f"A model that holds a {type(value).__name__} can't be saved, since that would need pickle.")


def describe(value: object) -> Tree:
    """A number, text, array, list or part, as a file holds it."""
    match value:
        case np.generic():
            return value.item()
        case None | str() | int() | float():
            return value
        case np.ndarray():
            return describe(value.tolist()) if value.dtype == object else value
        case list() | tuple():
            return [describe(item) for item in value]
        case Sum():
            return {"kind": "sum", "kernels": describe(value.parts)}
        case Product():
            return {"kind": "product", "kernels": describe(value.parts)}
        case PerClass():
            return {"kind": "per_class", "kernels": describe(value.parts)}
    for kind, table in PARTS.items():
        for name, listed in table.items():
            if type(value) is listed:  # a subclass may compute something else
                settings = {key: describe(setting) for key, setting in _settings(value).items()}
                return {"kind": kind, "name": name, "settings": settings}
    raise unsaveable(value)


def _settings(part: object) -> Mapping[str, object]:
    if isinstance(part, Tunable):
        return part.settings()
    assert dataclasses.is_dataclass(part)
    return {field.name: vars(part)[field.name] for field in dataclasses.fields(part)}


def rebuild(tree: object) -> object:
    """The inverse of `describe`. What is already built passes through."""
    match tree:
        case list():
            return [rebuild(item) for item in tree]
        case {"kind": "sum", "kernels": list(kernels)}:
            return _construct("sum", Sum, *map(rebuild, kernels))
        case {"kind": "product", "kernels": list(kernels)}:
            return _construct("product", Product, *map(rebuild, kernels))
        case {"kind": "per_class", "kernels": list(kernels)}:
            return _construct("per_class", PerClass, *map(rebuild, kernels))
        case {"kind": str(kind), "name": str(name), "settings": dict(settings)}:
            if name not in PARTS.get(kind, {}):
                raise NewerError(f"the {kind} {name!r}")
            return _construct(name, PARTS[kind][name], **{key: rebuild(value) for key, value in settings.items()})
        case dict():
            raise DamagedError("a part lacks its kind, name or settings")
    return tree


def _construct(name: str, part: type, /, *arguments: object, **settings: object) -> object:
    """A part's constructor is the judge of its settings."""
    try:
        return part(*arguments, **settings)
    except (TypeError, ValueError) as error:
        raise DamagedError(f"{name} has wrong settings: {str(error).rstrip('.')}") from error
