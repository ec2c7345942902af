"""Simulation-based calibration: simulate from the prior, infer, and rank the truth among the posterior's draws."""

from gpbench.sbc.api import assert_calibrated, calibrate
from gpbench.sbc.diagnosis import Calibration
from gpbench.sbc.problem import Prior

__all__ = ["Calibration", "Prior", "assert_calibrated", "calibrate"]
