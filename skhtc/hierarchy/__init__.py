"""The label graph, the forms that labels take, and the readers of taxonomy files."""

from ._hierarchy import Hierarchy

__all__ = ["Hierarchy"]
