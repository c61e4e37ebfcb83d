"""Fold one observation's candidates, screen them, save them, and describe each as a row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pulsesift.formats.folded.pfd_writer import Cube
from pulsesift.formats.sites import beam_deg
from pulsesift.formats.timing import LIGHT_M_S
from pulsesift.pulsars.inputs import prepare
from pulsesift.pulsars.search.chain import room_bytes
from pulsesift.pulsars.search.folding import Bands, Folding, Target
from pulsesift.pulsars.search.motion import spin_at
from pulsesift.pulsars.search.optimise import Optimum, optimise
from pulsesift.results.folded import Folded
from pulsesift.results.pulsar_output import as_in_table
from pulsesift.results.store.database import number
from pulsesift.survey.recordings import Recording, Work
from pulsesift.threads import thread_mapper


@dataclass(frozen=True)
class Request:
    targets: tuple[Target, ...]
    """The one that folds best is kept."""
    sigma: float = math.nan
    noise_peaks: float = math.nan
    name: str = ""


def folded_rows(
    recording: Recording,
    requests: Sequence[Request],
    work: Work,
) -> list[Folded]:
    """In the order given."""

    def finish(job: tuple[int, list[Folding]]) -> Folded:
        index, foldings = job
        optimum, folding = max(((optimise(each), each) for each in foldings), key=lambda pair: pair[0].snr)
        return _row(recording, requests[index], index, folding, optimum, work)

    rows: list[Folded] = []
    for jobs in _passes(requests, Bands(recording.motion.observation), room_bytes(work.settings) / 2):
        recording.fold([folding for _, foldings in jobs for folding in foldings], work)
        with thread_mapper(work.threads) as mapper:
            rows += mapper(finish, jobs)
        jobs.clear()
    return rows


def _passes(
    requests: Sequence[Request], bands: Bands, room: float
) -> Iterator[list[tuple[int, list[Folding]]]]:
    """All in one, unless their cubes would not fit in `room` bytes."""
    jobs, used = [], 0
    for index, request in enumerate(requests):
        foldings = [Folding(target, bands) for target in request.targets]
        jobs.append((index, foldings))
        used += sum(folding.nbytes for folding in foldings)
        if used > room or index == len(requests) - 1:
            yield jobs
            jobs, used = [], 0


def _row(
    recording: Recording,
    request: Request,
    index: int,
    folding: Folding,
    optimum: Optimum,
    work: Work,
) -> Folded:
    motion, file, folder = recording.motion, recording.files[0], work.folder
    spin, barycentric = (
        spin_at(optimum.phase, motion.middle_s),
        motion.barycentric_spin(optimum.phase, motion.middle_s),
    )
    period_s, own = 1 / spin[0], barycentric or spin
    prepared = prepare(optimum.as_fold(folding.bands.centres_mhz, period_s))
    (verdict,) = work.model.judge([prepared.inputs])
    heads: tuple[float, float, float, float, float] = tuple(verdict.heads[:-1].tolist())
    return Folded(
        file,
        index,
        period_s,
        optimum.dm,
        prepared.snr,
        as_in_table(verdict.score),
        *heads,
        period_err_s=optimum.freq_err_hz * period_s**2,
        pdot=-spin[1] * period_s**2 + 0,
        accel_m_s2=round(-LIGHT_M_S * own[1] / own[0], 4) + 0,
        dm_err=optimum.dm_err,
        width_ms=1e3 * optimum.width_turns * period_s,
        epoch_mjd=motion.observation.mjd(motion.middle_s),
        period_bary_s=1 / barycentric[0] if barycentric else math.nan,
        epoch_bary_mjd=motion.barycentric_mjd(motion.middle_s),
        sigma=request.sigma,
        noise_peaks=request.noise_peaks,
        listed=request.name,
        pfd=folder.save(index + 1, file, period_s, _cube(recording, folding, optimum)) if folder else "",
        fold=prepared.fold,
        ra_deg=number(motion.observation.ra_deg),
        dec_deg=number(motion.observation.dec_deg),
        beam_deg=beam_deg(motion.observation.telescope, motion.observation.middle_mhz),
    )


def _cube(recording: Recording, folding: Folding, optimum: Optimum) -> Cube:
    motion, bands = recording.motion, folding.bands
    barycentric = motion.barycentric_spin(optimum.phase, 0)
    return Cube(
        profiles=folding.cube(),
        part_samples=folding.part_samples,
        tsamp_s=folding.tsamp_s,
        lowest_mhz=motion.observation.bottom_mhz,
        channel_width_mhz=bands.width_mhz,
        channels_per_band=bands.size,
        folding=spin_at(folding.target.phase, 0),
        best=spin_at(optimum.phase, 0),
        dm=optimum.dm,
        observation=motion.observation,
        file_name=recording.files[0].name,
        barycentric=barycentric,
        barycentric_epoch_mjd=motion.barycentric_mjd(0) if barycentric else None,
    )
