"""The label graph, the forms that labels take, and the readers of taxonomy files."""

from skhtc.hierarchy._hierarchy import Hierarchy

__all__ = ["Hierarchy"]
