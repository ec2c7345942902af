"""Hyperparameters: their priors, the objective, where a search starts, and the search."""
