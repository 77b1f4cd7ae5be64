"""Zeek and Suricata logs in, flows and events out. The trainer and the plugin share this layer.

Stored logs      stored: finds them (files, names, archives), unpacks them (unpack), turns one
                 round (newest_first) and reads them side by side
One stream       merge: several logs on the traffic's clock, less what is there twice (doubles)
One log          decoder: a `parser` that tells which log each row is from (routing)
Lines to columns parser: follows each header; delimited and json_lines (wrappers) cut the rows;
                 columns checks the values (addresses, spellings)
What they mean   zeek and suricata for flows (services); event_logs declares the other logs
                 (sources, meanings, rpc, texts); ecs has the names that Filebeat gives them
Other input      frames: a DataFrame; records: a small log, such as notice.log, row by row
"""

from nids_plugin.readers.decoder import Decoder
from nids_plugin.readers.files import find_logs
from nids_plugin.readers.frames import from_frame
from nids_plugin.readers.merge import Merge
from nids_plugin.readers.problems import Problem, Problems
from nids_plugin.readers.stored import read_logs

__all__ = ["Decoder", "Merge", "Problem", "Problems", "find_logs", "from_frame", "read_logs"]
