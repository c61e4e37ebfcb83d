"""From the store's rows for each stream to the result of a whole search: beams, sources and names."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsesift.bursts.sources import find_groups
from pulsesift.formats.catalogue import Catalogue
from pulsesift.observation import Observation
from pulsesift.results.records import Pulse, PulseSource, SearchResult, StreamReport
from pulsesift.results.store.bursts import pulses_of, rejected_of, searched_of, settle, with_views
from pulsesift.survey.beams import ACCEPTED_ALONE, coincide
from pulsesift.survey.known import name_of_pulse
from pulsesift.survey.ledger import Ledger


def gather(ledger: Ledger, catalogue: Catalogue | None, joins_beams: bool, pictured: int) -> SearchResult:
    """The `pictured` brightest bursts come with their views. The verdicts are written back to the store."""
    errors, store = ledger.close(), ledger.store
    reports, warnings, stored = dict[int, StreamReport](), [], dict[int, Pulse]()
    for row in ledger.inputs():
        searched = searched_of(store, row["id"])
        files = tuple(map(Path, searched.files))
        reports[row["id"]] = StreamReport(files, searched.observation, searched.masks, searched.unsearched)
        warnings += json.loads(row["warnings"])
        stored.update(pulses_of(store, row["id"], searched.observation, ACCEPTED_ALONE))

    streams = tuple(reports.values())
    own = sorted(stored, key=lambda id_: -stored[id_].snr)
    pulses = [replace(stored[id_], rejection="", source=None, beams="", known="") for id_ in own]
    settled = dict(zip(own, coincide(pulses, streams) if joins_beams else pulses, strict=True))
    ids = [id_ for id_, pulse in settled.items() if not pulse.rejection]
    bursts = [with_views(store, id_, settled[id_]) for id_ in ids[:pictured]]
    bursts += (settled[id_] for id_ in ids[pictured:])
    if catalogue:
        # Stream by stream, as what each beam can see is worked out once and soon forgotten.
        names = {id_: name_of_pulse(catalogue, settled[id_]) for id_ in sorted(ids)}
        bursts = [replace(pulse, known=names[id_]) for id_, pulse in zip(ids, bursts, strict=True)]
    bursts, sources = _with_sources(bursts)
    settled.update(zip(ids, bursts, strict=True))
    settle(store, settled)
    ledger.carry_labels()
    rejected = rejected_of(store, {id_: report.observation for id_, report in reports.items()})
    warned = tuple(dict.fromkeys(warnings))
    counts = ledger.skipped, ledger.redone
    return SearchResult(tuple(bursts), rejected, streams, warned, errors, tuple(sources), *counts)


def _with_sources(bursts: list[Pulse]) -> tuple[list[Pulse], list[PulseSource]]:
    """The same bursts, each with the number of its source, and the sources, best first."""
    streams: dict[Observation, list[int]] = {}
    for rank, pulse in enumerate(bursts):
        streams.setdefault(pulse.observation, []).append(rank)
    found = []
    for observation, ranks in streams.items():
        pulses = [bursts[rank] for rank in ranks]
        dm_errs, toa_errs_s = np.array([(pulse.dm_err, pulse.toa_err_ms / 1e3) for pulse in pulses]).T
        groups = find_groups([pulse.candidate.sweep for pulse in pulses], dm_errs, toa_errs_s, observation)
        found += [(group, [ranks[member] for member in group.members]) for group in groups]
    found.sort(key=lambda each: (each[0].rhythm.chance, -len(each[1]), each[1][0]))
    numbered, sources = list(bursts), []
    for number, (group, ranks) in enumerate(found, 1):
        for rank in ranks:
            numbered[rank] = replace(bursts[rank], source=number)
        sources.append(PulseSource.of(number, group, [numbered[rank] for rank in ranks]))
    return numbered, sources
