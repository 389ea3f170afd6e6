"""Saving estimators as JSON and safetensors."""

from ._codec import unfitted_state
from ._folder import load, save

__all__ = ["load", "save", "unfitted_state"]
