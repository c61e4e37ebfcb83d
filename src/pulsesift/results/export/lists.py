"""The single-pulse lists of PRESTO, Heimdall and TransientX. They need no raw data."""

import os
import re
from collections import defaultdict
from urllib.parse import quote

from pulsesift.disk import write_whole
from pulsesift.formats.inf_writer import format_inf
from pulsesift.formats.pulse_conventions import HEIMDALL, PRESTO, TRANSIENTX, Convention
from pulsesift.results.export.choosing import Burst, Scan, scans_of
from pulsesift.results.export.job import Job

_PRESTO_HEADING = "# DM      Sigma      Time (s)     Sample    Downfact"


def write_presto(job: Job) -> None:
    """A list for each stream and DM, with the .inf from which PRESTO reads that DM and the epoch."""
    for scan in scans_of(job.store, job.ids):
        lines, tsamp_s = defaultdict(list), scan.observation.tsamp_s
        stem = job.destination.new(scan.stem, "").name
        with job.attempt(len(scan.bursts)):
            for burst in scan.bursts:
                dm, width = _stated(burst, PRESTO)
                sample = _sample(job, scan, burst)
                line = (
                    f"{dm:7.2f} {burst.pulse.snr:7.2f} {sample * tsamp_s:13.6f} {sample:10d}     {width:3d}\n"
                )
                lines[f"{dm:.2f}"].append(line)
            for text, rows in lines.items():
                path = job.destination.new(f"{stem}_DM{text}", ".singlepulse")
                write_whole(path, "".join([_PRESTO_HEADING, "\n", *rows]))
                write_whole(path.with_suffix(".inf"), format_inf(path.stem, scan.from_origin, float(text)))


def write_heimdall(job: Job) -> None:
    for scan in scans_of(job.store, job.ids):
        lines, observation = [], scan.from_origin
        with job.attempt(len(scan.bursts)):
            for burst in scan.bursts:
                dm, code = _stated(burst, HEIMDALL)
                sample = _sample(job, scan, burst)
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
                pulse, (dm, width_ms) = burst.pulse, _stated(burst, TRANSIENTX)
                mjd = observation.exact_mjd(burst.stream_s)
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


def _stated(burst: Burst, convention: Convention) -> tuple[float, float]:
    """The DM and the width, as that program would give them."""
    pulse = burst.pulse
    return convention.their_dm(pulse.dm), convention.their_width(
        pulse.width_ms / 1e3, pulse.observation.tsamp_s
    )


def _sample(job: Job, scan: Scan, burst: Burst) -> int:
    """At the highest channel, as all three programs have it."""
    sample = round((scan.lead_s + burst.stream_s) / scan.observation.tsamp_s)
    if sample < 0:
        job.warnings.append(
            f"{burst.path}: the burst at {burst.pulse.toa_s:.3f} s is listed at 0 s,"
            " since the format has no earlier time"
        )
    return max(sample, 0)


def _line(*cells: object) -> str:
    return "\t".join(map(str, cells)) + "\n"
