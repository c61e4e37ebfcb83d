"""prepfold's plot as a PNG, which is all that many archives kept."""

from pulsesift.formats.folded.plot.png import SUFFIXES, read, recognises

__all__ = ["SUFFIXES", "read", "recognises"]
