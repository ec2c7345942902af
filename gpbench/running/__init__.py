"""Running experiments, and the results tree that they fill."""
