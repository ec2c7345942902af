"""Kernels from text such as "matern32 + periodic(period=365.25)". The text is parsed, never evaluated."""

import ast
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from gpbench.core.kernels.base import Kernel, Product, Sum
from gpbench.core.kernels.table import ALIASES, KERNELS, SUGGESTIONS
from gpbench.core.parameters import Bounded, Fixed, LogNormal
from gpbench.errors import InputError, unknown

LONGEST_EXPRESSION = 1000
CONSTRAINTS: dict[str, Callable[..., object]] = {"fixed": Fixed, "bounded": Bounded, "lognormal": LogNormal}
WORDS = {"true": True, "false": False, "none": None}

Entry = TypeVar("Entry")


def parse_kernel(text: str) -> Kernel:
    """The kernel that an expression describes.

    Parameters
    ----------
    text : str
        Kernels and positive numbers, joined by `+` and `*` and grouped by brackets. The kernels are
        `squared_exponential` (or `se` or `rbf`), `matern`, `matern12`, `matern32`, `matern52`, `rational_quadratic`
        (or `rq`), `periodic`, `linear` and `constant`. Case and underscores in these names don't matter. Each takes
        its class's arguments, among which `fixed(value)` and `bounded(value, low, high)` constrain a hyperparameter
        and a bare word is a column's name.

    Returns
    -------
    Kernel

    Raises
    ------
    InputError
        If the text is no such expression. It is never run as code.

    Examples
    --------
    >>> parse_kernel("matern32 + 2 * periodic(period=fixed(7), columns=[day])")
    Matern(nu=1.5) + Constant(variance=2) * Periodic(period=Fixed(7), columns=['day'])
    """
    if len(text) > LONGEST_EXPRESSION:
        raise InputError(f"A kernel expression can have at most {LONGEST_EXPRESSION:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's remarks on odd literals
            return _kernel(ast.parse(text.strip(), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise InputError(f'Cannot read the kernel {text!r}. Write it like "matern32 + periodic(period=7)".') from error


def _kernel(node: ast.expr) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return Sum(_operand(left), _operand(right))
        case ast.BinOp(left, ast.Mult(), right):
            return Product(_operand(left), _operand(right))
        case ast.Name(name):
            return _call(_kernel_constructor(name), name, [], [])
        case ast.Call(ast.Name(name), arguments, keywords):
            return _call(_kernel_constructor(name), name, arguments, keywords)
    raise InputError(f"{ast.unparse(node)!r} is not a kernel. Join kernel names and positive numbers with + and *.")


def _operand(node: ast.expr) -> Kernel | float:
    match node:
        case ast.Constant(int(number) | float(number)):
            return number
    return _kernel(node)


def _value(node: ast.expr) -> object:
    match node:
        case ast.Call(ast.Name(name), arguments, keywords):
            constraint = _find(name, CONSTRAINTS)
            if constraint is None:
                raise unknown("constraint", name, CONSTRAINTS)
            return _call(constraint, name, arguments, keywords)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Name(name):  # a bare word is a column's name
            return WORDS.get(name.lower(), name)
    return ast.literal_eval(node)


def _kernel_constructor(name: str) -> Callable[..., Kernel]:
    if kernel := _find(name, KERNELS):
        return kernel
    if alias := _find(name, ALIASES):
        build: Callable[..., Kernel] = KERNELS[alias.kernel]
        return partial(build, *alias.arguments)
    if meant := _find(name, SUGGESTIONS):
        raise InputError(f"Unknown kernel {name!r}. Did you mean {meant!r}?")
    raise unknown("kernel", name, [*KERNELS, *ALIASES])


def _find(name: str, table: Mapping[str, Entry]) -> Entry | None:
    """The entry of that name, whatever its case and underscores."""
    for key, entry in table.items():
        if _bare(key) == _bare(name):
            return entry
    return None


def _bare(name: str) -> str:
    return name.lower().replace("_", "")


def _call(
    build: Callable[..., Entry], name: str, arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> Entry:
    try:
        values = [_value(argument) for argument in arguments]
        settings = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
        return build(*values, **settings)
    except InputError:
        raise
    except (TypeError, OverflowError) as error:
        reason = str(error).split("() ")[-1]  # Python's message starts with the constructor's own name
        raise InputError(f"Wrong settings for {name}: {reason}.") from error
