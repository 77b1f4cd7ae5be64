"""The one error that commands show as a single line, without a traceback."""


class NidsError(Exception):
    """Something that the user can put right. The message names the cause."""


def printable(text: object, limit: int = 500) -> str:
    """Text from a log, made safe for one line of a terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)[:limit])
    return shown + "..." if len(str(text)) > limit else shown
