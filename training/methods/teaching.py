"""Train one member on some of the lessons, and get its answers on others."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Batch
from training.data.examples import set_aside
from training.loop import fit, forward, predict
from training.methods.lessons import Lessons
from training.methods.members import Features, Member, one_against_rest
from training.methods.settings import Method
from training.run import Run, device
from worker.arrays import Array

_Take = Callable[[Array], Array | Tensor]
_VALIDATION_PERCENT = 10


@dataclass(frozen=True)
class Teacher:
    run: Run
    method: Method
    lessons: Lessons
    design: str

    def teach(self, stage: str, rows: Array) -> Member:
        name = f"{self._name}-{stage}"
        if self.method.tune != "head":
            return self.fit(name, self._build, rows, self.method.epochs)
        member = copy.deepcopy(self._frozen)
        build = partial(copy.deepcopy, member.head)
        member.head = self.fit(name, build, rows, self.method.epochs, self._features.__getitem__)
        return member

    def answers(self, member: Member, rows: Array) -> Array:
        """(rows, findings) of logits."""
        cached = self.method.tune == "head"
        logits = (
            _logits(member.head, self._features.__getitem__, rows)
            if cached
            else _logits(member, self.lessons.plain, rows)
        )
        return one_against_rest(logits).numpy()

    def fit[Network: nn.Module](
        self, name: str, build: Callable[[], Network], rows: Array, epochs: int, take: _Take | None = None
    ) -> Network:
        """On the lessons' images, unless `take` gives other inputs. Some patients are set aside, to stop early on."""
        classes, aside = self.lessons.classes, set_aside(self.lessons.patients[rows], "validation", _VALIDATION_PERCENT)
        watched = self.method.patience > 0 and set(classes[rows[aside]]) == set(classes[rows[~aside]])
        training = rows[~aside] if watched else rows

        def draw(rng: np.random.Generator) -> Batch:
            chosen = rng.choice(training, min(self.method.batch, len(training)), replace=False)
            return (take or self.lessons.varied)(chosen), classes[chosen]

        def loss(network: Network, inputs: Tensor, truth: Tensor) -> Tensor:
            return _cross_entropy(forward(network, inputs).flatten(1), truth)

        def validate(network: Network) -> float:
            logits = _logits(network, take or self.lessons.plain, rows[aside])
            return float(_cross_entropy(logits, torch.from_numpy(classes[rows[aside]])))

        schedule = self.method.schedule(len(training), epochs)
        return fit(self.run, name, build, draw, loss, schedule, validate if watched else None)

    @property
    def _name(self) -> str:
        return self.design.replace(":", "-")

    def _build(self) -> Member:
        return Member(self.design, len(self.lessons.findings), self.method.tune, self.run.pretrained)

    @cached_property
    def _frozen(self) -> Member:
        torch.manual_seed(self.run.seed)
        return self._build().to(device())

    @cached_property
    def _features(self) -> Array:
        rows = np.arange(len(self.lessons.classes))
        return self.run.cached(
            f"{self._name}-features", len(rows), partial(predict, Features(self._frozen), self.lessons.plain, rows)
        )


def _logits(network: nn.Module, take: _Take, rows: Array) -> Tensor:
    return torch.from_numpy(np.array(list(predict(network, take, rows)))).flatten(1)


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    """With one finding this is the binary loss on a sigmoid; with more, the loss on a softmax."""
    return functional.cross_entropy(functional.pad(logits, (1, 0)), classes.long())
