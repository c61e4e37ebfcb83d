"""What a search could not cover, in words."""

from collections.abc import Iterable

from pulsesift.bursts.maskrcnn.search import beyond_reach
from pulsesift.signal.gaps import blind_stretches
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import WIDEST_S, Plan


def unsearched(plan: Plan, masks: Iterable[TileMask], detector: str = "sweep") -> list[str]:
    observation = plan.observation
    notes = beyond_reach(plan) if detector == "maskrcnn" else []
    deepest_dm = plan.levels[-1].history_dm
    whole_sweep_dm = observation.duration_s / observation.unit_sweep_s
    if deepest_dm < plan.dm_max:
        notes.append(
            f"DM above {deepest_dm:.4g} was not searched: {observation.duration_s:.3g} s of data is too short"
        )
    if whole_sweep_dm < deepest_dm:
        notes.append(
            f"above DM {whole_sweep_dm:.4g} a sweep outlasts the data, so only part of it could be searched"
        )
    if (sweep_s := deepest_dm * observation.unit_sweep_s) < observation.tsamp_s:
        notes.append(
            f"no pulse can be told from interference: even at DM {deepest_dm:.4g} the sweep across the band "
            f"is {sweep_s:.2g} s, less than one sample"
        )
    if plan.widest_s < WIDEST_S:
        notes.append(
            f"pulses wider than {1e3 * plan.widest_s:.3g} ms were not searched: the data are too short"
        )
    return notes + blind_stretches(plan, masks)
