"""Simulation-based calibration: simulate from the prior, infer, and rank the truth among the posterior's draws.

`calibrate` tests an inference method, ours or yours, and `assert_calibrated` does the same inside a test suite.
"""

from gpbench.calibration.sbc.api import assert_calibrated, calibrate
from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.model import GenerativeModel

__all__ = ["Calibration", "GenerativeModel", "assert_calibrated", "calibrate"]
