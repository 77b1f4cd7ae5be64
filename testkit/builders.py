"""Small generated logs that the tests share."""

import numpy as np
import pyarrow as pa

from nids_plugin.flows import CONN_STATES, ROW, STATE, Flows, address_halves, address_text

START = 1_767_225_600.0  # 2026-01-01
PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}


def flows(ts, src, dst, label="benign", state="SF", **columns):
    """Flows at the times `ts`. An address is text, or text and numbers to add to it."""
    rows = np.zeros(len(ts), ROW)
    rows["ts"], rows["state"], rows["proto"] = np.round(ts, 6), STATE[state], 6
    rows["src_port"] = 32768 + np.arange(len(ts)) % 28000
    for side, address in (("src", src), ("dst", dst)):
        text, offsets = (address, 0) if isinstance(address, str) else address
        rows[f"{side}_hi"], low = address_halves(text)
        rows[f"{side}_lo"] = np.uint64(low) + np.asarray(offsets, np.uint64)
    for name, column in columns.items():
        rows[name] = np.round(column, 6 if name == "duration" else 0)
    uid = [f"C{label[:2]}{int(t * 1e3) % 10**8:x}{i:x}" for i, t in enumerate(rows["ts"])]
    return Flows(rows, pa.array(uid, pa.string()), label=pa.array([label] * len(ts), pa.string()))


def calm(n=2000, seed=0, start=START, seconds=600.0, hosts=20):
    """An office: its hosts look up names and browse."""
    rng = np.random.default_rng(seed)
    lookups, visits = n // 3, n - n // 3
    sent, received = rng.lognormal(7.6, 0.8, visits) + 500, rng.lognormal(9.5, 1.5, visits) + 900
    web = flows(
        start + rng.uniform(0, seconds, visits),
        ("10.0.1.1", rng.integers(0, hosts, visits)),
        ("198.51.100.1", rng.zipf(1.3, visits) % 250),
        dst_port=443, duration=rng.lognormal(0, 1.2, visits),
        src_bytes=sent, src_packets=6 + sent / 400 + received / 3000,
        dst_bytes=received, dst_packets=5 + received / 1300,
    )  # fmt: skip
    dns = flows(
        start + rng.uniform(0, seconds, lookups),
        ("10.0.1.1", rng.integers(0, hosts, lookups)),
        "10.0.0.1",
        proto=17, dst_port=53, duration=rng.lognormal(-4.5, 1, lookups),
        src_packets=1, src_bytes=rng.integers(56, 90, lookups),
        dst_packets=1, dst_bytes=rng.integers(90, 300, lookups),
    )  # fmt: skip
    return mix(web, dns)


def scan(n=1000, src="10.0.0.5", dst="10.0.0.9", start=START, seconds=2.0):
    """A SYN scan of the first n ports, all closed."""
    return flows(
        start + np.linspace(0, seconds, n), src, dst, "scan", "REJ",
        dst_port=1 + np.random.default_rng(0).permutation(n) % 65535, duration=0.0002,
        src_packets=1, src_bytes=44, dst_packets=1, dst_bytes=40,
    )  # fmt: skip


def flood(n=5000, dst="10.0.0.80", start=START, seconds=2.0, seed=0):
    """A SYN flood with a new source for every packet."""
    sources = ("11.0.0.0", np.random.default_rng(seed).integers(0, 80 << 24, n))
    return flows(
        start + np.linspace(0, seconds, n), sources, dst, "flood", "S0",
        dst_port=80, src_packets=1, src_bytes=40,
    )  # fmt: skip


def guessing(n=200, src="203.0.113.7", dst="10.0.0.22", start=START, seconds=600.0, seed=0):
    """Password guessing over SSH."""
    rng = np.random.default_rng(seed)
    return flows(
        start + np.linspace(0, seconds, n) + rng.uniform(0, 0.3, n), src, dst, "bruteforce",
        dst_port=22, duration=rng.uniform(2, 3, n),
        src_packets=14, src_bytes=1900 + 16 * rng.integers(0, 3, n), dst_packets=16, dst_bytes=3100,
    )  # fmt: skip


def sweep(n=200, src="10.0.0.5", port=445, start=START, seconds=2.0, first="10.0.16.1"):
    """One port on n neighbouring hosts, of which none answers."""
    return flows(
        start + np.linspace(0, seconds, n), src, (first, np.arange(n)), "scan", "S0",
        dst_port=port, src_packets=1, src_bytes=44,
    )  # fmt: skip


def beacon(n=200, src="10.0.1.3", dst="203.0.113.66", port=6011, start=START, every=12.0):
    """An implant that keeps dialling a controller that is down."""
    ts = start + every * np.arange(n) + np.random.default_rng(0).uniform(0, 0.05, n)
    return flows(ts, src, dst, "c2", "S0", dst_port=port, duration=3, src_packets=3, src_bytes=152)


def mix(*parts):
    """One log, in the order that the flows ended."""
    joined = Flows.concat(parts)
    order = np.argsort(joined.rows["ts"] + joined.rows["duration"], kind="stable")
    return Flows(joined.rows[order], joined.uid.take(order), label=joined.label.take(order))


FIELDS = (
    "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port proto:enum"
    " duration:interval conn_state:string orig_pkts:count orig_ip_bytes:count resp_pkts:count"
    " resp_ip_bytes:count"
)


def conn_header(labels=False):
    fields = (FIELDS + " label:string" * labels).split()
    names, types = ("\t".join(part) for part in zip(*(f.split(":") for f in fields), strict=True))
    return (
        "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
        f"#path\tconn\n#open\t2026-01-01-00-00-00\n#fields\t{names}\n#types\t{types}\n"
    )


def conn_lines(log, labels=False):
    for r, uid, label in zip(log.rows, log.uid.to_pylist(), log.label.to_pylist(), strict=True):
        yield (
            f"{r['ts']:.6f}\t{uid}\t{address_text(r['src_hi'], r['src_lo'])}\t{r['src_port']}\t"
            f"{address_text(r['dst_hi'], r['dst_lo'])}\t{r['dst_port']}\t{PROTOCOLS[r['proto']]}\t"
            f"{r['duration']:.6f}\t{CONN_STATES[r['state']]}\t{r['src_packets']:.0f}\t"
            f"{r['src_bytes']:.0f}\t{r['dst_packets']:.0f}\t{r['dst_bytes']:.0f}"
            + (f"\t{label}\n" if labels else "\n")
        )


def write_conn_log(path, log, labels=False):
    path.write_text(conn_header(labels) + "".join(conn_lines(log, labels)))
    return path
