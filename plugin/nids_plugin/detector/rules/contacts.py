"""The ways in which one host acts on another, as flows and events show them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nids_plugin.detector.rules.selection import Batch, Selection
from nids_plugin.events import SUCCEEDED
from nids_plugin.flows import TCP


class Way(NamedTuple):
    did: str  # as in '10.0.0.5 created a service on 10.0.0.9'
    hosts: int  # acting so on this many hosts is lateral movement
    service: str = ""  # a host that offers this to many clients is a server, and does not count
    # Common and harmless on so many networks that only a newcomer to it is suspect.
    needs_history: bool = False
    realm: str = "windows"  # administering in one realm excuses nothing in another


# Saved state holds these names.
WAYS = {
    "service": Way("created or started a service on", 1),
    "task": Way("scheduled a task on", 1),
    "wmi": Way("ran a WMI method on", 1),
    "dcom": Way("ran a DCOM method on", 1, needs_history=True),  # so do some business programs
    "winrm": Way("ran commands over WinRM on", 1),
    "program": Way("put a program on the admin share of", 1),
    "driver": Way("installed a printer driver on", 1),
    "registry": Way("saved the registry of", 1),
    "replication": Way("copied the directory's secrets from", 1, needs_history=True),
    # People save files on a server or two, and read from a few more.
    "smb_upload": Way("sent data over SMB to", 3, "smb"),
    "smb": Way("opened SMB or RPC sessions with", 12, "smb"),
    "winrm_session": Way("opened WinRM sessions with", 3, "winrm"),
    "desktop": Way("opened remote desktops on", 5, "desktop"),
    "ssh": Way("logged in over SSH to", 8, "ssh", needs_history=True, realm="unix"),
}

_OPERATIONS = {
    "service": r"^R?(Create(Wow)?Service|StartService|ChangeServiceConfig)",
    "task": r"^(SchRpcRegisterTask|SchRpcRun|NetrJobAdd)$",
    "wmi": r"^(ExecMethod|PutInstance|PutClass)",
    "dcom": r"^Invoke$",
    "driver": r"^Rpc(Async)?AddPrinterDriver",
    "registry": r"^BaseRegSaveKey",
    "replication": r"GetNCChanges$",
}
_ANY_OPERATION = "|".join(_OPERATIONS.values())

_WINRM_PORTS = (5985, 5986)
_WINRM_PATH = r"^/wsman/?$"  # forwarded event logs go to paths below it
_ADMIN_SHARE = r"(^|\\)(admin|[a-z])\$$"
_WINDOWS_FOLDER = r"^\\*windows\\"  # tells the share where the sensor missed its name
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


def contacts_in(batch: Batch) -> Iterator[tuple[str, Selection]]:
    """The flows or events that show each of the WAYS."""
    for way, contacts in (*_in_events(batch), *_in_flows(batch)):
        if len(contacts):
            yield way, contacts


def _in_events(batch: Batch) -> Iterator[tuple[str, Selection]]:
    calls = batch.events("dce_rpc")
    calls = calls.where(calls.matches("action", _ANY_OPERATION))
    for way, operations in _OPERATIONS.items():
        yield way, calls.where(calls.matches("action", operations))

    requests = batch.events("http")
    requests = requests.where(np.isin(requests["dst_port"], _WINRM_PORTS))
    accepted = (requests["outcome"] == SUCCEEDED) & requests.matches("detail", _WINRM_PATH)
    yield "winrm", requests.where(accepted & requests.matches("action", "^POST$"))

    # By default Zeek logs that a file was opened, and not that it was written.
    files = batch.events("smb_files")
    files = files.where(files.matches("detail", _PROGRAM))
    unnamed = files.matches("name", "^$") & files.matches("detail", _WINDOWS_FOLDER)
    yield "program", files.where(unnamed | files.matches("name", _ADMIN_SHARE))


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
