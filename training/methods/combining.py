"""Fit each kind of combiner, and carry one into torch and back so that it can be tuned with its members."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Batch
from training.errors import DataError
from training.loop import Schedule, fit, forward
from training.methods.members import Member
from training.methods.settings import CombinerName
from training.run import Run
from training.stacking import fit_stack
from worker.arrays import Array
from worker.combiners import Combiner, Mlp, Stack, Vote, sigmoid

_HIDDEN, _DROPOUT = 8, 0.5
_PUBLISHED_WEIGHTS, _PUBLISHED_BIAS = (0.35, 0.42, 0.23), -0.18  # of cardiomegaly-stack's paper


def learns(kind: CombinerName) -> bool:
    return kind in ("logistic", "mlp")


def fixed(kind: CombinerName, members: list[str]) -> Combiner:
    """For a kind that learns nothing."""
    if kind == "vote":
        return Vote(voters=members)
    if len(members) != len(_PUBLISHED_WEIGHTS):
        raise DataError("the published weights are for three members")
    return Stack(
        weights=dict(zip(members, _PUBLISHED_WEIGHTS, strict=True)), bias=_PUBLISHED_BIAS, on_probabilities=True
    )


def learnt(run: Run, name: str, kind: CombinerName, logits: dict[str, Array], truth: Array) -> Combiner:
    if kind == "logistic":
        return fit_stack(logits, truth, on_probabilities=True)
    table = sigmoid(np.column_stack(list(logits.values()))).astype(np.float32)

    def draw(rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(truth), size=32)
        return table[rows], truth[rows]

    def loss(network: nn.Sequential, inputs: Tensor, ill: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(forward(network, inputs)[:, 0], ill.float())

    network = fit(run, name, lambda: _mlp(len(logits)), draw, loss, Schedule(1500, 1e-2, "adam", 0))
    return from_torch(network, list(logits))


class Joint(nn.Module):
    """Members and their combiner as one network, for one finding."""

    def __init__(self, members: list[Member], combiner: Stack | Mlp) -> None:
        super().__init__()
        self.members, self.combiner = nn.ModuleList(members), _to_torch(combiner)

    def forward(self, image: Tensor) -> Tensor:
        return torch.as_tensor(self.combiner(torch.cat([member(image) for member in self.members], 1).sigmoid()))


def from_torch(network: nn.Sequential, members: list[str]) -> Stack | Mlp:
    *hidden, weights, bias = (parameter.detach().cpu() for parameter in network.parameters())
    if not hidden:
        return Stack(
            weights=dict(zip(members, weights[0].tolist(), strict=True)), bias=float(bias), on_probabilities=True
        )
    hidden_weights = dict(zip(members, hidden[0].T.tolist(), strict=True))
    return Mlp(
        hidden_weights=hidden_weights, hidden_biases=hidden[1].tolist(), weights=weights[0].tolist(), bias=float(bias)
    )


def _to_torch(combiner: Stack | Mlp) -> nn.Sequential:
    values: list[object]
    if isinstance(combiner, Stack):
        network, values = nn.Sequential(nn.Linear(len(combiner.weights), 1)), [[list(combiner.weights.values())]]
    else:
        network = _mlp(len(combiner.hidden_weights))
        values = [np.transpose(list(combiner.hidden_weights.values())), combiner.hidden_biases, [combiner.weights]]
    network.load_state_dict(dict(zip(network.state_dict(), map(torch.tensor, [*values, [combiner.bias]]), strict=True)))
    return network


def _mlp(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Dropout(_DROPOUT), nn.Linear(_HIDDEN, 1))
