"""Simulation-based calibration. `gpbench.sbc` is its public face."""
