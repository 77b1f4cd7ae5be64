"""One small log in every format, and a way to compare what is read."""

import json

import numpy as np

from nids_plugin.events import LOGS
from nids_plugin.flows import Flows, address_text
from nids_plugin.readers import Problems, cicflowmeter, read_logs
from testkit import builders, logs

FLOWS = builders.mix(builders.calm(30), builders.scan(5), builders.flood(5))
TEXT = {form: (logs.header(form) + logs.render(FLOWS, form)).decode() for form in logs.FORMATS}
HEADER = logs.header("tsv").decode()
HEADER_LINES = HEADER.count("\n")
NAMES = HEADER.splitlines()[-2].split("\t")[1:]
TABLE = [line.split("\t") for line in TEXT["tsv"].splitlines()[HEADER_LINES:]]
RECORDS = [json.loads(line) for line in TEXT["json"].splitlines()]


def tsv(rows, header=HEADER):
    return header + "".join("\t".join(row) + "\n" for row in rows)


def flow_log(as_json=False):
    """The same endpoints as flow.log has them: three packets one way, in half a second."""
    sums = dict.fromkeys(cicflowmeter.SUMS, 0) | {"fwd.packets": 3, "fwd.last": 500_000}
    records = [{name: record[name] for name in NAMES[:7]} | sums for record in RECORDS]
    rows = [["#fields", *records[0]], *(map(str, record.values()) for record in records)]
    return json_lines(records) if as_json else tsv(rows, "")


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def changed(place, **values):
    """The table with some values of one row replaced. id.orig_h is spelt id_orig_h."""
    table = [list(row) for row in TABLE]
    for name, value in values.items():
        table[place][NAMES.index(name.replace("id_", "id."))] = value
    return table


def read(folder, content, name="conn.log", **options):
    """The flows and the problems of a file with this content."""
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    problems = Problems()
    return Flows.concat(list(read_logs(path, problems, **options))), problems


def assert_same(found, expected=FLOWS):
    """The builders say neither which side is local nor the service, so those are left out."""
    for name in set(expected.rows.dtype.names) - {"src_local", "dst_local", "service"}:
        np.testing.assert_allclose(
            found.rows[name], expected.rows[name], rtol=0, atol=1e-6, err_msg=name
        )


def described(events):
    """Each event as a dict of the values that are set."""
    found = []
    for place, row in enumerate(events.rows):
        values = {name: row[name].item() for name in ("ts", "outcome", "status", "flags", "sent")}
        values |= {name: text[place].as_py() for name, text in events.texts.items()}
        values |= {"log": LOGS[row["log"]], "port": int(row["dst_port"]), "got": row["received"]}
        for side in ("src", "dst"):
            values[side] = row[f"{side}_lo"] and address_text(row[f"{side}_hi"], row[f"{side}_lo"])
        found.append({name: value for name, value in values.items() if value})
    return found


def stream(batches):
    """Each flow's uid and each event's log and uid, in order."""
    whole = Flows.concat(list(batches))
    found = [(place, 1, uid) for place, uid in enumerate(whole.uid.to_pylist())]
    if whole.events:
        rows = zip(whole.events.rows, whole.events.uid.to_pylist(), strict=True)
        found += [(row["position"], 0, f"{LOGS[row['log']]} {uid}") for row, uid in rows]
    return [name for _, _, name in sorted(found, key=lambda item: item[:2])]
