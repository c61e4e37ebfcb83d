"""The bursts and pulsars that `--burst`, `--random-bursts` and `--pulsar` describe."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from pulsesift.cli import options
from pulsesift.errors import InputError
from pulsesift.observation import Observation

if TYPE_CHECKING:
    from pulsesift.simulate import Burst, Pulsar

_REQUIRED = ("dm", "toa", "snr", "width")
_OPTIONAL = ("band", "scatter", "scintle", "subbursts", "period", "count")
_PULSAR_REQUIRED = ("period", "dm", "snr", "duty")
_PULSAR_OPTIONAL = ("phase", "accel", "interpulse", "index", "scatter", "modulation")
Bursts = Annotated[
    list[str] | None,
    typer.Option(
        "--burst",
        metavar="dm=300,toa=3,snr=20,width=2",
        help="A burst, with toa in s and width in ms. It may also have band=LOW:HIGH and "
        "scintle (MHz), scatter (ms), subbursts, and a train's period (s) and count. May repeat.",
    ),
]
Pulsars = Annotated[
    list[str] | None,
    typer.Option(
        "--pulsar",
        metavar="period=0.25,dm=30,snr=20,duty=0.05",
        help="A pulsar, with its period in s and the S/N of its whole fold. It may also have phase (turns), "
        "accel (m/s^2), interpulse (height), index (spectral), scatter (ms) and modulation. May repeat.",
    ),
]
RandomBursts = Annotated[
    int, typer.Option(min=0, max=100_000, help="Also add this many bursts of all shapes.")
]


def bursts_of(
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
    return [burst for text in texts or () for burst in _parse_burst(text, observation, rng)] + drawn


def _fields(
    text: str, noun: str, required: tuple[str, ...], optional: tuple[str, ...], together: tuple[str, ...] = ()
) -> dict[str, str]:
    """The names and values in one `--noun`. Of the names `together`, it must have all or none."""
    fields = {
        key.strip().lower(): value
        for key, _, value in (part.partition("=") for part in text.split(",") if part.strip())
    }
    if len(fields) < text.count("="):
        raise InputError(f"--{noun} {text} repeats a name; give each {noun} its own --{noun}")
    if unknown := [key for key in fields if key not in required + optional]:
        raise InputError(f"--{noun} has no {unknown[0]!r}: it takes {', '.join(required + optional)}")
    needed = required + together * any(key in fields for key in together)
    if missing := [key for key in needed if key not in fields]:
        raise InputError(f"--{noun} {text} needs {' and '.join(missing)}")
    return fields


def parse_pulsar(text: str, rng: np.random.Generator) -> "Pulsar":
    from pulsesift.simulate import Pulsar

    fields = _fields(text, "pulsar", _PULSAR_REQUIRED, _PULSAR_OPTIONAL)
    values = {key: options.number(value, f"--pulsar {key}") for key, value in fields.items()}
    return Pulsar(
        values["period"],
        values["dm"],
        values["snr"],
        values["duty"],
        phase=values.get("phase", 0),
        accel_m_s2=values.get("accel", 0),
        interpulse=values.get("interpulse", 0),
        spectral_index=values.get("index", 0),
        scattering_s=values.get("scatter", 0) / 1e3,
        modulation=values.get("modulation", 0),
        seed=int(rng.integers(2**31)),
    )


def _parse_burst(text: str, observation: Observation, rng: np.random.Generator) -> "list[Burst]":
    from pulsesift.simulate import Burst, drifting_sub_bursts, pulse_train
    from pulsesift.simulate.spectra import whole_band

    fields = _fields(text, "burst", _REQUIRED, _OPTIONAL, together=("period", "count"))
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
