"""`hilum analyze`: the served pipelines, on files."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, TaskID

from dicom_node.errors import CannotStart, describe
from dicom_node.findings import Outcome, Pipeline, Status
from dicom_node.routing.route import Route
from dicom_node.routing.rules import Rules
from dicom_node.routing.study import route_study
from hilum import listing
from hilum.listing import Entry
from hilum.route import unreadable
from hilum.tree import Group, Tree
from worker.analysers import load_analyser
from worker.bundle import Bundle
from worker.jobs import Analyser, Analysis, Frame, Job, Unfinished, advance, not_analysed
from worker.runtimes.names import RuntimeName

_NONE_LIVE = frozenset[str]()  # only a config can take a finding out of shadow


def analyze(
    tree: Tree, rules: Rules, out: Path | None, bundles: Sequence[Bundle], runtime: RuntimeName, *, quiet: bool
) -> list[Entry]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=quiet or not console.is_terminal) as bar:
        images = sum(len(group.images) for study in tree.studies.values() for group in study.values())
        run = _Run(
            out,
            cache(partial(load_analyser, bundles=bundles, runtime=runtime)),
            bar,
            bar.add_task("Analysing", total=images),
        )
        entries = [entry for study in tree.studies.values() for entry in run.study(list(study.values()), rules)]
    return entries + [listing.concluded(entry, Outcome(Status.NOT_ANALYSED), ()) for entry in unreadable(tree)]


class _Run:
    def __init__(self, out: Path | None, analyser: Callable[[Pipeline], Analyser], bar: Progress, task: TaskID) -> None:
        self._out, self._show, self._done = out, partial(bar.update, task), 0
        self._analyser = analyser

    def study(self, groups: list[Group], rules: Rules) -> Iterator[Entry]:
        """A series that gives no answer yields to the next best, so the routes are settled last."""
        results: dict[int, tuple[Job, Analysis]] = {}
        while True:
            routes = route_study([group.candidate() for group in groups], rules)
            untried = [index for index, route in enumerate(routes) if route.pipeline and index not in results]
            if not untried:
                break
            for index in untried:
                results[index] = self._analyse(groups[index], routes[index])
                groups[index].failure = results[index][1].outcome.reason
        for index, (group, route) in enumerate(zip(groups, routes, strict=True)):
            outcome = results[index][1].outcome if route.pipeline else Outcome(Status.IGNORED)
            if self._out and route.pipeline and outcome.status is not Status.IGNORED:
                _write(self._out, self._analyser(route.pipeline), *results[index])
            self._done += len(group.images)
            self._show(completed=self._done)
            yield listing.concluded(listing.routed(group.key, route.pipeline, route.reason), outcome, _NONE_LIVE)

    def _analyse(self, group: Group, route: Route) -> tuple[Job, Analysis]:
        assert route.pipeline
        analyser = self._analyser(route.pipeline)
        frames = [Frame(path, sop_uid, plane) for sop_uid, (path, planes) in group.images.items() for plane in planes]
        job = Job(group.header, group.path, route.named, frames)
        try:
            while isinstance(result := advance(analyser, job), Unfinished):
                seen = sum(frame.work is not None for frame in frames) / len(frames)
                self._show(completed=self._done + seen * len(group.images))
        except Exception as error:  # noqa: BLE001 - the study's boundary: the others carry on
            result = not_analysed(f"the analysis failed: {describe(error)}")
        return job, result


def _write(out: Path, analyser: Analyser, job: Job, analysis: Analysis) -> None:
    from worker.editions import Edition, objects  # highdicom is slow to import

    report = Edition(job.header, job.path, analysis, analyser.bundles, _NONE_LIVE, test=True).report(None)
    for number, dataset in enumerate(objects(report)):
        try:
            out.mkdir(parents=True, exist_ok=True)
            dataset.save_as(
                out / f"{'heatmap' if number else 'sr'}-{dataset.SOPInstanceUID}.dcm",
                enforce_file_format=True,
            )
        except OSError as error:
            raise CannotStart(f"cannot write to {out}: {error.strerror}") from error
