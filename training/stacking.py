"""Fit a logistic stack. Its inputs must come from networks that did not train on those patients."""

import warnings
from collections.abc import Mapping

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from worker.arrays import Array
from worker.combiners import Stack, sigmoid


def fit_stack(inputs: Mapping[str, Array], truth: Array, strength: float = 1, on_probabilities: bool = False) -> Stack:
    """Inputs are scaled alike, so `strength` pulls correlated members towards equal weights."""
    table = np.column_stack(list(inputs.values()))
    table = sigmoid(table) if on_probabilities else table
    mean, spread = table.mean(axis=0), table.std(axis=0) + 1e-6
    fitted = LogisticRegression(alpha=strength).fit((table - mean) / spread, truth)
    weights = fitted.coef_[0] / spread
    return Stack(
        weights={name: round(float(weight), 5) for name, weight in zip(inputs, weights, strict=True)},
        bias=round(float(fitted.intercept_[0] - weights @ mean), 5),
        on_probabilities=on_probabilities,
    )


def folds(classes: Array, patients: Array, count: int) -> list[tuple[Array, Array]]:
    """The rows to train on and to predict. Fewer folds where a class has few patients; none if it has only one."""
    count = min(count, *(len(set(patients[classes == kind])) for kind in np.unique(classes)))
    if count < 2 or len(set(classes)) < 2:
        return []
    with warnings.catch_warnings(action="ignore"):  # of classes with few rows
        found = list(StratifiedGroupKFold(count).split(patients, classes, patients))
    return found if all(set(classes[training]) == set(classes) for training, _ in found) else []


def cross_stacked(inputs: Mapping[str, Array], truth: Array, patients: Array) -> Array | None:
    """Each row's score from a stack that was fitted on other patients."""
    scores = np.full(len(truth), np.nan)
    for training, rest in folds(truth, patients, 5):
        stack = fit_stack({name: values[training] for name, values in inputs.items()}, truth[training])
        scores[rest] = stack(inputs)[rest]
    return None if np.isnan(scores).any() else scores
