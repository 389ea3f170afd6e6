"""Showing users' text."""


def printable(text: str, width: int = 80) -> str:
    """The text on one line, without control characters, and cut to a width."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"
