"""flow-log.zeek calls nothing that Zeek 7.0 LTS lacks. This needs no Zeek."""

import re

from nids_plugin.shipped import ZEEK_SCRIPTS

# Each is in the sources of Zeek 7.0.0. Look a name up there before you add it.
IN_ZEEK_7_0 = {
    "Log::Stream", "Log::create_stream", "Log::write", "copy", "double_to_int", "double_to_time",
    "get_current_packet", "get_port_transport_proto", "network_time",
}  # fmt: skip


def test_every_function_is_the_scripts_own_or_in_zeek_7_0():
    code = re.sub("#.*", "", (ZEEK_SCRIPTS / "flow-log.zeek").read_text())
    own = set(re.findall(r"\b(?:function|event|type) (\w+)", code))
    assert set(re.findall(r"([\w:]+)\(", code)) - own == IN_ZEEK_7_0
