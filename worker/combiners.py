"""The ways to make one score of an ensemble's answers. Members answer in logits."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict

from worker.arrays import Array


class Part(BaseModel):
    """Of a manifest."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Vote(Part):
    """The mean of the members' probabilities."""

    voters: list[str]

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        return np.asarray(sigmoid(_table(inputs, self.voters)).mean(axis=-1))


class Stack(Part):
    """A logistic regression over named inputs."""

    weights: dict[str, float]
    bias: float
    on_probabilities: bool = False

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        table = _table(inputs, list(self.weights))
        return sigmoid((sigmoid(table) if self.on_probabilities else table) @ list(self.weights.values()) + self.bias)


class Mlp(Part):
    """One hidden layer of rectified units, over the members' probabilities."""

    hidden_weights: dict[str, list[float]]  # from each member to each unit
    hidden_biases: list[float]
    weights: list[float]
    bias: float

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        hidden = sigmoid(_table(inputs, list(self.hidden_weights))) @ list(self.hidden_weights.values())
        return sigmoid(np.maximum(hidden + self.hidden_biases, 0) @ self.weights + self.bias)


type Combiner = Vote | Stack | Mlp


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def _table(inputs: Mapping[str, Array], names: list[str]) -> Array:
    return np.stack([np.asarray(inputs[name], float) for name in names], axis=-1)
