"""Inducing inputs, and the models that are trained on a variational bound."""
