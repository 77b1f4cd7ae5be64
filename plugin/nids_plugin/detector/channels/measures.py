"""What is known of a channel, as named columns. NaN marks what the logs cannot tell."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.channels import contacts as of
from nids_plugin.detector.channels import ports
from nids_plugin.detector.channels.memory import LEAST_CHECK_INS
from nids_plugin.detector.channels.popularity import DYNAMIC, HOSTED, LISTED, UNLISTED, WELL_KNOWN
from nids_plugin.detector.channels.records import POOL, Reviews
from nids_plugin.features import names
from nids_plugin.features.column import FLAG, SHARE, Column, Unit
from nids_plugin.flows import UDP
from nids_plugin.phrases import count, size, span
from nids_plugin.units import DAY, HOUR

Measures = dict[str, np.ndarray]

NUMBER, SECONDS, BYTES = Unit("count", float), Unit("seconds", float), Unit("bytes", float)
_DOUBTED = Unit("1 or 0, or down to 0.5 where the log may have missed it", float)
RATIO = Unit("ratio", float)
RANK = Unit("dynamic DNS, unlisted, hosted, listed or well known: 0 to 4", float)

# Where DNS led to less of a host's channels, the sensor does not see its look-ups.
_DNS_SEEN_SHARE, _DNS_SEEN_CHANNELS = 0.4, 1.5
_CACHED_FOR = 2 * HOUR
_LEAST_GREETING = 600  # bytes sent, below which there may have been no protocol to recognise
_PEERS_STAY, _PEERS_BEATS = 2 * DAY, 48  # those of file sharing and calls keep no timer so long
_CLEAR_TIMER = 0.8  # the least `steady` at which scatter is a timer's, and not chance
_POPULARITY = {
    DYNAMIC: "the name is from a dynamic DNS service",
    UNLISTED: "the domain is not among the million best known",
    HOSTED: "the name is rented from a cloud or a CDN",
    LISTED: "the domain is among the million best known",
    WELL_KNOWN: "the domain is well known",
}


def _flag(name: str, meaning: str, unit: Unit = FLAG) -> Column:
    title = meaning[0].upper() + meaning[1:]
    return Column(name, unit, title, lambda is_so: meaning if is_so else "")


_COLUMNS = (
    Column(
        "steady", SHARE, "The share of the gaps between check-ins that one timer explains",
        lambda share: f"{share:.0%} of the gaps fit one timer",
    ),
    Column(
        "beats", NUMBER, "The gaps that fitted the timer",
        lambda beats: f"{count(beats, 'check-in')} on time",
    ),
    Column("gap", SECONDS, "The timer's typical gap", lambda gap: f"one every {span(gap)}"),
    Column(
        "unvetted_gap", SECONDS, "`gap`, on the web's ports, where no log could name the server",
        lambda _: "with no log of names it cannot be told from an update check",
    ),
    Column(
        "jitter", SHARE, "The range over which the timer's gaps are strewn, for each typical gap",
        lambda jitter: f"the gaps are scattered by {jitter:.0%}",
    ),
    Column(
        "jitter_inside", SHARE, "`jitter`, for HTTP or TLS to a home network",
        lambda _: "the site's own pollers seldom scatter their gaps",
    ),
    Column(
        "active", SECONDS, "From the channel's first contact to its last",
        lambda time: f"it has gone on for {span(time)}",
    ),
    Column(
        "same_size", SHARE, "The share of requests and replies as large as one of the last two",
        lambda share: f"{share:.0%} of the messages repeat a recent size",
    ),
    Column(
        "size", BYTES, "What the host sends in a typical connection",
        lambda sent: f"each connection sends about {size(sent)}",
    ),
    Column(
        "held", SHARE, "How much of a gap a connection stays open for",
        lambda share: f"a connection is open {share:.0%} of the time",
    ),
    Column(
        "midstream", SHARE, "The share of flows that are pieces of an older connection",
        lambda share: f"{share:.0%} of the flows only keep a connection alive",
    ),
    Column(
        "longest", SECONDS, "The longest connection",
        lambda time: f"one connection lasted {span(time)}",
    ),
    Column(
        "upload", BYTES, "The most that the host has sent without a long pause",
        lambda sent: f"{size(sent)} sent",
    ),
    Column(
        "upload_share", SHARE, "The share of the bytes that the host sent",
        lambda share: f"{share:.0%} of the bytes went out",
    ),
    Column(
        "over_host", RATIO, "`upload`, for each byte of the host's largest on an earlier day",
        lambda ratio: f"{ratio:,.1f} times the host's largest upload before",
    ),
    Column(
        "over_destination", RATIO, "`upload`, for each byte of the destination's largest before",
        lambda ratio: f"{ratio:,.1f} times the largest upload to it before",
    ),
    Column(
        "hosts", NUMBER, "The local hosts that use the destination",
        lambda hosts: f"{count(hosts, 'local host')} used it",
    ),
    Column(
        "bystanders", NUMBER, "The site's hosts, for each that uses the destination",
        lambda hosts: f"only 1 in {hosts:,.0f} local hosts uses it",
    ),
    Column(
        "unseen_for", SECONDS, "How long the host was watched before anybody used the destination",
        lambda time: f"nobody used it in the {span(time)} before",
    ),
    Column(
        "peers", NUMBER, "The host's channels to odd ports that DNS did not lead to, over a day",
        lambda peers: f"the host has {count(peers, 'such peer')}",
    ),
    Column(
        "polled", NUMBER, "The host's channels to the inside, over a day, less common services",
        lambda servers: f"the host uses {count(servers, 'such server')}",
    ),
    Column(
        "rotation", NUMBER, "The destinations of like connections that were pooled",
        lambda many: f"it rotates over {many:.0f} or more destinations",
    ),
    Column(
        "popularity", RANK, "How well the destination's domain is known",
        lambda rank: _POPULARITY[int(rank)],
    ),
    _flag("provider", "the address belongs to a big service"),
    _flag("inside", "the destination is on a home network"),
    _flag("relayed", "the host is a proxy, and its clients ask for the destination"),
    _flag("no_dns", "no DNS answer led to the address", _DOUBTED),
    _flag("false_name", "the client gave a name, but no DNS answer led to the address", _DOUBTED),
    _flag("no_sni", "the TLS handshake names no server"),
    _flag("self_signed", "the certificate is self-signed"),
    _flag("by_address", "the requests name an address, not a host"),
    _flag("posts", "the requests send data"),
    _flag("referred", "the requests come from a web page"),
    _flag("lone_browser", "the client claims to be a browser, but no page led to the requests"),
    _flag("scripted", "the client is a script's HTTP library"),
    _flag("odd_port", "the port is no common service's"),
    _flag("web_port", "the port is the web's"),
    _flag("wrong_protocol", "it uses the web's port without speaking HTTP or TLS"),
    _flag("other_web_port", "the port is a spare one for the web"),
    _flag("service_port", "clients commonly poll this port, or stay connected to it"),
    _flag("other_protocol", "the protocol is a known one, and not the web's"),
    _flag("unanswered", "no connection has succeeded"),
    _flag("udp", "it runs over UDP"),
    _flag("suspect", "the host has another channel that looks like command and control"),
)  # fmt: skip
COLUMNS = {column.name: column for column in _COLUMNS}


def _bits(words: np.ndarray) -> np.ndarray:
    octets = np.ascontiguousarray(words).view(np.uint8).reshape(len(words), words.itemsize)
    return np.unpackbits(octets, axis=1).sum(axis=1)


def _known(is_known: np.ndarray, amounts: np.ndarray | float) -> np.ndarray:
    return np.where(is_known, amounts, np.nan)


def _ratio(amounts: np.ndarray, of_amounts: np.ndarray) -> np.ndarray:
    return _known(of_amounts >= 1, amounts / np.maximum(of_amounts, 1))


def measure(reviews: Reviews) -> Measures:
    """The COLUMNS. Those that need a list are at their worst, until `watch` looks them up."""
    channel, destination, host, site = reviews
    marks = np.ascontiguousarray(channel["marks"])

    def marked(bits: int) -> np.ndarray:
        return (marks & bits) != 0

    use = ports.USES[channel["dst_port"]]
    proxied = marked(names.PROXIED)
    inside = marked(of.INSIDE) & ~proxied
    direct = ~marked(of.INSIDE | names.PROXIED)
    rpc = inside & (channel["dst_port"] >= ports.FIRST_DYNAMIC)
    timed = channel["check_ins"] >= LEAST_CHECK_INS
    hosts = np.maximum(_bits(destination["hosts"]), 1)
    sent = channel["most_sent"]
    watched = destination["first_at"] - host["first_at"]
    sees_dns = host["resolved"] >= np.maximum(_DNS_SEEN_SHARE * host["outside"], _DNS_SEEN_CHANNELS)
    # A connection from before the log began was looked up before it, too.
    can_tell_dns = direct & sees_dns & (channel["midstream"] < 0.5)
    unresolved = ~marked(names.RESOLVED)
    by_address = marked(names.BY_ADDRESS) & ~marked(names.STATED)
    can_miss_dns = can_tell_dns | (direct & by_address)
    # Soon after the log's start, a browser or an app may be using an answer from before it.
    uncached = np.clip(0.5 + 0.5 * (watched - channel["longest"]) / _CACHED_FOR, 0.5, 1)
    unasked = unresolved * np.where(by_address | (use == ports.ODD), 1, uncached)
    whole = ~marked(of.HALF_SEEN)
    http = marked(names.HTTP) & whole
    greeted = whole & (channel["midstream"] < 0.5) & (channel["size"] > _LEAST_GREETING)
    on_web_port = (use == ports.WEB) & (channel["proto"] != UDP)
    can_tell_protocol = on_web_port & greeted & (site["recognises"] != 0)
    may_be_peer = direct & (use == ports.ODD) & unresolved & ~marked(of.WEB_PROTOCOL)
    unvetted = ~sees_dns & ~marked(names.HTTP | names.TLS | names.RESOLVED) & (use == ports.WEB)
    active = channel["last"] - channel["first"]
    lasting = (active >= _PEERS_STAY) & (channel["beats"] >= _PEERS_BEATS)
    jitter = _known(timed & (channel["steady"] > _CLEAR_TIMER), channel["jitter"])
    return {
        "steady": np.where(timed, channel["steady"], 0),
        "beats": np.where(timed, channel["beats"], 0),
        "gap": _known(timed, channel["gap"]),
        "unvetted_gap": _known(timed & unvetted, channel["gap"]),
        "jitter": jitter,
        "jitter_inside": _known(inside & marked(of.WEB_PROTOCOL), jitter),
        "active": active,
        "same_size": _known(timed & ((channel["flows"] > 2) | http), channel["same_size"]),
        "size": channel["size"],
        "held": _known(
            timed & (channel["flows"] > 2) & (channel["events"] < 2 * channel["flows"] + 2),
            np.minimum(channel["duration"] / np.maximum(channel["gap"], 1), 1),
        ),
        "midstream": channel["midstream"],
        "longest": np.where(marked(POOL), 0, channel["longest"]),
        "upload": sent,
        "upload_share": _ratio(sent, sent + channel["most_received"]),
        "over_host": _ratio(sent, channel["host_before"]),
        "over_destination": _ratio(sent, channel["destination_before"]),
        "hosts": hosts,
        "bystanders": site["hosts"] / hosts,
        "unseen_for": np.maximum(watched, 0),
        "peers": _known(may_be_peer & ~lasting, host["peers"]),
        "polled": _known(inside, host["inside"]),
        "rotation": _known(marked(POOL), _bits(channel["destinations"])),
        "popularity": _known(~inside & (destination["name"][:, 0] != 0), DYNAMIC),
        "provider": np.zeros(len(channel)),
        "inside": inside,
        "relayed": (host["proxy"] != 0) & (hosts > 1),
        "no_dns": _known(can_miss_dns & ~marked(names.STATED), unasked),
        "false_name": _known(can_tell_dns & marked(names.STATED), unasked),
        "no_sni": _known(marked(names.TLS) & whole & unresolved, ~marked(names.STATED)),
        "self_signed": _known(marked(names.TLS), marked(names.UNTRUSTED)),
        "by_address": _known(marked(names.BY_ADDRESS | names.STATED), by_address),
        "posts": _known(http, marked(names.POSTED)),
        "referred": _known(http, marked(names.REFERRED)),
        "lone_browser": _known(http, marked(names.BROWSER) & ~marked(names.REFERRED)),
        "scripted": _known(http, marked(names.SCRIPTED)),
        "odd_port": (use == ports.ODD) & ~proxied & ~rpc,
        "web_port": use == ports.WEB,
        "wrong_protocol": _known(can_tell_protocol, ~marked(of.WEB_PROTOCOL)),
        "other_web_port": (use == ports.OTHER_WEB) & ~proxied,
        "service_port": ((use == ports.SERVICE) | rpc) & ~proxied,
        "other_protocol": marked(of.OTHER_PROTOCOL) & ~marked(of.WEB_PROTOCOL) & (use != ports.WEB),
        "unanswered": ~marked(of.ANSWERED),
        "udp": channel["proto"] == UDP,
        "suspect": np.zeros(len(channel)),
    }  # fmt: skip
