"""Zeek's names for the remote calls that Suricata logs as an interface's UUID and a number."""

from __future__ import annotations

from typing import Any

from nids_plugin import arrays
from nids_plugin.readers.columns import Columns

# Those with which one Windows host runs code on another, takes its secrets or surveys it.
_INTERFACES: dict[str, tuple[str, dict[int, str]]] = {
    "367abb81-9844-35f1-ad32-98f038001003": ("svcctl", {
        1: "ControlService", 2: "DeleteService", 11: "ChangeServiceConfigW", 12: "CreateServiceW",
        15: "OpenSCManagerW", 16: "OpenServiceW", 19: "StartServiceW", 23: "ChangeServiceConfigA",
        24: "CreateServiceA", 27: "OpenSCManagerA", 28: "OpenServiceA", 31: "StartServiceA",
        44: "CreateServiceWOW64A", 45: "CreateServiceWOW64W", 60: "CreateWowService",
    }),
    "1ff70682-0a51-30e8-076d-740be8cee98b": ("atsvc", {0: "NetrJobAdd", 1: "NetrJobDel"}),
    "86d35949-83c9-4044-b424-db363231fd0c": ("ITaskSchedulerService", {
        1: "SchRpcRegisterTask", 12: "SchRpcRun", 13: "SchRpcDelete", 19: "SchRpcEnableTask",
    }),
    "338cd001-2244-31f1-aaaa-900038001003": ("winreg", {
        6: "BaseRegCreateKey", 20: "BaseRegSaveKey", 22: "BaseRegSetValue",
    }),
    "9556dc99-828c-11cf-a37e-00aa003240c7": ("IWbemServices", {
        14: "PutInstance", 20: "ExecQuery", 24: "ExecMethod", 25: "ExecMethodAsync",
    }),
    "f309ad18-d86a-11d0-a075-00c04fb68820": ("IWbemLevel1Login", {6: "NTLMLogin"}),
    "000001a0-0000-0000-c000-000000000046": ("IRemoteSCMActivator", {4: "RemoteCreateInstance"}),
    "00020400-0000-0000-c000-000000000046": ("IDispatch", {6: "Invoke"}),
    "e3514235-4b06-11d1-ab04-00c04fc2dcd2": ("drsuapi", {0: "DRSBind", 3: "DRSGetNCChanges"}),
    "12345778-1234-abcd-ef00-0123456789ac": ("samr", {
        12: "SamrCreateUserInDomain", 13: "SamrEnumerateUsersInDomain",
        50: "SamrCreateUser2InDomain",
    }),
    "12345778-1234-abcd-ef00-0123456789ab": ("lsarpc", {}),
    "4b324fc8-1670-01d3-1278-5a47bf6ee188": ("srvsvc", {
        12: "NetrSessionEnum", 15: "NetrShareEnum", 16: "NetrShareGetInfo",
    }),
    "6bffd098-a112-3610-9833-46c3f87e345a": ("wkssvc", {2: "NetrWkstaUserEnum"}),
    "12345678-1234-abcd-ef00-01234567cffb": ("netlogon", {
        4: "NetrServerReqChallenge", 26: "NetrServerAuthenticate3", 30: "NetrServerPasswordSet2",
    }),
    "12345678-1234-abcd-ef00-0123456789ab": ("spoolss", {89: "RpcAddPrinterDriverEx"}),
    "c681d488-d850-11d0-8c52-00c04fd90f7e": ("efsrpc2", {0: "EfsRpcOpenFileRaw"}),
    "82273fdc-e32a-18c3-3f78-827929dc23ea": ("eventlog", {0: "ElfrClearELFW"}),
    "e1af8308-5d1f-11c9-91a4-08002b14a0fa": ("epmapper", {3: "ept_map"}),
}  # fmt: skip

_MOST_BINDS = 10_000  # connections whose interface is remembered
_UUID_LENGTH = 36


def name_calls(columns: Columns, bound: dict[str, Any]) -> Columns:
    """The requests, with names. A request's interface may be logged only in its flow's bind."""
    endpoints, operations = [], []
    rows = (columns.text(name).to_pylist() for name in ("uid", "interfaces", "opnum"))
    for flow, interfaces, opnum in zip(*rows, strict=True):
        flow = flow[:_UUID_LENGTH]
        uuid = interfaces[:_UUID_LENGTH] or bound.get(flow, "")
        bound.pop(flow, None)  # so that the oldest in the dict is the longest unused
        bound[flow] = uuid
        if len(bound) > _MOST_BINDS:
            del bound[next(iter(bound))]
        endpoint, known = _INTERFACES.get(uuid, (uuid, {}))
        number = int(opnum) if opnum.isdecimal() and len(opnum) < 6 else -1
        endpoints.append(endpoint)
        operations.append(known.get(number, f"unknown-{opnum}"))
    columns.found.update(name=arrays.strings(endpoints), action=arrays.strings(operations))
    return columns.where(columns.is_set("opnum"))
