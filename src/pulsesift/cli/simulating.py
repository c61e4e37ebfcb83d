"""`simulate` and `inject`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from pulsesift.cli import options
from pulsesift.cli.console import counted, printable, progress_display, report
from pulsesift.errors import InputError
from pulsesift.observation import Block, Observation, Source
from pulsesift.progress import Progress

if TYPE_CHECKING:
    from pulsesift.simulate import Burst, Track

_REQUIRED = ("dm", "toa", "snr", "width")
_OPTIONAL = ("band", "scatter", "scintle", "subbursts", "period", "count")
Target = Annotated[
    Path, typer.Option("--out", "-o", callback=options.home_expanded, help="The file to write.")
]
Bursts = Annotated[
    list[str] | None,
    typer.Option(
        "--burst",
        metavar="dm=300,toa=3,snr=20,width=2",
        help="A burst, with toa in s and width in ms. It may also have band=LOW:HIGH and "
        "scintle (MHz), scatter (ms), subbursts, and a train's period (s) and count. May repeat.",
    ),
]
RandomBursts = Annotated[
    int, typer.Option(min=0, max=100_000, help="Also add this many bursts of all shapes.")
]


def simulate(
    out: Target,
    telescope: options.Telescope = "small",
    seconds: options.Seconds = 8,
    interference: options.Interference = "light",
    burst: Bursts = None,
    random_bursts: RandomBursts = 0,
    seed: options.Seed = 0,
) -> None:
    """Write a simulated observation: PSRFITS if its name ends in .fits or .sf, else filterbank."""
    from pulsesift.formats import write_filterbank, write_psrfits
    from pulsesift.simulate import Simulation, random_interference, telescope_named

    observation, rng = telescope_named(telescope).observation(seconds), np.random.default_rng(seed)
    with progress_display() as progress:
        bursts = _bursts(burst, random_bursts, observation, rng)
        simulation = Simulation(
            observation, bursts, random_interference(rng, observation, interference.lower()), seed
        )
        write = write_psrfits if out.suffix.lower() in (".fits", ".sf") else write_filterbank
        write(out, _Watched(simulation, progress))
    _write_truth(out, simulation.tracks)


def inject(
    path: Annotated[
        Path, typer.Argument(readable=False, help="A filterbank or PSRFITS file, which is left as it is.")
    ],
    out: Target,
    burst: Bursts = None,
    random_bursts: RandomBursts = 0,
    seed: options.Seed = 0,
) -> None:
    """Write a copy of a file with bursts added, scaled to its own noise."""
    from pulsesift.formats import Stream, open_file, write_like
    from pulsesift.simulate import Injected

    if not burst and not random_bursts:
        raise InputError("nothing to inject: give --burst or --random-bursts")
    file = open_file(path)
    with progress_display() as progress:
        injected = Injected(
            file, _bursts(burst, random_bursts, file.observation, np.random.default_rng(seed))
        )

        def change(start: int, intensity: np.ndarray) -> np.ndarray:
            progress("Writing", start + len(intensity), file.observation.nsamples)
            return injected.change(start, intensity)

        write_like(out, file, change, seed)
    _write_truth(out, injected.tracks)
    report(Stream([file]).warnings)


class _Watched:
    """A source that reports how far it has been read."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self.observation, self._source, self._progress = source.observation, source, progress

    def read(self, start: int, count: int) -> Block:
        self._progress("Writing", start + count, self.observation.nsamples)
        return self._source.read(start, count)


def _bursts(
    texts: list[str] | None, random_count: int, observation: Observation, rng: np.random.Generator
) -> "list[Burst]":
    from pulsesift.simulate import random_burst

    deepest_dm = min(3000, 0.5 * observation.duration_s / observation.unit_sweep_s)
    widths_s, times_s = (
        (observation.tsamp_s, 100 * observation.tsamp_s),
        (0, observation.duration_s - deepest_dm * observation.unit_sweep_s),
    )
    drawn = [
        random_burst(rng, observation, (deepest_dm / 30, deepest_dm), widths_s, (8, 100), times_s)
        for _ in range(random_count)
    ]
    return [burst for text in texts or () for burst in _parse(text, observation, rng)] + drawn


def _parse(text: str, observation: Observation, rng: np.random.Generator) -> "list[Burst]":
    from pulsesift.simulate import Burst, drifting_sub_bursts, pulse_train
    from pulsesift.simulate.spectra import whole_band

    fields = {
        key.strip().lower(): value
        for key, _, value in (part.partition("=") for part in text.split(",") if part.strip())
    }
    if len(fields) < text.count("="):
        raise InputError(f"--burst {text} repeats a name; give each burst its own --burst")
    if unknown := [key for key in fields if key not in _REQUIRED + _OPTIONAL]:
        raise InputError(f"--burst has no {unknown[0]!r}: it takes {', '.join(_REQUIRED + _OPTIONAL)}")
    if missing := [
        key
        for key in _REQUIRED + ("period", "count") * ("period" in fields or "count" in fields)
        if key not in fields
    ]:
        raise InputError(f"--burst {text} needs {' and '.join(missing)}")
    band = options.number_range(fields.pop("band"), "--burst band") if "band" in fields else None
    values = {key: options.number(value, f"--burst {key}") for key, value in fields.items()}
    if not all(1 <= values.get(key, 1) <= most for key, most in (("subbursts", 32), ("count", 100_000))):
        raise InputError("--burst takes 1 to 32 subbursts, and a count of 1 to 100000")
    if not -values["dm"] * observation.unit_sweep_s <= values["toa"] <= observation.duration_s:
        raise InputError(f"--burst {text} misses the observation, which lasts {observation.duration_s:.6g} s")
    shape: dict[str, Any] = {"band_mhz": band}
    if "subbursts" in values:
        shape = {"components": drifting_sub_bursts(int(values["subbursts"]), band or whole_band(observation))}
    burst = Burst(
        values["dm"],
        values["toa"],
        values["snr"],
        values["width"] / 1e3,
        scattering_s=values.get("scatter", 0) / 1e3,
        scintle_mhz=values.get("scintle", 0),
        seed=int(rng.integers(2**31)),
        **shape,
    )
    return pulse_train(burst, values["period"], int(values["count"]), rng) if "period" in values else [burst]


def _write_truth(out: Path, tracks: "Sequence[Track]") -> None:
    from pulsesift.results.tables import write_csv

    truth = out.with_name(f"{out.name}.truth.csv")
    rows = ((t.centre_s, t.burst.dm, t.burst.snr, 1e3 * t.boxcar_width_s, *t.band_mhz) for t in tracks)
    write_csv(
        truth,
        ("toa_s", "dm", "snr", "width_ms", "freq_lo_mhz", "freq_hi_mhz"),
        ([f"{v:.9g}" for v in row] for row in rows),
    )
    typer.echo(printable(f"Wrote {out}, and listed its {counted(len(tracks), 'burst')} in {truth}"))
