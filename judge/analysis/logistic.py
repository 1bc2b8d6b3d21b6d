"""Logistic regression, by Newton's method."""

import numpy as np
from numpy.typing import NDArray

STEPS = 50
LONGEST_STEP = 2


def fit_logistic(
    features: NDArray[np.float64], outcomes: NDArray[np.float64], ridge: float
) -> NDArray[np.float64]:
    """The intercept, then a weight for each column. `ridge` keeps a clean split finite."""
    design = np.column_stack([np.ones(len(outcomes)), features])
    weights = np.zeros(design.shape[1])
    for _ in range(STEPS):
        predicted = (1 + np.tanh(design @ weights / 2)) / 2
        gradient = design.T @ (outcomes - predicted) - ridge * weights
        curvature = (design.T * predicted * (1 - predicted)) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, gradient)
        weights += step / max(1, np.abs(step).max() / LONGEST_STEP)
        if np.abs(step).max() < 1e-6:
            break
    return weights
