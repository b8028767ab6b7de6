"""The networks that `hilum bench` times, each in eager torch and as hilum serves it.

Time does not depend on the weights' values, so the torch networks are left untrained.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor, nn

from dicom_node.findings import Pipeline
from training.export import Graph, export_graph
from training.publishing import Draft, seal
from training.recipes import cardiomegaly_starter, lungs_starter, pe_starter
from worker.arrays import Array
from worker.bundle import Bundle, find_bundle
from worker.cxr.ensemble import CLASSIFIERS, SEGMENTER
from worker.runtimes.choice import load_bundle, variants_for
from worker.runtimes.contract import INPUT, Model, load_models
from worker.runtimes.names import RuntimeName

_PAPER_NETWORKS = ("resnet50", "densenet121", "swin_tiny_patch4_window7_224")
_SLICES_AT_ONCE = 8


@dataclass(frozen=True)
class Workload:
    title: str
    images: int  # in each run
    eager: Callable[[], None]
    served: dict[str, Callable[[], None]]  # the runtime that `auto` takes, in each precision


def workloads(scratch: Path) -> Iterator[Workload]:
    cardiomegaly, calls = find_bundle(cardiomegaly_starter.NAME), [CLASSIFIERS, SEGMENTER, SEGMENTER]
    yield _workload(cardiomegaly, cardiomegaly_starter.untrained(), calls, 1)
    yield _workload(find_bundle(lungs_starter.NAME), lungs_starter.untrained(), [CLASSIFIERS], 1)
    yield _workload(find_bundle(pe_starter.NAME), pe_starter.untrained(), ["members"], _SLICES_AT_ONCE)
    network, rows = _PaperEnsemble(), np.random.default_rng(0).random((4, 3, 224, 224), np.float32)
    int8 = export_graph(Graph(network, ["logits"], rows[0], (0, 1), rows), scratch, "members")
    draft = Draft("ResNet50 + DenseNet121 + Swin-T", Pipeline.CTPA, {}, _PAPER_NETWORKS, ["members"], int8=int8)
    yield _workload(seal(scratch, draft, []), {"members": network}, ["members"], _SLICES_AT_ONCE)


class _PaperEnsemble(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(timm.create_model(name, num_classes=1) for name in _PAPER_NETWORKS)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        return (torch.cat([member(image) for member in self.members], 1),)


def _workload(bundle: Bundle, networks: Mapping[str, nn.Module], calls: Sequence[str], images: int) -> Workload:
    chosen = RuntimeName(load_bundle(bundle, RuntimeName.AUTO).runtime.name)
    device = "cpu" if chosen is RuntimeName.OPENVINO else "cuda"
    batches = {
        name: np.load(bundle.verified(f"{name}.npz"))[INPUT][:1].repeat(images, 0).astype(np.float32) for name in calls
    }

    def run(models: Mapping[str, Model]) -> None:
        for name in calls:
            models[name](batches[name])

    served: dict[str, Callable[[], None]] = {
        f"hilum on {chosen}, {runtime.precision}": partial(run, load_models(bundle, runtime))
        for runtime in variants_for(bundle, chosen)
    }
    eager = {name: partial(_eager, network.eval().to(device), device) for name, network in networks.items()}
    return Workload(bundle.manifest.name, images, partial(run, eager), served)


@torch.inference_mode()
def _eager(network: nn.Module, device: str, batch: Array) -> dict[str, Array]:
    """On a CPU, a row at a time: a whole batch falls out of the cache, and is slower."""
    chunks = torch.from_numpy(batch).to(device).split(1 if device == "cpu" else len(batch))
    outputs = zip(*map(network, chunks), strict=True)
    return {str(index): torch.cat(parts).cpu().numpy() for index, parts in enumerate(outputs)}
