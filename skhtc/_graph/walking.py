"""Drawing a hierarchy as text."""

from collections.abc import Callable, Iterator, Sequence


def walk_depth_first(
    children: Callable[[int], Sequence[int]], max_depth: int | None = None
) -> Iterator[tuple[int, str, bool]]:
    """Yield (node, tree lines, seen before) from the root, -1. A shared node opens only once."""
    seen: set[int] = set()

    def visit(parent: int, indent: str, depth: int) -> Iterator[tuple[int, str, bool]]:
        below = children(parent)
        for node in below:
            branch, bar = ("└── ", "    ") if node == below[-1] else ("├── ", "│   ")
            if depth == 1:
                branch = bar = ""
            is_repeat = node in seen
            seen.add(node)
            yield node, indent + branch, is_repeat
            if not is_repeat and depth != max_depth:
                yield from visit(node, indent + bar, depth + 1)

    return visit(-1, "", 1)
