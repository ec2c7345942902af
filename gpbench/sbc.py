"""Simulation-based calibration: simulate from the prior, infer, and rank the truth among the posterior's draws."""

from gpbench.calibration.sbc.api import assert_calibrated, calibrate
from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.problem import Prior

__all__ = ["Calibration", "Prior", "assert_calibrated", "calibrate"]
