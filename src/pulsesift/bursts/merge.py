"""Merge: one candidate a pulse, whichever blocks, levels and sub-bands found it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.overlap import BASELINE_WIDTHS, DM, FIRST, SNR, STOP, TOA, WIDTH, as_table, unexplained
from pulsesift.observation import Observation

DUPLICATE = "a repeat of another row"
_OWN_SNR = 5.5
_ENVELOPE_WIDTHS = 3


def merge(candidates: Sequence[Candidate], observation: Observation) -> list[Candidate]:
    """The accepted `candidates`, brightest first, with repeats of brighter ones marked as rejected."""
    if not candidates:
        return []
    ranked = sorted(candidates, key=lambda candidate: -candidate.sweep.snr)
    table = as_table([candidate.sweep for candidate in ranked])
    is_own = unexplained(table, 0, _OWN_SNR, observation)
    delays_s = observation.ranked_delays_s
    by_time = np.argsort(table[:, TOA])
    # The same sweeps, each with the centre and length of its extent.
    extents = table.copy()
    befores_s, afters_s = np.array([candidate.extent_s for candidate in ranked]).T
    extents[:, TOA] += (afters_s - befores_s) / 2
    extents[:, WIDTH] = befores_s + afters_s
    reach_s = 2 * extents[:, WIDTH].max() + np.ptp(table[:, DM]) * observation.unit_sweep_s
    starts, stops = np.searchsorted(table[by_time, TOA], table[:, TOA] + np.array([[-reach_s], [reach_s]]))
    neighbours = [by_time[start:stop] for start, stop in zip(starts, stops, strict=True)]

    for index in np.flatnonzero(
        is_own & (table[:, WIDTH] > _ENVELOPE_WIDTHS * table[:, WIDTH].min())
    ).tolist():
        near = neighbours[index]
        if _is_envelope(table[index], table[near[is_own[near]]], delays_s):
            is_own[index] = False
    for index, (candidate, near) in enumerate(zip(ranked, neighbours, strict=True)):
        # Components chain through one another, so even those already merged can claim fainter ones.
        brighter = near[(near < index) & is_own[near]]
        alike = extents[brighter[table[brighter, WIDTH] < BASELINE_WIDTHS * table[index, WIDTH]]]
        touches = runs_beside(extents[index], alike, (extents[index, WIDTH] + alike[:, WIDTH]) / 2, delays_s)
        if not is_own[index] or touches.any():
            ranked[index] = replace(candidate, rejection=DUPLICATE, views=None)
    return ranked


def runs_beside(sweep: NDArray, others: NDArray, reaches_s: NDArray, delays_s: NDArray) -> NDArray[np.bool_]:
    """Which rows of a table stay within reach of one sweep's row, and parallel to it across both bands."""
    extra_dms = sweep[DM] - others[:, DM]
    gaps_s = sweep[TOA] - others[:, TOA] + extra_dms * delays_s[int(sweep[FIRST] + sweep[STOP]) // 2]
    first, stop = np.minimum(others[:, FIRST], sweep[FIRST]), np.maximum(others[:, STOP], sweep[STOP])
    turns_s = extra_dms * (delays_s[stop.astype(np.intp) - 1] - delays_s[first.astype(np.intp)])
    return (np.abs(gaps_s) < reaches_s) & (np.abs(turns_s) < 3 * reaches_s)


def _is_envelope(sweep: NDArray, others: NDArray, delays_s: NDArray) -> bool:
    """Whether the sweep is only a wide boxcar over a train of pulses, which fit the data far better."""
    narrow = others[others[:, WIDTH] * _ENVELOPE_WIDTHS < sweep[WIDTH]]
    inside = narrow[runs_beside(sweep, narrow, np.asarray(0.6 * sweep[WIDTH]), delays_s)]
    return len(inside) > 1 and bool(np.sum(inside[:, SNR] ** 2) > 2 * sweep[SNR] ** 2)
