"""A network intrusion detector that reads Zeek's and Suricata's logs.

The way of a flow, in which each package imports only from those before it:

    families    one record for each kind of attack
    readers     any log -> the flow table (`flows`)
    features    the flow's own columns, and what its hosts did lately
    model       the tree screen, then two networks, give each flow a verdict
    detector    verdicts add up to incidents, which give notices; no I/O and no clock
    state       what a running plugin keeps on disk
    output      notice.log, EVE alerts, Zeek and the report

Around them are three thin shells: `api` for stored traffic, `live` for a running sensor, and `cli`.
"""
