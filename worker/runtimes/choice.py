"""Choose the runtime, and its precision, for a bundle."""

import ctypes
import logging
from dataclasses import dataclass
from importlib import import_module

from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from worker.bundle import Bundle
from worker.runtimes import processor
from worker.runtimes.contract import INT8, Model, Runtime, Unfit, load_models
from worker.runtimes.names import RuntimeName

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    bundle: Bundle
    models: dict[str, Model]
    runtime: Runtime


def load_bundle(bundle: Bundle, wanted: RuntimeName) -> Loaded:
    """On the first runtime that passes the known-answer test. A named one has no other to fall back on."""
    faults = []
    for name in _worth_trying() if wanted is RuntimeName.AUTO else [wanted]:
        try:
            return _load(bundle, name)
        except Unfit as fault:
            faults.append(f"{name}: {fault}")
            if wanted is RuntimeName.AUTO:
                log.warning("%s cannot run on %s", bundle.manifest.name, faults[-1])
    raise CannotStart(f"{bundle.manifest.name} cannot run on {'; nor on '.join(faults)}")


def variants(name: RuntimeName, *, many_rows: bool) -> list[Runtime]:
    """The runtime in each precision that this host has, the fastest first. Raises Unfit."""
    if name is not RuntimeName.OPENVINO and not _has_gpu_driver():
        raise Unfit("this host has no NVIDIA driver")
    try:
        module = import_module(f"{__package__}.{name}")
    except ImportError as error:
        raise Unfit(f'{error}; pip install ".[{name}]"') from error
    found: list[Runtime] = module.variants(many_rows)
    return found


def variants_for(bundle: Bundle, name: RuntimeName) -> list[Runtime]:
    """Those that the bundle has graphs for, which this processor runs rightly."""
    manifest = bundle.manifest
    offered = variants(name, many_rows=manifest.pipeline is Pipeline.CTPA)
    in_int8 = manifest.int8 and (not manifest.int8_needs_vnni or processor.has("VNNI"))
    return [runtime for runtime in offered if in_int8 or runtime.precision != INT8]


def _load(bundle: Bundle, name: RuntimeName) -> Loaded:
    *faster, last = variants_for(bundle, name)
    for runtime in faster:
        try:
            return Loaded(bundle, load_models(bundle, runtime), runtime)
        except Unfit as fault:
            log.warning("%s cannot run on %s in %s: %s", bundle.manifest.name, name, runtime.precision, fault)
    return Loaded(bundle, load_models(bundle, last), last)


def _worth_trying() -> list[RuntimeName]:
    return list(RuntimeName)[1:] if _has_gpu_driver() else [RuntimeName.OPENVINO]


def _has_gpu_driver() -> bool:
    """Asked before torch is imported, which costs seconds and hundreds of megabytes."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
