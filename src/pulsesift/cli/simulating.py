"""`simulate observation` and `inject`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from pulsesift.cli import options
from pulsesift.cli.console import counted, printable, progress_display, report
from pulsesift.cli.signals import Bursts, Pulsars, RandomBursts, bursts_of, parse_pulsar
from pulsesift.errors import InputError
from pulsesift.observation import Block, Observation, Source
from pulsesift.progress import Progress
from pulsesift.results.tables import write_csv

if TYPE_CHECKING:
    from pulsesift.simulate import Track
    from pulsesift.simulate.pulsar import PulsarTrack

Target = Annotated[
    Path, typer.Option("--out", "-o", callback=options.home_expanded, help="The file to write.")
]


def simulate(
    out: Target,
    telescope: options.Telescope = "small",
    seconds: options.Seconds = 8,
    interference: options.Interference = "light",
    burst: Bursts = None,
    random_bursts: RandomBursts = 0,
    seed: options.Seed = 0,
    pulsar: Pulsars = None,
) -> None:
    """Write a simulated observation: PSRFITS if its name ends in .fits or .sf, else filterbank."""
    from pulsesift.formats import write_filterbank, write_psrfits
    from pulsesift.simulate import Simulation, random_interference, telescope_named

    observation, rng = telescope_named(telescope).observation(seconds), np.random.default_rng(seed)
    with progress_display() as progress:
        bursts = bursts_of(burst, random_bursts, observation, rng)
        sources = random_interference(rng, observation, interference.lower())
        pulsars = [parse_pulsar(text, rng) for text in pulsar or ()]
        simulation = Simulation(observation, bursts, sources, seed, pulsars=pulsars)
        write = write_psrfits if out.suffix.lower() in (".fits", ".sf") else write_filterbank
        write(out, _Watched(simulation, progress))
    _write_truth(out, simulation.tracks)
    _write_pulsar_truth(out, simulation.pulsar_tracks, observation)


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
            file, bursts_of(burst, random_bursts, file.observation, np.random.default_rng(seed))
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


def _write_truth(out: Path, tracks: "Sequence[Track]") -> None:
    header = ("toa_s", "dm", "snr", "width_ms", "freq_lo_mhz", "freq_hi_mhz")
    rows = ((t.centre_s, t.burst.dm, t.burst.snr, 1e3 * t.boxcar_width_s, *t.band_mhz) for t in tracks)
    truth = out.with_name(f"{out.name}.truth.csv")
    write_csv(truth, header, ([f"{v:.9g}" for v in row] for row in rows))
    typer.echo(printable(f"Wrote {out}, and listed its {counted(len(tracks), 'burst')} in {truth}"))


def _write_pulsar_truth(out: Path, tracks: "Sequence[PulsarTrack]", observation: Observation) -> None:
    truth = out.with_name(f"{out.name}.pulsars.truth.csv")
    # A list from an earlier file of this name would no longer be true.
    if not tracks and not truth.exists():
        return
    names = ("period_s", "dm", "snr", "duty", "phase", "accel_m_s2")
    rows = (
        (*(getattr(t.pulsar, name) for name in names), observation.duration_s / 2, 1e3 * t.boxcar_width_s)
        for t in tracks
    )
    write_csv(truth, (*names, "epoch_s", "width_ms"), ([f"{v:.12g}" for v in row] for row in rows))
    typer.echo(printable(f"Listed its {counted(len(tracks), 'pulsar')} in {truth}"))
