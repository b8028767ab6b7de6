import subprocess
import sys
from unittest.mock import patch

import pytest
import torch

from hilum.rig.programs import free_port
from training import batches, loop
from training.errors import DataError
from training.loop import Schedule, fit, forward
from training.run import Run, rank, together


def draw(rng):
    return [rng.normal(size=(8, 2)).astype("float32") * torch.rand(1).item() ** 0.1]


def fit_line(folder, stop_after=None, validate=None, rate=0.2, seed=0):
    calls = iter(range(stop_after or 100))

    def loss(network, inputs):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return ((forward(network, inputs) - inputs.sum(1, keepdim=True)) ** 2).mean()

    run, schedule = Run(folder, seed=seed), Schedule(60, rate, epoch=5, patience=2)
    return fit(run, "line", lambda: torch.nn.Linear(2, 1), draw, loss, schedule, validate).weight.detach()


def drawn_by(processes):
    with patch.object(batches, "_spare_cores", lambda: processes):
        return torch.stack([inputs for [inputs] in batches.batches(draw, 1, range(3, 9))])


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path / "interrupted", stop_after=25)
    resumed = fit_line(tmp_path / "interrupted", stop_after=35)
    assert torch.equal(resumed, fit_line(tmp_path / "whole"))
    assert not torch.equal(resumed, fit_line(tmp_path / "reseeded", seed=1))
    assert resumed.cpu().numpy() == pytest.approx(1, abs=0.1)


def test_training_stops_when_validation_worsens_and_keeps_the_best_weights(tmp_path):
    losses, seen = iter([3, 1, 2, 2]), []

    def validate(network):
        seen.append(network.weight.detach().clone())
        return next(losses)

    assert torch.equal(fit_line(tmp_path, validate=validate), seen[1])
    assert torch.equal(fit_line(tmp_path, validate=validate), seen[1])
    assert len(seen) == 4


def test_a_checkpoint_of_another_network_is_named_and_kept(tmp_path):
    weights = fit_line(tmp_path)
    with pytest.raises(DataError, match=r"line\.pt is of another network"):
        fit(Run(tmp_path), "line", lambda: torch.nn.Linear(2, 2), draw, None, Schedule(60, 0.2))
    assert torch.equal(fit_line(tmp_path, stop_after=1), weights)


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(DataError, match="line diverged"):
        fit_line(tmp_path, rate=1e30)


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="each process needs a GPU of its own")
def test_two_processes_under_torchrun_share_one_training_and_others_may_draw_its_batches(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    subprocess.run([*launch, "-m", "tests.training.test_loop", tmp_path], check=True, timeout=200)
    first, second = (torch.load(tmp_path / f"{number}.weights") for number in range(2))
    assert torch.equal(first, second)
    assert first.cpu().numpy() == pytest.approx(1, abs=0.1)
    assert not torch.equal(first, fit_line(tmp_path / "alone"))  # the second process's batches counted
    assert torch.equal(torch.load(tmp_path / "0.batches"), drawn_by(0))
    assert torch.stack([torch.load(tmp_path / f"{n}.batches") for n in range(2)]).unique().numel() == 2 * 6 * 8 * 2


if __name__ == "__main__":
    from pathlib import Path

    with together():
        torch.save(fit_line(Path(sys.argv[1])), Path(sys.argv[1], f"{rank()}.weights"))
        torch.save(
            drawn_by(2), Path(sys.argv[1], f"{rank()}.batches")
        )  # here, since pytest's own process must not fork
