"""The lecture's topics: kernels, the weight-space view, wide networks and sparse approximations."""
