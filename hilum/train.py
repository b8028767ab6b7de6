"""`hilum train`: run a recipe."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel, ValidationError
from xxhash import xxh3_64

from dicom_node.errors import CannotStart
from hilum.terminal import note
from training.data.examples import Example
from training.data.layouts import read_examples
from training.run import Run, rank, together


def train(name: str, data: Sequence[Path], choices: Sequence[str], run: Run, out: Path) -> None:
    recipe = import_module(f"training.recipes.{name.replace('-', '_')}")
    settings, examples = _settings(recipe.Settings, choices), read_examples(data)
    run = replace(run, work_dir=run.work_dir / f"{name}-{_digest(run, settings, examples)}")
    for folder in (run.work_dir, out):  # now, and not after hours of training
        folder.mkdir(parents=True, exist_ok=True)
    with together():
        recipe.train(examples, settings, run, out)
        if rank() == 0:
            note(f"wrote {out}; its card.md has the held-out figures")


def _settings(model: type[BaseModel], choices: Sequence[str]) -> BaseModel:
    chosen = {key.strip().replace("-", "_"): value for key, _, value in (choice.partition("=") for choice in choices)}
    try:
        return model.model_validate(chosen)
    except ValidationError as error:
        fault = error.errors()[0]
        known = f"this recipe's settings are: {', '.join(model.model_fields) or 'none'}"
        raise CannotStart(
            f"--set {fault['loc'][0]}: {known if fault['type'] == 'extra_forbidden' else fault['msg']}"
        ) from error


def _digest(run: Run, settings: BaseModel, examples: Sequence[Example]) -> str:
    """Checkpoints of other data or settings must not be resumed: they may have seen today's held-out patients."""
    digest = xxh3_64(repr((run.effort, run.pretrained, run.seed, settings.model_dump(exclude={"int8"}))).encode())
    for example in examples:
        changed = [path.stat().st_mtime_ns for path in (example.path, example.mask, example.tuberculosis_mask) if path]
        said = replace(example, origin="", clot_slices=None), sorted(example.clot_slices or ())
        digest.update(repr((said, changed)).encode())
    return digest.hexdigest()[:8]
