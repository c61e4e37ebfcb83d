"""prepfold's plot as a PNG, which is all that many archives kept."""

from pulsesift.formats.folded.plot.png import read, recognises

__all__ = ["read", "recognises"]
