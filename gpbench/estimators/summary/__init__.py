"""A fitted model in plain words. All of it is worked out on demand from what a model file holds."""
