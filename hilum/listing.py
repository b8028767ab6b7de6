"""One case as `route`, `analyze` and `studies` give it with `--json`."""

from collections.abc import Collection
from typing import Any

from dicom_node.findings import Outcome, Pipeline, SliceScore, Status

type Entry = dict[str, Any]


def routed(key: tuple[str, str, str], pipeline: Pipeline | None, reason: str) -> Entry:
    study_uid, series_uid, sop_uid = key
    entry = {
        "study_uid": study_uid or None,
        "series_uid": series_uid or None,
        "pipeline": pipeline,
        "reason": reason,
    }
    return entry | ({"sop_uid": sop_uid} if sop_uid else {})


def concluded(entry: Entry, outcome: Outcome, live: Collection[str]) -> Entry:
    return entry | {
        "pipeline": None if outcome.status is Status.IGNORED else entry["pipeline"],
        "reason": outcome.reason or "; ".join((entry["reason"], *outcome.notes)),
        "status": outcome.status,
        "findings": {
            found.name: {
                "score": found.score,
                "threshold": found.threshold,
                "flagged": found.flagged,
                "live": found.name in live,
            }
            for found in outcome.findings
        },
        "measurements": {measurement.name: measurement.value for measurement in outcome.measurements},
        **({"slices": list(map(_slice, outcome.slices))} if entry["pipeline"] is Pipeline.CTPA else {}),
    }


def _slice(scored: SliceScore) -> Entry:
    entry = {"sop_uid": scored.sop_uid, "score": scored.score, "peak": list(scored.peak)}
    return entry | ({"frame": scored.frame} if scored.frame else {})
