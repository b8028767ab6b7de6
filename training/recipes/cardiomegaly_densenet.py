"""DenseNet121 with global average pooling and a sigmoid, on PA films."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt
from torchvision.transforms import v2

from training.data.examples import Example
from training.methods.radiographs import FilmPaper
from training.methods.settings import Designs, Method
from training.run import Run

_PAPER = FilmPaper("cardiomegaly-densenet", ("cardiomegaly",), v2.RandomAffine(0, scale=(0.8, 1.2)), only_normals=True)


class Settings(Method):
    members: Designs = ("densenet121",)
    tune: Literal["all", "last", "head"] = "all"
    epochs: PositiveInt = 20
    batch: PositiveInt = 16
    with_ap: bool = False


def train(examples: Sequence[Example], settings: Settings, run: Run, out: Path) -> None:
    _PAPER.train(examples, settings, run, out, pa_only=not settings.with_ap)
