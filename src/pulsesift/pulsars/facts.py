"""What is printed beside a candidate's panels, as numbers for the network. Unknown facts are zero."""

import math

import numpy as np

FACTS = 9
PERIOD_FACTS, DM_FACTS = slice(0, 4), slice(4, FACTS)
_MAINS_HZ = (50, 60)
_WHOLE_RATIOS = [*range(1, 21), *(1 / turns for turns in range(2, 7))]
_OTHER_RATIOS = [cycles / turns for cycles in range(2, 12) for turns in range(2, 5) if cycles % turns]
_MAINS_LINES = [np.log(np.outer(_MAINS_HZ, ratios)).ravel() for ratios in (_WHOLE_RATIOS, _OTHER_RATIOS)]
_MAINS_WANDER = 0.004


def facts_of(period_s: float, dm: float, sweep_turns: float, width_turns: float) -> list[float]:
    """`sweep_turns` is the dispersion delay across the band. Any argument but the last may be NaN."""
    of_period, of_dm, of_sweep = [0.0] * 4, [0.0] * 2, [0.0] * 3
    if math.isfinite(period_s):
        distances = (np.abs(lines + math.log(period_s)).min() for lines in _MAINS_LINES)
        of_period = [1, math.log10(period_s) + 1, *(2 * math.exp(-d / _MAINS_WANDER) for d in distances)]
    if math.isfinite(dm):
        of_dm = [1, math.asinh(max(dm, 0)) / 2 - 1.5]
    if math.isfinite(sweep_turns):
        sweep = max(sweep_turns, 0)
        of_sweep = [1, math.log10(sweep + 1e-3), math.log10(sweep / width_turns + 0.03)]
    return [min(max(fact, -3), 3) for fact in (*of_period, *of_dm, *of_sweep)]
