"""Hands notices to zeek-scripts/main.zeek, through three files in a folder that both can write.

next.json  a numbered batch. We put it there whole, and only when there is none.
done.json  the batch that Zeek raised last. Renaming next.json to this is its acknowledgement.
pulse      its size changes while flows are being judged: a script can see a size, but no date.
"""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path

from nids_plugin.files import replacing
from nids_plugin.output.notice_log import as_record
from nids_plugin.state.folder import zeek_folder
from nids_plugin.state.outbox import Outbox

BATCH = 500
PULSE_SIZES = 4096  # the pulse file's size goes round within one block of the disk


class ToZeek:
    name = "Zeek"

    def __init__(self, state_dir: Path) -> None:
        self._folder = zeek_folder(state_dir)

    def deliver(self, outbox: Outbox) -> None:
        """Take Zeek's acknowledgement, and offer it the next batch."""
        self._make_folder()
        if (self._folder / "next.json").exists():
            return
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            last = json.loads((self._folder / "done.json").read_bytes().splitlines()[-1])
            outbox.acknowledge(last["origin"], last["number"])
        if batch := outbox.waiting(BATCH):
            # The folder decides who may read it.
            with replacing(self._folder / "next.json", 0o644) as out:
                for number, notice in batch:
                    line = {**as_record(notice), "origin": outbox.fact("origin"), "number": number}
                    out.write(json.dumps(line).encode() + b"\n")

    def pulse(self) -> None:
        """Show Zeek that we are at work."""
        self._make_folder()
        pulse = os.open(self._folder / "pulse", os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        try:
            os.ftruncate(pulse, (os.fstat(pulse).st_size + 1) % PULSE_SIZES)
        finally:
            os.close(pulse)

    def _make_folder(self) -> None:
        if not self._folder.is_dir():  # someone has deleted it
            zeek_folder(self._folder.parent)
