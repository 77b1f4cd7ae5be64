"""NSL-KDD's columns and its five classes. Its files have no header."""

from __future__ import annotations

from nids_plugin.families import BENIGN
from nids_trainer.data.tables.cic import LABEL

KIND = "nsl-kdd"

_RATES = "serror_rate srv_serror_rate rerror_rate srv_rerror_rate"
NAMES = (
    "duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot "
    "num_failed_logins logged_in num_compromised root_shell su_attempted num_root "
    "num_file_creations num_shells num_access_files num_outbound_cmds is_host_login "
    f"is_guest_login count srv_count {_RATES} same_srv_rate diff_srv_rate srv_diff_host_rate "
    "dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate "
    "dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate "
    f"dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate {LABEL}"
).split()

# Fixed, so that every file gives the same one-hot columns. Any other value sets none of them.
CATEGORIES = {
    "protocol_type": "icmp tcp udp",
    "service": (
        "aol auth bgp courier csnet_ns ctf daytime discard domain domain_u echo eco_i ecr_i efs "
        "exec finger ftp ftp_data gopher harvest hostnames http http_2784 http_443 http_8001 "
        "imap4 irc iso_tsap klogin kshell ldap link login mtp name netbios_dgm netbios_ns "
        "netbios_ssn netstat nnsp nntp ntp_u other pm_dump pop_2 pop_3 printer private red_i "
        "remote_job rje shell smtp sql_net ssh sunrpc supdup systat telnet tftp_u tim_i time "
        "urh_i urp_i uucp uucp_path vmnet whois x11 z39_50"
    ),
    "flag": "oth rej rsto rstos0 rstr s0 s1 s2 s3 sf sh",
}
FEATURES = (
    *(name for name in NAMES[:-1] if name not in CATEGORIES),
    *(f"{name}={value}" for name, values in CATEGORIES.items() for value in values.split()),
)

_ATTACKS = {
    BENIGN: "normal",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": (
        "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
        "warezclient warezmaster worm xlock xsnoop"
    ),
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    "anomaly": "",  # the ARFF files name no more than this
}
_CLASS_OF = {word: name for name, words in _ATTACKS.items() for word in (name, *words.split())}


def row_names(cells: list[str]) -> list[str] | None:
    """The name of each cell if these are an NSL-KDD row. The last, its difficulty, is unused."""
    if len(cells) < len(NAMES) or any(cells[len(NAMES) + 1 :]):
        return None
    if cells[1].strip().lower() not in CATEGORIES["protocol_type"].split():
        return None
    return NAMES + [""] * (len(cells) - len(NAMES))


def class_of(label: str) -> str | None:
    return _CLASS_OF.get(label.strip().lower().removesuffix("."))
