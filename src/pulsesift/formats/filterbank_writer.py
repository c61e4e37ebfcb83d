"""Write SIGPROC filterbank files."""

import os
from typing import Any

import numpy as np

from pulsesift.formats import angles, sites
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.output import levels_of, new_file, read_in_blocks
from pulsesift.formats.sigproc import TELESCOPES
from pulsesift.formats.sigproc_header import format_header
from pulsesift.observation import Observation, Source


def write_filterbank(path: str | os.PathLike[str], source: Source) -> None:
    """Write all of `source` at its own depth: intensities at 32 bits, otherwise the blocks' levels.

    The format has no place for scales, offsets or the coherent DM. Discarded channels become zero, or NaN.
    """
    observation = source.observation
    encoding = Encoding(observation.nchan, observation.nbits)
    with new_file(path, source) as file:
        file.write(format_header(_header_items(observation)))
        for _, block in read_in_blocks(source):
            if encoding.nbits == 32:
                levels = block.intensity()
            else:
                levels = levels_of(block, encoding) * (block.scale != 0)
            file.write(encoding.pack(levels).data)


def _header_items(observation: Observation) -> list[tuple[str, Any]]:
    freqs_mhz = observation.freqs_mhz
    telescope_ids = {sites.usual_name(name): number for number, name in TELESCOPES.items()}
    items: list[tuple[str, Any]] = [
        ("telescope_id", telescope_ids.get(sites.usual_name(observation.telescope), 0)),
        ("machine_id", 0),
        ("data_type", 1),
        ("tstart", observation.mjd()),
        ("tsamp", observation.tsamp_s),
        ("nbits", observation.nbits),
        ("nifs", 1),
        ("nchans", observation.nchan),
    ]
    if observation.is_barycentric:
        items.append(("barycentric", 1))
    if observation.source:
        items.append(("source_name", observation.source))
    if observation.beam is not None:
        items.append(("ibeam", observation.beam))
    if observation.ra_deg is not None and observation.dec_deg is not None:
        items.append(("src_raj", float(angles.format_ra(observation.ra_deg).replace(":", ""))))
        items.append(("src_dej", float(angles.format_dec(observation.dec_deg).replace(":", ""))))
    even_mhz, step_mhz = np.linspace(freqs_mhz[0], freqs_mhz[-1], observation.nchan, retstep=True)
    if np.abs(freqs_mhz - even_mhz).max() <= 1e-3 * abs(step_mhz):
        return [*items, ("fch1", freqs_mhz[0]), ("foff", step_mhz)]
    table = [("fchannel", freq) for freq in freqs_mhz]
    return [*items, ("FREQUENCY_START", None), *table, ("FREQUENCY_END", None)]
