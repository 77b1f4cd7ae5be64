"""Whether a model was trained on the numbers that a sensor can give it."""

from __future__ import annotations

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle, Manifest
from nids_plugin.readers.cicflowmeter import HINDSIGHT, SAME_IN_ORIGINAL


def check_usable(bundle: Bundle) -> None:
    if reason := refusal(bundle.manifest):
        raise NidsError(f"the model in {bundle.path} cannot watch a network: {reason}")


def check_profile(bundle: Bundle, flows: Flows) -> None:
    """Refuse a model that was trained on another kind of log."""
    if len(flows) and bundle.manifest.profile != flows.profile:
        logs = {"conn": "conn.log or Suricata's flow events", "flow": "flow.log"}
        needs = logs.get(bundle.manifest.profile, bundle.manifest.profile)
        raise NidsError(
            f"the model in {bundle.path} reads {needs}, not {logs[flows.profile]}:"
            f" try --model {flows.profile}"
        )


def refusal(manifest: Manifest) -> str | None:
    """Why a sensor cannot give this model the numbers that it was trained on, if it cannot."""
    if manifest.source_kind == "nsl-kdd":
        return (
            "it was trained on NSL-KDD, whose columns (failed logins, root shells, counts over "
            "the last 100 connections) no flow log holds"
        )
    if manifest.source_kind == "cic-original":
        unfit = [name for name in manifest.columns if name not in SAME_IN_ORIGINAL]
        why = "it was trained on the original CICFlowMeter's CSVs, which give another meaning to"
    else:
        unfit = [name for name in manifest.columns if name == HINDSIGHT]
        why = "it needs the whole length of connections that have not ended, in"
    if not unfit:
        return None
    more = f" and {len(unfit) - 3} more columns" if len(unfit) > 3 else ""
    return f"{why} {', '.join(unfit[:3])}{more}; train it without them"
