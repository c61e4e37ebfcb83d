"""A burst's shape given as an image, such as a cut-out of a real one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.errors import InputError


@dataclass(frozen=True, eq=False)
class Template:
    """Stretched over the burst's band, and in time until its summed profile has the burst's FWHM."""

    intensity: NDArray[np.float64]
    """(frequency, time), dedispersed, lowest frequency first, free of noise and never negative."""

    def __post_init__(self) -> None:
        if self.intensity.ndim != 2 or not (np.all(self.intensity >= 0) and self.intensity.any()):
            raise InputError("a template must be a (frequency, time) array, never negative and not all zero")

    @classmethod
    def from_cutout(cls, cutout: ArrayLike) -> "Template":
        """Lift the brightest pulse out of a noisy, dedispersed (frequency, time) image.

        The noise must go: put on a sweep, it would be part of the burst.
        """
        image = np.nan_to_num(np.asarray(cutout, dtype=np.float64))
        if image.ndim != 2:
            raise InputError(f"a cut-out must be a (frequency, time) array, not one of shape {image.shape}")
        image = image - np.median(image, axis=1, keepdims=True)
        spread = 1.25 * np.abs(image).mean(axis=1, keepdims=True)
        image = np.divide(image, spread, out=np.zeros_like(image), where=spread > 0)
        image = image[:, _on_pulse(image.sum(axis=0))]
        # Average neighbouring channels until the typical pixel stands clear of the noise.
        channels = int(np.clip((2 / max(image.mean(axis=0).max(), 1e-9)) ** 2, 1, max(len(image) // 12, 1)))
        image = np.apply_along_axis(_smooth, 0, image, channels)
        samples = max(image.shape[1] // 8, 1)
        significant = np.apply_along_axis(_smooth, 1, image, samples) > 2 / (channels * samples) ** 0.5
        return cls(np.maximum(image, 0) * significant)

    @property
    def half_power_samples(self) -> tuple[int, int]:
        """The edges of the stretch in which the summed profile reaches half its peak."""
        profile = self.intensity.sum(axis=0)
        above = np.flatnonzero(profile >= profile.max() / 2)
        return int(above[0]), int(above[-1]) + 1

    @property
    def fwhm_samples(self) -> int:
        """Times the image's own sampling time, this is the `width_s` that leaves it unstretched."""
        first, stop = self.half_power_samples
        return stop - first


def _smooth(values: NDArray[np.float64], length: int) -> NDArray[np.float64]:
    return np.convolve(values, np.ones(length) / length, "same")


def _on_pulse(profile: NDArray[np.float64]) -> slice:
    """The stretch around the peak over which the profile, smoothed to suit the pulse, is above the noise."""
    profile = profile - np.median(profile)
    noise = 1.4826 * np.median(np.abs(profile))
    lengths = [2**power for power in range(max(len(profile) // 4, 1).bit_length())]
    best = max(lengths, key=lambda length: _smooth(profile, length).max() * length**0.5)
    length = max(best // 2, 1)
    smoothed = _smooth(profile, length)
    peak = int(smoothed.argmax())
    quiet = np.flatnonzero(smoothed <= noise / length**0.5)
    return slice(quiet[quiet < peak].max(initial=-1) + 1, quiet[quiet > peak].min(initial=len(profile)))
