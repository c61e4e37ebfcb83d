"""`info`."""

from collections.abc import Iterator

import typer

from pulsesift.bursts.settings import Settings
from pulsesift.cli import options
from pulsesift.cli.console import printable, report
from pulsesift.errors import InputError
from pulsesift.formats import Stream
from pulsesift.formats.limits import MAX_MJD
from pulsesift.observation import date_of
from pulsesift.signal.plan import BOXCAR_SAMPLES, Plan, plan_search
from pulsesift.survey.grouping import find_streams


def info(
    paths: options.Paths, dm_min: options.DmMin = Settings.dm_min, dm_max: options.DmMax = Settings.dm_max
) -> None:
    """Show each observation's header and how it would be searched."""
    settings = Settings(dm_min, dm_max)
    streams, errors = find_streams(paths)
    for stream in streams:
        lines = list(_header(stream))
        try:
            lines += _plan(plan_search(stream.observation, settings.dm_min, settings.dm_max))
        except InputError as error:
            errors.append(InputError(f"{stream.files[0].path}: {error}"))
        typer.echo("\n".join(map(printable, lines)) + "\n")
    report([warning for stream in streams for warning in stream.warnings], errors)


def _header(stream: Stream) -> Iterator[str]:
    header, first, last = stream.observation, stream.files[0], stream.files[-1]
    yield (
        str(first.path)
        if first is last
        else f"{first.path} to {last.path} ({len(stream.files)} files, one stream)"
    )
    has_position = header.ra_deg is not None and header.dec_deg is not None
    fields = {
        "Format": f"{first.format_name}, {header.nbits} bits",
        "Source": header.source,
        "Position": f"RA {header.ra_deg:.5f}, Dec {header.dec_deg:+.5f} degrees" if has_position else "",
        "Telescope": header.telescope,
        "Beam": "" if header.beam is None else str(header.beam),
        "Start": f"MJD {header.mjd():.9f} {_utc(header.mjd())}",
        "Time": f"{header.nsamples} samples of {1e6 * header.tsamp_s:.6g} us, {header.duration_s:.6g} s",
        "Band": f"{header.nchan} channels of {header.channel_width_mhz:.6g} MHz, "
        f"from {header.freqs_mhz[0]:.7g} to {header.freqs_mhz[-1]:.7g} MHz",
        "Coherent DM": f"{header.coherent_dm:g}" if header.coherent_dm else "",
    }
    yield from (f"  {name:<12}{value}" for name, value in fields.items() if value)


def _utc(mjd: float) -> str:
    return f"({date_of(mjd):%Y-%m-%d %H:%M:%S} UTC)" if 0 < mjd < MAX_MJD else ""


def _plan(plan: Plan) -> Iterator[str]:
    held = f"holding {plan.memory_bytes / 2**20:.0f} MB of cleaned data"
    yield f"  {'Plan':<12}DM {plan.dm_min:g} to {plan.dm_max:g}, {held}"
    yield "     sample (ms)   DM from     DM to  trials        widths (ms)  parts of the band"
    for level in plan.levels:
        if level.dm_range:
            sample_ms = 1e3 * level.tsamp_s
            widths = f"{sample_ms:.3g} to {max(BOXCAR_SAMPLES) * sample_ms:.4g}"
            parts = f"to DM {level.subband_dm_range[1]:.4g}" if level.subband_dm_range else ""
            trials = level.trial_count(float(plan.observation.unit_delays_s.std()))
            dms = f"{level.dm_range[0]:9.4g} {level.dm_range[1]:9.4g} {trials:7d}"
            yield f"  {sample_ms:14.4g} {dms} {widths:>18}  {parts}".rstrip()
