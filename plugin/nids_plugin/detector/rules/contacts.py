"""The ways in which one host acts on another, as flows and events show them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.selection import Batch, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import SUCCEEDED
from nids_plugin.flows import TCP
from nids_plugin.units import MINUTE


class Way(NamedTuple):
    did: str  # as in '10.0.0.5 created a service on 10.0.0.9'
    hosts: int  # acting so on this many hosts is lateral movement
    service: str = ""  # a host that offers this to many clients is a server, and does not count
    # Common and harmless on so many networks that only a newcomer to it is suspect.
    needs_history: bool = False
    realm: str = "windows"  # administering in one realm excuses nothing in another


# The most telling first. Saved state holds these names.
WAYS = {
    "service": Way("created or started a service on", 1),
    "task": Way("scheduled a task on", 1),
    "wmi": Way("ran a WMI method on", 1),
    "dcom": Way("ran a DCOM method on", 1, "dcom"),  # as business programs do on their server
    "winrm": Way("ran commands over WinRM on", 1),
    "program": Way("put a program on the admin share of", 1),
    "driver": Way("installed a printer driver on", 1),
    "registry": Way("changed or saved the registry of", 1),
    "dcsync": Way("copied the directory's secrets from", 1),
    "replication": Way("replicated the directory of", 1, needs_history=True),
    "admin_share": Way("opened the admin shares of", 3),
    # People save files on a server or two, and read from a few more.
    "smb_upload": Way("sent data over SMB to", 3, "smb"),
    "winrm_session": Way("opened WinRM sessions with", 3, "winrm"),
    "desktop": Way("opened remote desktops on", 5, "desktop"),
    "ssh": Way("logged in over SSH to", 8, "ssh", needs_history=True, realm="unix"),
    "smb": Way("opened SMB or RPC sessions with", 12, "smb"),
}

_OPERATIONS = {
    "service": r"^R?(Create(Wow)?Service|StartService|ChangeServiceConfig)",
    "task": r"^(SchRpcRegisterTask|SchRpcRun|NetrJobAdd)$",
    "wmi": r"^(ExecMethod|PutInstance|PutClass)",
    "dcom": r"^Invoke$",
    "driver": r"^Rpc(Async)?AddPrinterDriver",
    "registry": r"^BaseReg(SaveKey|SetValue)",
    "replication": r"GetNCChanges$",
}
# DCSync tools must first ask who the controllers are. One that replicates knows that already.
_SURVEY = r"DomainControllerInfo$"
_PRELUDE_LASTS = 10 * MINUTE

_WINRM_PORTS = (5985, 5986)
_WINRM_PATH = r"^/wsman/?$"  # forwarded event logs go to paths below it
_ADMIN_SHARE = r"(^|\\)(admin|[a-z])\$$"
_WINDOWS_FOLDER = r"^\\*windows\\"
_PROGRAM = r"\.(exe|dll|sys|scr|com|cpl|msi|bat|cmd|ps1|vbs|vbe|js|hta|wsf)$"

_SMB_PORTS, _RPC_PORT = (139, 445), 135
_DESKTOP_PORTS, _SSH_PORT = (3389, 5900), 22
_PORTS = (*_SMB_PORTS, _RPC_PORT, *_WINRM_PORTS, *_DESKTOP_PORTS, _SSH_PORT)

# Bytes beyond the headers, both ways together, that show more than a probe or a refused login.
_HEADERS = 52
_RPC_SESSION, _SMB_SESSION, _WINRM_SESSION = 250, 2500, 2500
_SSH_SESSION, _DESKTOP_SESSION = 6000, 20_000
# More than a login with the largest Kerberos ticket, and several times what came back.
_UPLOAD, _UPLOAD_RATIO = 15_000, 4


class Contacts:
    def __init__(self) -> None:
        self._preludes = Tally(1 << 11, _PRELUDE_LASTS, until_silent=True)
        self._mappings = Tally(1 << 11, _PRELUDE_LASTS, until_silent=True)
        self.tables = {"preludes": self._preludes, "mappings": self._mappings}

    def find(self, batch: Batch) -> list[tuple[str, Selection]]:
        """The flows or events that show each of the WAYS."""
        found = (*self._in_calls(batch), *self._in_shares(batch), *_in_requests(batch))
        return [(way, contacts) for way, contacts in (*found, *_in_flows(batch)) if len(contacts)]

    def _in_calls(self, batch: Batch) -> Iterator[tuple[str, Selection]]:
        calls = batch.events("dce_rpc")
        if not len(calls):
            return
        calls = calls.where(calls.matches("action", "|".join([*_OPERATIONS.values(), _SURVEY])))
        for way, operations in _OPERATIONS.items():
            yield way, calls.where(calls.matches("action", operations))
        replicates = calls.matches("action", _OPERATIONS["replication"])
        surveyed = _follows(self._preludes, calls, calls.matches("action", _SURVEY))
        yield "dcsync", calls.where(replicates & surveyed)

    def _in_shares(self, batch: Batch) -> Iterator[tuple[str, Selection]]:
        uses = batch.events("smb_mapping", "smb_files")
        if not len(uses):
            return
        admin, unnamed = uses.matches("name", _ADMIN_SHARE), uses.matches("name", "^$")
        yield "admin_share", uses.where(admin)
        # Where the sensor lost track of a file's share, its folder or its connection tells.
        implied = _follows(self._mappings, uses, admin) | uses.matches("detail", _WINDOWS_FOLDER)
        # By default Zeek logs that a file was opened, and not that it was written.
        program = uses.matches("detail", _PROGRAM)
        yield "program", uses.where(program & (admin | (unnamed & implied)))


def _follows(tally: Tally, events: Selection, prelude: np.ndarray) -> np.ndarray:
    """Which events come after a prelude in their own connection."""
    connection = key_of(events.pair, text_keys(events.text("uid")))
    return tally.add(connection, events.ts, opens=prelude)["entries"] > 0


def _in_requests(batch: Batch) -> Iterator[tuple[str, Selection]]:
    requests = batch.requests
    if not len(requests):
        return
    requests = requests.where(np.isin(requests["dst_port"], _WINRM_PORTS))
    accepted = (requests["outcome"] == SUCCEEDED) & requests.matches("detail", _WINRM_PATH)
    yield "winrm", requests.where(accepted & requests.matches("action", "^POST$"))


def _in_flows(batch: Batch) -> Iterator[tuple[str, Selection]]:
    flows = batch.flows(*_PORTS)
    flows = flows.where(flows.inside("src") & flows.inside("dst") & (flows["proto"] == TCP))
    if not len(flows):
        return
    port = flows["dst_port"]
    sent, received = (
        np.maximum(flows[f"{side}_bytes"] - _HEADERS * flows[f"{side}_packets"], 0)
        for side in ("src", "dst")
    )
    carried = np.where(flows["dst_packets"] > 0, sent + received, 0)
    smb = np.isin(port, _SMB_PORTS) & (carried >= _SMB_SESSION)
    upload = smb & (sent >= _UPLOAD) & (sent >= _UPLOAD_RATIO * received)
    rpc = (port == _RPC_PORT) & (carried >= _RPC_SESSION)
    yield "smb_upload", flows.where(upload)
    yield "smb", flows.where((smb & ~upload) | rpc)
    yield "winrm_session", flows.where(np.isin(port, _WINRM_PORTS) & (carried >= _WINRM_SESSION))
    yield "desktop", flows.where(np.isin(port, _DESKTOP_PORTS) & (carried >= _DESKTOP_SESSION))
    yield "ssh", flows.where((port == _SSH_PORT) & (carried >= _SSH_SESSION))
