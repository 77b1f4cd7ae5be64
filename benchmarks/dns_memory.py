"""The memory of `scan` and `run` over a dns.log in which every name is new.

A third of the names are data under many domains, a third are domains that do not exist, and a
third are ordinary. A slow tunnel runs among them.

python -m benchmarks.dns_memory
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from testkit import builders, events, logs
from testkit.rig import json_lines, plugin

PER_SECOND, TUNNEL_EVERY, TUNNELLER = 1000, 60, "10.9.9.9"
FIELDS = (
    "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port proto:enum"
    " query:string qtype_name:string rcode_name:string answers:vector[string]"
)


def header():
    names, types = ("\t".join(x) for x in zip(*(f.split(":") for f in FIELDS.split()), strict=True))
    return f"#separator \\x09\n#path\tdns\n#fields\t{names}\n#types\t{types}\n".encode()


def join(*parts, between=""):
    texts = [pa.array(p).cast(pa.string()) if isinstance(p, np.ndarray) else p for p in parts]
    return pc.binary_join_element_wise(*texts, between)


def lines(first, count):
    number = first + np.arange(count)
    host = np.random.default_rng(first).integers(0, logs.HOSTS, count)
    kind = pa.array(number % 3)
    client = join("10.1.", host // 250, ".", host % 250)
    data = join("x", number * 7919, "q", number, ".cdn", number % 50_000, ".com")
    name = pc.choose(kind, data, join("gone", number, ".net"), join("www.site", number, ".org"))
    found = "A\tNOERROR\t198.51.100.1\n"
    reply = pc.choose(kind, found, "A\tNXDOMAIN\t-\n", found)

    in_tunnel = pa.array(number % (PER_SECOND * TUNNEL_EVERY) == 0)
    names = pa.array(events.encoded(int(pc.sum(in_tunnel).as_py()), 120, seed=first), pa.string())
    client = pc.if_else(in_tunnel, TUNNELLER, client)
    name = pc.replace_with_mask(name, in_tunnel, names)
    ts = join(int(builders.START) + number // PER_SECOND, ".", 1000 + number % PER_SECOND)
    rest = "40000\t10.0.0.1\t53\tudp"
    rows = join(ts, join("C", number), client, rest, name, reply, between="\t")
    return "".join(rows.to_pylist()).encode()


@click.command(help=__doc__)
@click.option("--names", default=10_000_000, show_default=True)
def main(names: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, state, alerts = (Path(name, part) for part in ("logs", "state", "alerts.json"))
        folder.mkdir()
        builders.write_conn_log(folder / "conn.log", builders.calm(seconds=names / PER_SECOND))
        with (folder / "dns.log").open("wb") as out:
            out.write(header())
            for first in range(0, names, logs.CHUNK):
                out.write(lines(first, min(logs.CHUNK, names - first)))
        for command in (
            ("scan", folder, "--out", Path(name, "notice.log")),
            ("run", "--once", "--follow", folder, "--state-dir", state, "--eve", alerts),
        ):
            samples = []
            with plugin(*command) as run:
                process = psutil.Process(run.child.pid)
                while run.child.poll() is None:
                    samples.append(process.memory_info().rss / 1e6)
                    time.sleep(0.02)
                if run.child.returncode:
                    raise SystemExit(run.said)
            most = (f"{tenth.max():.0f}" for tenth in np.array_split(np.array(samples), 10))
            print(f"{command[0]}: most resident MB in each tenth of its time:", *most)
        found = [(alert["alert"]["signature"], alert.get("src_ip")) for alert in json_lines(alerts)]
        print("the slow tunnel is named:", ("NIDS::DNS_Tunnel", TUNNELLER) in found)
        print("other hosts named:", len({src for _, src in found} - {TUNNELLER}))


if __name__ == "__main__":
    main()
