"""Simulation-based calibration: the thesis's last chapter, and the questions that it leaves open."""
