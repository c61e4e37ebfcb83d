"""Row tables for the dispersion transform: which rows to add to which, with what shifts, in what order.

This is the fast dispersion measure transform of Zackay and Ofek (2017) with four inputs a step. The band is
a tree of nodes. A row is one node's channels summed along one trial sweep, made from one row of each child.
Rows are made in order of DM just before their first use and dropped after their last, which keeps the
busiest ones in cache and needs no state between blocks of time.
"""

import functools
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.signal.plan import Level
from pulsesift.signal.tree import LEAF, Tree, build_tree

BLOCK_SAMPLES = 8192
"""Most samples that one run of a schedule yields."""
_MARGIN = 192
"""Spare samples after each row, for whole vectors and for the widest boxcar."""
_PHASES = np.arange(4) / 4
_CACHED_BYTES = 2**23
"""With less working memory than this, rows are still in some cache when they are read."""
FULL_PACE = 128
_ROWS_AHEAD = 8

STEP = np.dtype(
    [
        ("target", np.int64),
        ("sources", np.int64, 4),
        ("ahead", np.int64),
        ("channels", np.int32, 4),
        ("first", np.int32),
        ("extra", np.int32),
        ("earliest", np.int32),
        ("latest", np.int32),
        ("band", np.int32),
        ("trial", np.int32),
        ("kind", np.int8),
        ("rounding", np.int8),
        ("is_parked", np.bool_),
        ("pace", np.uint8),
    ],
    align=True,
)
"""One row. It is written at byte `target` of the working memory, for times from `first` to `extra` past the
block's end. A leaf reads `channels` at times `sources`; other rows read the working memory at those bytes.
The row's sample `t` holds data from times `t + earliest` to `t + latest`. `band` and `trial` say which
searched band and trial it is, or are -1. `kind` and `rounding` are its node's. A parked row is read much
later, and is written past the caches. Meanwhile a step fetches a parked row from byte `ahead` on, at `pace`
bytes for every `FULL_PACE` of its own."""


@dataclass(frozen=True, eq=False)
class Schedule:
    steps: NDArray[np.void]
    heights: NDArray[np.intp]
    """(step,). Rows of one height can be made at once, from lower ones."""
    inputs: NDArray[np.int32]
    """(step, 4): the steps that make the rows which it reads, or -1."""
    memory: int
    """Working memory needed, in bytes."""
    bands: NDArray[np.intp]
    """(band, 2): first and one past the last channel of each searched band, the whole band first."""
    band_scales: NDArray[np.float64]
    """Factor by which each band's sums have been scaled down."""
    trial_dms: NDArray[np.float64]
    trial_bands: NDArray[np.intp]
    trial_offsets: NDArray[np.float64]
    """Sample `t` of a trial is the sweep that reaches the lowest channel at `t` plus this."""

    @functools.cached_property
    def highest_dm(self) -> float:
        return float(self.trial_dms.max())


def build_schedule(level: Level, unit_delays_s: NDArray[np.float64]) -> Schedule:
    """The schedule of one level, for channels with these delays at DM 1. Alike files share one."""
    return _build(level, unit_delays_s.tobytes())


