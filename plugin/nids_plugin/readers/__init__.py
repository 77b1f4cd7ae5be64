"""Zeek and Suricata logs in, the flow table out. The trainer and the plugin share this layer.

files       finds, orders and unpacks logs
decoder     cuts a stream of bytes into whole lines and follows its headers
header      the names, types and separator of a table
delimited   \\ one layout each: lines -> named Arrow columns. A block goes to Arrow whole;
json_lines  / only a block that Arrow rejects is taken line by line.
columns     Arrow columns -> numbers, times and addresses, noting the rows that are bad
zeek        \\ what each sensor's columns mean
suricata    /
"""

from nids_plugin.readers.decoder import Decoder
from nids_plugin.readers.files import find_logs, read_logs
from nids_plugin.readers.frames import from_frame
from nids_plugin.readers.problems import Problem, Problems

__all__ = ["Decoder", "Problem", "Problems", "find_logs", "from_frame", "read_logs"]
