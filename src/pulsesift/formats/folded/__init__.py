"""Folded candidates, one module a format.

To add a format, put a module here that has these three, and imports anything slow inside `read`:

- `SUFFIXES`: in lower case, for finding its files in folders;
- `recognises(opening)`: whether a file's first 4,096 bytes are its own;
- `read(file, size)`: the `Fold`, or else an `InputError` that gives the cause.
"""

from pulsesift.formats.folded.npz import write_fold
from pulsesift.formats.folded.opening import read_fold
from pulsesift.formats.folded.registry import SUFFIXES, is_plot_of_another

__all__ = ["SUFFIXES", "is_plot_of_another", "read_fold", "write_fold"]
