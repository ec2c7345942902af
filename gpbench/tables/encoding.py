"""Columns into numbers. This is a fitted step, so it sees training rows only."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array

MOST_CATEGORIES = 30
FAR = 0.25  # of a column's training range, beyond either end of it


def _loosely(text: str) -> str | float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.casefold()


@dataclass(frozen=True)
class Column:
    """Numbers keep their units, so that a kernel's settings are in the user's."""

    name: str
    kind: str
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    has_gaps: bool = False
    marked: list[str] = field(default_factory=list)  # the categories that have a column
    seen: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, name: str, kind: str, values: Array) -> Self:
        if kind != "text":
            known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
            return cls(
                name, kind, float(np.median(known)), float(known.min()), float(known.max()), len(known) < len(values)
            )
        seen, counts = np.unique(values.astype(str), return_counts=True)
        common = [i for i in np.argsort(-counts, kind="stable")[:MOST_CATEGORIES] if counts[i] > 1] or [0]
        return cls(
            name,
            kind,
            marked=seen[1:].tolist() if len(seen) == 2 else sorted(seen[common].tolist()),
            seen=seen.tolist(),
        )

    def _matched(self, values: Array) -> tuple[Array, Array]:
        """Codes and categories. A new spelling of a known one, such as RED for red or 4.0 for 4, becomes that one."""
        codes, texts = pd.factorize(values)
        seen, loose = set(self.seen), {_loosely(text): text for text in self.seen}
        return codes, np.array([t if t in seen else loose.get(_loosely(t), t) for t in texts], dtype=object)

    def encode(self, values: Array) -> dict[str, Array]:
        if self.kind == "text":
            codes, texts = self._matched(values)
            marks = (texts[:, None] == np.array(self.marked, dtype=object)).astype(float)
            if len(self.seen) == 2:
                marks[~np.isin(texts, self.seen)] = 0.5  # an unseen one is neither
            names = (f"{self.name}={category}" if category else f"{self.name} is missing" for category in self.marked)
            return {name: mark[codes] for name, mark in zip(names, marks.T)}
        gaps = np.isnan(values)
        return {self.name: np.where(gaps, self.median, values)} | (
            {f"{self.name} is missing": 1.0 * gaps} if self.has_gaps else {}
        )

    def is_outside(self, values: Array) -> Array:
        """Whether each value is unlike any in training: far away, an unseen category, or missing for the first time."""
        if self.kind == "text":
            codes, texts = self._matched(values)
            return ~pd.Index(texts).isin(self.seen)[codes]
        margin = FAR * (self.high - self.low)
        return (values < self.low - margin) | (values > self.high + margin) | (np.isnan(values) & (not self.has_gaps))


def encode(columns: list[Column], inputs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {name: values for each in columns for name, values in each.encode(inputs[each.name].to_numpy()).items()}
    )
