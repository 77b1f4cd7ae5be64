"""A network intrusion detector that reads Zeek's and Suricata's flow logs.

The way of a flow:

    readers     any log -> the flow table (`flows`)
    features    the flow's own values (`traits`) and its hosts' recent past (`context`)
    judge       the tree screen, then two networks (`engines`) over `windows` of its `history`
    incidents   evidence adds up (`tally`), names the parties (`charge`) and becomes a notice

`detector` joins these, with no I/O and no clock. Around it are three thin shells: `api` for
stored traffic, `live` for a running sensor, and `cli`.
"""
