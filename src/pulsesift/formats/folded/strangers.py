"""Files that are easily taken for folded candidates, and what to do with them instead."""

import re

_CAUSES = {
    # Timer has no signature, but a date at a fixed place.
    rb".{88}\d\d-\d\d-\d{4}\0": "is a PSRCHIVE Timer archive; convert it with `psrconv -o PSRFITS`",
    rb".{4}HEADER_START": "is a SIGPROC file, which is not folded; give it to `periodic` or `fold`",
    rb"\x1f\x8b": "is gzipped, but is no .phcx file; if it is a folded candidate, unpack it first",
    rb"%!PS": "is PostScript; give the .pfd that was plotted, or the plot as a PNG",
    rb"# Input file +=": "is prepfold's .bestprof, which has only a profile; give the .pfd or its PNG plot",
    rb"\s+Summed +Coherent": "is PRESTO's ACCEL list; give it to `fold --candidates`",
    rb"(#[^\n]*\n)*#id\s+dm_old": "is PulsarX's list of candidates; give the .ar files that go with it",
    rb"# DM +Sigma": "lists single pulses; give it to `search --candidates`",
    rb"\x93NUMPY": "is one bare array; save a fold's views by name in a .npz file",
    rb"\x89HDF": "is an HDF5 file, not a folded candidate",
}


def cause_of_refusal(opening: bytes) -> str:
    causes = (cause for pattern, cause in _CAUSES.items() if re.match(pattern, opening, re.DOTALL))
    return next(causes, "is not a folded candidate: it has no header of any format that `screen` reads")
