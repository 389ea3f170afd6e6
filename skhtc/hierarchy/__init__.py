"""The label graph as users see it, and the readers of taxonomy files."""

from skhtc.hierarchy._diff import HierarchyDiff
from skhtc.hierarchy._hierarchy import Hierarchy

__all__ = ["Hierarchy", "HierarchyDiff"]
