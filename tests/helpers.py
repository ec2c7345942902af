import numpy as np


def finite_differences(function, point, step=1e-4):
    """Five-point differences of a scalar function, in the shape of `point`."""
    point = np.asarray(point, dtype=float)
    gradient = np.zeros(point.size)
    for i, direction in enumerate(step * np.eye(point.size).reshape(point.size, *point.shape)):
        far_left, left, right, far_right = (function(point + k * direction) for k in (-2, -1, 1, 2))
        gradient[i] = (far_left - 8 * left + 8 * right - far_right) / (12 * step)
    return gradient.reshape(point.shape)


def regression_data(rows=30, columns=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, columns))
    return X, np.sin(2 * X[:, 0]) + 0.3 * X[:, -1] + 0.1 * rng.standard_normal(rows)


def classification_data(rows=30, classes=2, seed=0):
    X, y = regression_data(rows, seed=seed)
    y = y + 0.4 * np.random.default_rng(seed + 1).standard_normal(rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
