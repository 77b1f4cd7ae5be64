"""Flows and ticks in, notices out. Nothing here does I/O or reads a clock."""

from nids_plugin.detector.core import Detector

__all__ = ["Detector"]
