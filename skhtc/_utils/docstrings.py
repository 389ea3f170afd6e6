"""Descriptions that several docstrings share."""

import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

Documented = TypeVar("Documented")


def fill_docstring(**passages: str) -> Callable[[Documented], Documented]:
    """A decorator that replaces each line such as ``{name}`` by the passage of that name."""

    def expand(line: re.Match[str]) -> str:
        indent, name = line.groups()
        return textwrap.indent(passages[name], indent) if name in passages else line[0]

    def decorate(target: Documented) -> Documented:
        if target.__doc__:
            target.__doc__ = re.sub(r"(?m)^( *)\{(\w+)\}$", expand, target.__doc__)
        return target

    return decorate
