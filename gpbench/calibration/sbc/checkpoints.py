"""Finished units of work on disk, so that an interrupted run can resume."""

import io
import json
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import scipy

from gpbench.calibration.sbc import imports
from gpbench.calibration.sbc.methods import Method
from gpbench.calibration.sbc.problem import Problem
from gpbench.calibration.sbc.ranking import Ranking
from gpbench.storage import files

TASK_FILE = re.compile(r"\d+-\d+\.npz|\.\d+-\d+\.npz\.\w+\.partial")  # whole, or cut short by a kill


@dataclass(frozen=True)
class Checkpoints:
    """One method's finished tasks on one problem. Without a folder, nothing is kept."""

    folder: Path | None

    @classmethod
    def under(cls, root: Path | None, problem: Problem, method: Method) -> Self:
        """In a folder named by everything that the ranks depend on, or in none if a change could go unseen."""
        model = problem.model
        parts = [*model.kernel.leaves(), model.likelihood]
        if root is None or method.fingerprint is None or not all(map(imports.is_ours, parts)):
            return cls(None)
        with np.printoptions(precision=17, threshold=10**6):
            hyperparameters = repr([part.settings() for part in parts])  # the model's own repr rounds them
        design = [len(problem.X), problem.draws, problem.log_likelihood, problem.seed]
        code = [method.name, method.fingerprint, files.package_hash(), np.__version__, scipy.__version__]
        description = json.dumps([repr(model), hyperparameters, repr(design), code])
        return cls(root / files.digest([problem.inputs.tobytes(), description.encode()]))

    def recall(self, task: slice) -> Ranking | None:
        """A finished task. None if it is missing or damaged, so that the work is simply done again."""
        if self.folder is None:
            return None
        try:
            with np.load(self.folder / _file_name(task)) as saved:
                part = Ranking(saved["ranks"], saved["covered"], saved["failed"], saved["scored"], str(saved["error"]))
            return part if len(part) == task.stop - task.start else None
        except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
            return None

    def remember(self, task: slice, part: Ranking) -> None:
        """Keep a finished task."""
        if self.folder is None:
            return
        buffer = io.BytesIO()
        np.savez(buffer, **vars(part))
        files.write(self.folder / _file_name(task), buffer.getvalue())

    def remove(self) -> None:
        """Delete what was kept, and the folder if it holds nothing else."""
        if self.folder is None:
            return
        with suppress(OSError):
            for path in self.folder.iterdir():
                if TASK_FILE.fullmatch(path.name):
                    path.unlink()
            self.folder.rmdir()


def _file_name(task: slice) -> str:
    return f"{task.start}-{task.stop}.npz"
