"""Where notices go: notice.log, EVE alerts, Zeek, and the report that a person reads."""
