"""What the decoder needs from a format."""

from __future__ import annotations

from typing import Protocol

import pyarrow as pa

from nids_plugin.flows import Flows
from nids_plugin.readers.columns import Columns


class Layout(Protocol):
    header: bytes  # from which this layout can be made again
    names: list[str]  # the plain names of the columns that it gives

    def table(self, block: bytes) -> pa.Table | None:
        """Many lines at Arrow's speed. None, or an ArrowException, if they need a closer look."""

    def split(self, line: str) -> list[str] | None:
        """One line's values; None if it holds no row. Raises ValueError with the cause."""

    def flows(self, columns: Columns) -> Flows:
        """The good rows. The bad ones are marked in `columns`."""

    def select(self, columns: Columns) -> Columns:
        """The rows that are meant to be flows."""

    def finish(self) -> None:
        """Refuse the log for what only its end shows."""
