"""Opening saved models of any format."""

from skhtc.io._loading import load

__all__ = ["load"]