@functools.lru_cache(maxsize=48)
def _build(level: Level, delay_bytes: bytes) -> Schedule:
    delays = np.frombuffer(delay_bytes)
    slopes = (delays - delays.max()) / level.tsamp_s
    tree = build_tree(len(slopes))
    rows = _Rows(tree, level, slopes)
    shifts, offsets = rows.align()
    first, last, needed_at = rows.windows(shifts)

    # Small nodes are finished group by group, while their channels are in cache.
    low, high = tree.edges[rows.nodes].T
    group = tree.groups[rows.nodes]
    order = np.lexsort((rows.heights, needed_at, group))
    kinds = tree.kinds[rows.nodes]
    sizes = np.zeros(rows.heights.max() + 1, np.intp)
    np.maximum.at(sizes, rows.heights, BLOCK_SAMPLES + _MARGIN + last - first)
    places, memory = _allocate(order, rows.inputs, rows.heights, (sizes + 63) // 64 * 64)

    reads = first[:, None] + shifts
    stored = places[rows.inputs] + reads - first[rows.inputs]
    bands = np.flatnonzero(tree.tiers >= 0)[::-1]
    band_of = np.full(len(tree.tiers), -1)
    band_of[bands] = np.arange(len(bands))
    trials = np.flatnonzero(rows.searched)

    steps = np.zeros(len(order), STEP)
    steps["target"], steps["first"], steps["extra"] = places, first, last - first
    steps["kind"], steps["rounding"] = kinds, tree.roundings[rows.nodes]
    steps["sources"] = np.where((kinds == LEAF)[:, None], reads, np.where(rows.inputs >= 0, stored, 0))
    steps["channels"] = tree.children[rows.nodes]
    reach = rows.dms[:, None] * np.sort(slopes[np.stack([low, high - 1], axis=1)])
    steps["earliest"], steps["latest"] = (reach + np.array([-16, 16])).T
    steps["band"] = np.where(rows.searched, band_of[rows.nodes], -1)
    steps["trial"] = np.where(rows.searched, np.cumsum(rows.searched) - 1, -1)
    positions = np.append(np.argsort(order), -1).astype(np.int32)
    steps, inputs = steps[order], positions[rows.inputs[order]]
    if memory > _CACHED_BYTES:
        _park(steps, inputs, int(np.sum(group < len(slopes))))
    return Schedule(
        steps,
        rows.heights[order],
        inputs,
        memory,
        tree.edges[bands],
        tree.scales[bands],
        rows.dms[trials],
        band_of[rows.nodes[trials]],
        offsets[trials],
    )


def _park(steps: NDArray[np.void], inputs: NDArray[np.int32], local: int) -> None:
    """Mark the rows that the first `local` steps leave for the others, and have those fetch them in time."""
    read, first_reads = np.unique(inputs[local:], return_index=True)
    is_parked = (read >= 0) & (read < local)
    if not is_parked.any():
        return
    in_turn = np.argsort(first_reads[is_parked])
    parked, needed_at = read[is_parked][in_turn], first_reads[is_parked][in_turn] / 4
    steps["is_parked"][parked] = True
    # Rows are needed in bursts, but fetched at an even pace: each by a run of steps.
    later, marks = np.arange(len(steps) - local), np.arange(0, len(parked), _ROWS_AHEAD)
    row = np.interp(later, needed_at[marks], marks + _ROWS_AHEAD).astype(np.intp).clip(max=len(parked) - 1)
    run, into_run = np.bincount(row)[row], later - np.searchsorted(row, row)
    steps["ahead"][local:] = steps["target"][parked[row]] + into_run * BLOCK_SAMPLES // run
    steps["pace"][local:] = -(-FULL_PACE // run)


class _Rows:
    """Every row that the searched bands need, tallest nodes first, and the rows that each is made from."""

    def __init__(self, tree: Tree, level: Level, slopes: NDArray[np.float64]) -> None:
        self.tree, self.slopes = tree, slopes
        low, high = tree.edges.T
        sums = [np.concatenate([[0], np.cumsum(slopes**power)]) for power in (1, 2)]
        self.mean_slopes, squares = ((total[high] - total[low]) / (high - low) for total in sums)
        sweeps = np.sqrt(12 * np.maximum(squares - self.mean_slopes**2, 0))
        dms, scale = level.trial_scale()
        counts = np.maximum(1, np.ceil(scale[-1] * sweeps)).astype(np.intp)
        most = int(counts.max())

        def key_of(nodes: NDArray[np.intp], fraction: NDArray[np.float64]) -> NDArray[np.intp]:
            return nodes * most + np.minimum(fraction * counts[nodes], counts[nodes] - 1).astype(np.intp)

        wanted = []
        for tier, dm_range in enumerate((level.dm_range, level.subband_dm_range)):
            for node in np.flatnonzero(tree.tiers == tier) if dm_range else ():
                ends = key_of(np.array([node, node]), np.interp(np.array(dm_range), dms, scale) / scale[-1])
                wanted.append(np.arange(ends[0], ends[1] + 1))
        searched = pending = np.concatenate(wanted)
        keys, input_keys = [], []
        for height in range(tree.heights.max(), -1, -1):
            is_due = tree.heights[pending // most] == height
            due = np.unique(pending[is_due])
            children = tree.children[due // most] if height else np.full((len(due), 4), -1)
            fraction = (due % most + 0.5) / counts[due // most]
            inputs = np.where(children >= 0, key_of(children, fraction[:, None]), -1)
            pending = np.concatenate([pending[~is_due], inputs[inputs >= 0]])
            keys.append(due)
            input_keys.append(inputs)

        key, input_key = np.concatenate(keys), np.concatenate(input_keys)
        by_key = np.argsort(key, kind="stable")
        self.inputs = np.where(input_key >= 0, by_key[np.searchsorted(key[by_key], input_key)], -1)
        self.nodes = key // most
        self.heights = tree.heights[self.nodes]
        self.dms = np.interp((key % most + 0.5) / counts[self.nodes] * scale[-1], scale, dms)
        self.searched = np.isin(key, searched)
        self.layers = [slice(*pair) for pair in pairwise(np.cumsum([0, *map(len, keys)]))]

    def align(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Whole-sample shifts of each row's inputs, and how late each row lies against its ideal sweep.

        A shift allows for the input's own lateness, so rounding errors do not pile up along the tree.
        """
        shifts = np.zeros(self.inputs.shape, np.intp)
        mean_delays = np.zeros(len(self.nodes))
        for layer in reversed(self.layers):
            children = self.tree.children[self.nodes[layer]]
            present = children >= 0
            if layer is self.layers[-1]:
                ideal = self.dms[layer, None] * self.slopes[children]
            else:
                ideal = self.dms[layer, None] * self.mean_slopes[children] - mean_delays[self.inputs[layer]]
            weights = present / present.sum(axis=1, keepdims=True)
            errors = np.rint(ideal + _PHASES[:, None, None]) - ideal
            lateness = np.einsum("prc,rc->pr", errors, weights)
            best = np.argmin(np.einsum("prc,prc,rc->pr", errors, errors, weights) - lateness**2, axis=0)
            shifts[layer] = np.rint(ideal + _PHASES[best, None])
            late = lateness[best, np.arange(len(best))]
            mean_delays[layer] = self.dms[layer] * self.mean_slopes[self.nodes[layer]] + late
        return shifts, mean_delays - self.dms * self.mean_slopes[self.nodes]

    def windows(self, shifts: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray]:
        """The earliest and latest offset at which each row is read, and the lowest DM that needs it."""
        first = np.where(self.searched, 0, 2**40)
        last = -first
        needed_at = np.where(self.searched, self.dms, np.inf)
        for layer in self.layers:
            row, slot = np.nonzero(self.inputs[layer] >= 0)
            row += layer.start
            child = self.inputs[row, slot]
            np.minimum.at(first, child, first[row] + shifts[row, slot])
            np.maximum.at(last, child, last[row] + shifts[row, slot])
            np.minimum.at(needed_at, child, needed_at[row])
        return first, last, needed_at


@kernel
def _allocate(order: NDArray, inputs: NDArray, heights: NDArray, sizes: NDArray) -> tuple[NDArray, int]:
    """Give each row a place that is free until its last use. The memory starts with a row of zeros."""
    uses = np.zeros(len(order), np.intp)
    for row in order:
        for child in inputs[row]:
            if child >= 0:
                uses[child] += 1
    places = np.zeros(len(order), np.intp)
    freed_before = np.zeros(len(order), np.intp)
    last_freed = np.zeros(len(sizes), np.intp) - 1
    end = 0
    for size in sizes:
        end = max(end, size)
    for row in order:
        donor = last_freed[heights[row]]
        if donor >= 0:
            places[row], last_freed[heights[row]] = places[donor], freed_before[donor]
        else:
            places[row] = end
            end += sizes[heights[row]]
        uses[row] += 1
        for slot in range(5):
            done = inputs[row, slot] if slot < 4 else row
            if done >= 0:
                uses[done] -= 1
                if uses[done] == 0:
                    freed_before[done], last_freed[heights[done]] = last_freed[heights[done]], done
    return places, end
