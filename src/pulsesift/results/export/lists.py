"""The single-pulse lists of PRESTO, Heimdall and TransientX. They need no raw data."""

import os
import re
from collections import defaultdict
from urllib.parse import quote

from pulsesift.formats.inf_writer import format_inf
from pulsesift.formats.pulse_lists import HEIMDALL, PRESTO, PRESTO_HEADING, TRANSIENTX, Convention
from pulsesift.results.export.choosing import Burst, scans_of
from pulsesift.results.export.job import Job
from pulsesift.results.tables import write_whole


def write_presto(job: Job) -> None:
    """A list for each stream and DM, with the .inf from which PRESTO reads that DM and the epoch."""
    for scan in scans_of(job.store, job.ids):
        lines, tsamp_s = defaultdict(list), scan.observation.tsamp_s
        stem = job.destination.new(scan.stem, "").name
        with job.attempt(len(scan.bursts)):
            for burst in scan.bursts:
                dm, sample, width = _stated(burst, PRESTO)
                line = (
                    f"{dm:7.2f} {burst.pulse.snr:7.2f} {sample * tsamp_s:13.6f} {sample:10d}     {width:3d}\n"
                )
                lines[f"{dm:.2f}"].append(line)
            for text, rows in lines.items():
                path = job.destination.new(f"{stem}_DM{text}", ".singlepulse")
                write_whole(path, "".join([PRESTO_HEADING, "\n", *rows]))
                write_whole(path.with_suffix(".inf"), format_inf(path.stem, scan.observation, float(text)))


def write_heimdall(job: Job) -> None:
    for scan in scans_of(job.store, job.ids):
        lines, observation = [], scan.observation
        with job.attempt(len(scan.bursts)):
            for burst in scan.bursts:
                dm, sample, code = _stated(burst, HEIMDALL)
                half = int(2**code // 2)
                first, last = max(sample - half, 0), min(sample + half, observation.nsamples - 1)
                time = f"{sample * observation.tsamp_s:.6f}"
                lines.append(
                    _line(f"{burst.pulse.snr:.2f}", sample, time, code, 0, f"{dm:.4f}", 1, first, last)
                )
            write_whole(job.destination.new(scan.stem, ".cand"), "".join(lines))


def write_transientx(job: Job) -> None:
    for scan in scans_of(job.store, job.ids):
        lines, observation = [], scan.observation
        beam = f"cfbf{observation.beam or 0:05d}"
        with job.attempt(len(scan.bursts)):
            for count, burst in enumerate(scan.bursts, 1):
                pulse, (dm, _, width_ms) = burst.pulse, _stated(burst, TRANSIENTX)
                mjd = observation.exact_mjd(burst.stream_s + TRANSIENTX.lag_s(pulse.dm, observation))
                band = sorted([pulse.freq_lo_mhz, pulse.freq_hi_mhz], reverse=not observation.is_rising)
                numbers = f"{mjd:.15f}", f"{dm:.4f}", f"{width_ms:.4f}", f"{pulse.snr:.2f}"
                # TransientX splits at spaces as well as tabs.
                file = re.sub(
                    r"[\s\udc80-\udcff]", lambda match: quote(os.fsencode(match[0])), str(burst.path)
                )
                edges = (f"{freq_mhz:.3f}" for freq_mhz in band)
                lines.append(_line(beam, count, *numbers, *edges, f"{burst.stem}.png", 1, file))
            path = job.destination.new(f"{scan.stem}_{observation.mjd():.10f}_{beam}", ".cands")
            write_whole(path, "".join(lines))


def _stated(burst: Burst, convention: Convention) -> tuple[float, int, float]:
    """The DM, the sample of the stream, and the width, as that program would give them."""
    pulse, observation = burst.pulse, burst.pulse.observation
    sample = max(round((burst.stream_s + convention.lag_s(pulse.dm, observation)) / observation.tsamp_s), 0)
    return (
        convention.their_dm(pulse.dm),
        sample,
        convention.their_width(pulse.width_ms / 1e3, observation.tsamp_s),
    )


def _line(*cells: object) -> str:
    return "\t".join(map(str, cells)) + "\n"
