"""Kernels from text such as "matern32 + periodic(period=365.25)". The text is parsed, never evaluated."""

import ast
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from gpbench.core.kernels import Constant, Kernel, Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from gpbench.core.parameters import Bounded, Fixed
from gpbench.errors import InputError, unknown

LONGEST_EXPRESSION = 1000
KERNELS: dict[str, Callable[..., Any]] = {
    "se": SquaredExponential,
    "rbf": SquaredExponential,
    "squaredexponential": SquaredExponential,
    "matern": Matern,
    "matern12": partial(Matern, 0.5),
    "matern32": partial(Matern, 1.5),
    "matern52": partial(Matern, 2.5),
    "periodic": Periodic,
    "linear": Linear,
    "rq": RationalQuadratic,
    "rationalquadratic": RationalQuadratic,
    "constant": Constant,
}
CONSTRAINTS: dict[str, Callable[..., Any]] = {"fixed": Fixed, "bounded": Bounded}
WORDS = {"true": True, "false": False, "none": None}


def parse_kernel(text: str) -> Kernel:
    if len(text) > LONGEST_EXPRESSION:
        raise InputError(f"A kernel expression can have at most {LONGEST_EXPRESSION:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's remarks on odd literals
            return _kernel(ast.parse(text.strip(), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f'Cannot read the kernel {text!r}. Write it like "matern32 + periodic(period=7)".') from error


def _kernel(node: ast.expr) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _kernel(left) + _kernel(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _kernel(left) * _kernel(right)
        case ast.Name(name):
            return _call(KERNELS, "kernel", name, [], [])
        case ast.Call(ast.Name(name), arguments, keywords):
            return _call(KERNELS, "kernel", name, arguments, keywords)
    raise InputError(f"{ast.unparse(node)!r} is not a kernel. Join kernel names with + and *.")


def _call(table: dict[str, Any], kind: str, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Any:
    if (build := table.get(name.lower().replace("_", ""))) is None:
        raise unknown(kind, name, table)
    try:
        return build(*map(_value, arguments), **{str(word.arg): _value(word.value) for word in keywords})
    except (TypeError, OverflowError) as error:
        raise InputError(f"Wrong settings for {name}: {str(error).split('() ')[-1]}.") from error


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name(name), arguments, keywords):
            return _call(CONSTRAINTS, "constraint", name, arguments, keywords)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Name(name):  # a bare word is a column's name
            return WORDS.get(name.lower(), name)
    return ast.literal_eval(node)
