"""An HDF5 file for each burst, ready for FETCH, laid out as `your` does it."""

import io
import os
from typing import Any

import h5py
import numpy as np

from pulsesift.formats.pulse_conventions import YOUR
from pulsesift.results.export.choosing import Burst, Scan, scans_of
from pulsesift.results.export.cutouts import Excerpt
from pulsesift.results.export.fetch_images import SIZE, FetchImages, fetch_images
from pulsesift.results.export.job import Job
from pulsesift.results.export.raw_data import RawData


def write_fetch(job: Job) -> None:
    raw = RawData(job)
    for scan in scans_of(job.store, job.ids):
        tsamp_s = scan.observation.tsamp_s
        for burst in scan.bursts:
            with job.attempt():
                width = int(2 ** YOUR.their_width(burst.pulse.width_ms / 1e3, tsamp_s))
                step = max(width // 2, 1)
                margin_s = (SIZE // 2 + 1) * step * tsamp_s
                # The last row of the DM-time image sweeps for twice as long as the burst.
                near = raw.around(scan, burst, margin_s, burst.sweep_s + margin_s)
                excerpt = Excerpt(
                    near.stream, near.toa_s - margin_s, near.toa_s + 2 * burst.sweep_s + margin_s
                )
                left_out = scan.left_out(burst)[excerpt.order]
                toa_s = near.toa_s - excerpt.first * tsamp_s
                images = fetch_images(excerpt, excerpt.means, left_out, toa_s, burst.pulse.dm, step)
                attributes: dict[str, Any] = _attributes(scan, burst, excerpt) | {
                    "width": width,
                    "kill_mask": left_out,
                    "filelist": [
                        os.fsencode(file.path).decode(errors="replace") for file in near.stream.files
                    ],
                }
                job.destination.new(attributes["cand_id"], ".h5").write_bytes(_hdf5(images, attributes))


def _attributes(scan: Scan, burst: Burst, excerpt: Excerpt) -> dict[str, Any]:
    """They describe the stream, with its channels falling as in the image."""
    whole, freqs_mhz, pulse = scan.observation, excerpt.observation.freqs_mhz, burst.pulse
    numbers = {
        "tstart": whole.mjd(),
        "tcand": burst.stream_s,
        "dm": YOUR.their_dm(pulse.dm),
        "snr": pulse.snr,
    }
    position = {"ra_deg": excerpt.observation.ra_deg, "dec_deg": excerpt.observation.dec_deg}
    return {
        "cand_id": "cand_tstart_{tstart:.12f}_tcand_{tcand:.7f}_dm_{dm:.5f}_snr_{snr:.5f}".format(**numbers),
        **numbers,
        **{name: np.nan if value is None else value for name, value in position.items()},
        "label": int(burst.is_confirmed),
        "dm_opt": -1,
        "snr_opt": -1,
        "rfi_mask": np.array([False]),
        "basename": scan.stem,
        "source_name": whole.source,
        "tsamp": whole.tsamp_s,
        "nspectra": whole.nsamples,
        "nbits": whole.nbits,
        "nchans": whole.nchan,
        "fch1": freqs_mhz[0],
        "foff": (freqs_mhz[-1] - freqs_mhz[0]) / (whole.nchan - 1),
    }


def _hdf5(images: FetchImages, attributes: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    # The oldest layout has no room for the mask of 65,536 channels.
    with h5py.File(buffer, "w", libver=("v108", "v108")) as file:
        file.attrs.update(attributes)
        for name, image, axes in (
            ("data_freq_time", images.freq_time, ("time", "frequency")),
            ("data_dm_time", images.dm_time, ("dm", "time")),
        ):
            for axis, label in zip(file.create_dataset(name, data=image).dims, axes, strict=True):
                axis.label = label
    return buffer.getvalue()
