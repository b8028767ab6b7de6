"""Why a radiograph bundle gave its scores: its own heatmap, and Captum's gradients through its graph."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from captum.attr import GuidedBackprop, Saliency
from torch import Tensor, nn

from dicom_node.errors import CannotStart
from training.data.examples import Example
from training.data.images import read_square
from worker.analysers import load_checked
from worker.arrays import Array
from worker.bundle import Bundle
from worker.cxr.ensemble import CLASSIFIERS, prepared, read
from worker.heatmaps import overlay
from worker.runtimes.cuda import as_torch
from worker.runtimes.graphs import read_graph
from worker.runtimes.names import RuntimeName

_SHOWN = (768, 768)


def explain(bundle: Bundle, film: Path, out: Path) -> Iterator[Path]:
    if CLASSIFIERS not in bundle.manifest.graphs:
        raise CannotStart(
            f"{bundle.manifest.name} does not classify radiographs; `hilum analyze --out` draws CT heatmaps"
        )
    loaded, square = load_checked(bundle, RuntimeName.OPENVINO), read_square(Example(film, "", "", str(film)))
    try:
        network = _MeanLogits(as_torch(read_graph(bundle.graph(CLASSIFIERS), "fp32")))
    except RuntimeError as fault:
        raise CannotStart(f"{bundle.manifest.name} does not convert to torch: {fault}") from fault
    seen, grey = torch.from_numpy(prepared(loaded, square))[None, None].requires_grad_(), cv2.resize(square, _SHOWN)
    out.mkdir(parents=True, exist_ok=True)
    for index, (finding, heat) in enumerate(zip(bundle.manifest.findings, read(loaded, square).heat, strict=True)):
        with warnings.catch_warnings(action="ignore"):  # Captum announces each of its hooks
            saliency, guided = (method(network).attribute(seen, index) for method in (Saliency, GuidedBackprop))
        for name, values in (
            ("heatmap", heat),
            ("saliency", _scaled(saliency)),
            ("guided-backpropagation", _scaled(guided)),
        ):
            cv2.imwrite(
                str(path := out / f"{finding}-{name}.png"), overlay(grey, cv2.resize(values, _SHOWN))[..., ::-1]
            )
            yield path


class _MeanLogits(nn.Module):
    def __init__(self, graph: nn.Module) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, film: Tensor) -> Tensor:
        return torch.as_tensor(self.graph(film)[0]).mean(2)


def _scaled(gradient: Tensor) -> Array:
    size = cv2.GaussianBlur(gradient.detach().abs()[0, 0].numpy(), (3, 3), 0)
    return np.asarray(np.clip(size / (np.percentile(size, 99.7) + 1e-12), 0, 1) ** 2, np.float32)
