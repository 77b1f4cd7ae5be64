"""How far flow.log agrees with CICFlowMeter, on each capture that has its CSV beside it.

python -m benchmarks.flow_agreement "$NIDS_DATA/pcaps"
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from nids_plugin.readers import cicflowmeter
from nids_trainer.flow_model.captures import capture_flows

KEY = ["Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol", "Timestamp"]
ENOUGH = 0.99


def keyed(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame[frame["Protocol"].isin([6, 17])].copy()
    frame["Timestamp"] = pd.to_datetime(frame["Timestamp"], format="ISO8601")
    frame["twin"] = frame.groupby(KEY).cumcount()
    return frame.set_index([*KEY, "twin"])[list(cicflowmeter.COLUMNS)].astype(float)


def agreement(ours: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """For each TCP and UDP flow of the reference and each column, whether we give the same."""
    # CICFlowMeter prints NaN or Infinity where it divides by zero, and we print 0.
    expected = keyed(reference).replace([np.inf, -np.inf, np.nan], 0)
    got = keyed(ours).reindex(expected.index)  # a flow without a match is NaN, and so a miss
    return (got - expected).abs() <= 1e-4 * expected.abs()


def compare(csv: Path) -> pd.DataFrame:
    capture = csv.with_name(csv.name.replace("cicflowmeter.csv", "pcap"))
    return agreement(pd.DataFrame(cicflowmeter.table(capture_flows(capture))), pd.read_csv(csv))


def main(folder: str) -> None:
    print("| Capture | Flows | Columns that agree on 99% | Flows equal in all | Other columns |")
    print("|---|---|---|---|---|")
    for csv in sorted(Path(folder).glob("*.cicflowmeter.csv*")):
        same = compare(csv)
        shares = same.mean()
        others = ", ".join(f"{name} {share:.1%}" for name, share in shares[shares < ENOUGH].items())
        print(
            f"| {csv.name.split('.')[0]} | {len(same):,} | {(shares >= ENOUGH).sum()} "
            f"| {same.all(axis=1).sum():,} | {others} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
