"""Folded candidates, one module a format. To add one, write `recognises` and `read`; list it in `opening`."""

from pulsesift.formats.folded.names import SUFFIXES, is_plot_of_another
from pulsesift.formats.folded.npz import write_fold
from pulsesift.formats.folded.opening import read_fold

__all__ = ["SUFFIXES", "is_plot_of_another", "read_fold", "write_fold"]
