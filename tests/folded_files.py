"""Writers of folded candidates. Each takes an aligned cube (sub-integration, sub-band, bin), whose
sub-bands rise from 1000 to 1500 MHz, stores it as its format would, and returns the path."""

import gzip
import math
import struct

import numpy as np
from PIL import Image, ImageDraw

from pulsesift.formats.folded.plot.digits import WIDTHS, strokes_of

LOW_MHZ, BANDWIDTH_MHZ = 1000.0, 500.0
PART_S = 8.0
START_MJD = 60000


def pulsar_cube(snr=30.0, seed=0, shape=(32, 16, 64), phase=0.3):
    """Unit noise and a pulse 5% wide. An S/N of 0 gives noise alone."""
    turns = (np.arange(shape[2]) / shape[2] - phase + 0.5) % 1 - 0.5
    pulse = np.exp(-0.5 * (turns / 0.02) ** 2)
    pulse *= snr / np.sqrt(shape[0] * shape[1] * (pulse**2).sum())
    return np.random.default_rng(seed).normal(size=shape) + pulse


def centres_mhz(nbands):
    return LOW_MHZ + BANDWIDTH_MHZ * (np.arange(nbands) + 0.5) / nbands


def _delayed(cube, turns):
    """Each profile later by `turns` (sub-integration, sub-band), to the nearest bin."""
    nbins = cube.shape[2]
    lags = np.broadcast_to(np.rint(turns * nbins).astype(int), cube.shape[:2])
    return np.take_along_axis(cube, (np.arange(nbins) - lags[..., None]) % nbins, axis=2)


def _sweep_turns(freqs_mhz, period_s, dm):
    return dm / 2.41e-4 * (freqs_mhz**-2 - freqs_mhz.max() ** -2) / period_s


def write_pfd(
    path, cube, period_s=0.25, dm=60.0, *, drift=(0, 0, 0), order="<", old=False, barycentric=False
):
    """`drift` is the turns by which errors in the folding f, f' and f'' have moved the pulse at the end."""
    nparts, nbands, nbins = cube.shape
    nchans, tsamp_s, duration_s = 4 * nbands, 1e-4, nparts * PART_S
    width_mhz = BANDWIDTH_MHZ / nchans
    f = 1 / period_s + drift[0] / duration_s
    folding = (f, 2 * drift[1] / duration_s**2, 6 * drift[2] / duration_s**3)
    # P'' counts as searched only if it is not zero.
    best, unknown = (period_s, 0, 1e-30), (0, 0, 0)
    tops_mhz = centres_mhz(nbands) + 1.5 * width_mhz
    cube = _delayed(cube, _sweep_turns(tops_mhz, 1 / f, dm))
    cube = _delayed(cube, np.polyval([*drift[::-1], 0], np.arange(nparts) / nparts)[:, None])
    statistics = np.zeros((nparts, nbands, 7))
    statistics[..., 0] = PART_S / tsamp_s
    texts = (b"beam.fil", b"candidate", b"FAST", b"candidate.pfd.ps/CPS")
    spins = (
        ((0, unknown), (0, best), (1, folding)) if barycentric else ((0, best), (0, unknown), (0, folding))
    )
    trials = [dm, period_s * 1.001, period_s * 1.002, period_s, 1e-9, 2e-9, 0]
    pieces = [
        struct.pack(f"{order}12i", 1, 3, 3, nbands, nparts, nbins, nchans, 1, 1, 1, 1, 1),
        *(struct.pack(f"{order}i", len(text)) + text for text in texts),
        b"" if old else struct.pack("16s16s", b"05:31:58.7000", b"33:08:52.5000"),
        struct.pack(f"{order}9d", tsamp_s, 0, 1, START_MJD, 0, 0, LOW_MHZ + width_mhz / 2, width_mhz, dm),
        *(struct.pack(f"{order}f4x3d", flag, *terms) for flag, terms in spins),
        np.concatenate([np.zeros(7), trials, cube.ravel(), statistics.ravel()])
        .astype(f"{order}f8")
        .tobytes(),
    ]
    path.write_bytes(b"".join(pieces))
    return path


def _hex_element(name, rows):
    spans = np.ptp(rows, axis=1, keepdims=True)
    levels = np.rint(255 * (rows - rows.min(axis=1, keepdims=True)) / np.where(spans, spans, 1))
    digits = levels.astype(np.uint8).tobytes().hex("\n", 40).upper()
    count = "" if name == "Profile" else f"nSub='{len(rows)}'"
    return f"<{name} nBins='{rows.shape[1]}' {count} format='02X' min='0' max='1'>\n{digits}\n</{name}>"


def write_phcx(path, cube, period_s=0.25, dm=60.0):
    """Gzipped if the name ends in .gz. As in HTRU, the highest sub-band is first; rows are scaled apart."""
    sections = "".join(
        f"<Section name='{name}'><BestValues><TopoPeriod>{period_s * 1.0001}</TopoPeriod>"
        f"<BaryPeriod>{period_s}</BaryPeriod><Dm>{trial_dm}</Dm></BestValues>"
        + _hex_element("SubIntegrations", folded.sum(axis=1))
        + _hex_element("SubBands", folded.sum(axis=0)[::-1])
        + _hex_element("Profile", folded.sum(axis=(0, 1))[None])
        + "</Section>"
        for name, folded, trial_dm in (("FFT", cube[..., ::-1], dm + 5), ("FFT-pdmpd", cube, dm))
    )
    head = f"<CentreFreq>{LOW_MHZ + BANDWIDTH_MHZ / 2}</CentreFreq><BandWidth>{-BANDWIDTH_MHZ}</BandWidth>"
    text = f"<?xml version='1.0'?>\n<phcf><head>{head}</head>{sections}</phcf>\n".encode()
    path.write_bytes(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text)
    return path


def write_archive(
    path,
    cube,
    period_s=0.25,
    dm=60.0,
    *,
    pol_type="AA+BB",
    weights=1.0,
    dedispersed=False,
    period_in="PERIOD",
):
    """Fold-mode PSRFITS. `period_in` is PERIOD, POLYCO, T2PREDICT, PSRPARAM or None."""
    from astropy.io import fits

    def table(name, **columns):
        codes = {"f": "D", "i": "I", "U": "A"}
        described = []
        for key, values in ((key, np.asarray(values)) for key, values in columns.items()):
            length = 128 if values.dtype.kind == "U" else values[0].size
            described.append(fits.Column(key, f"{length}{codes[values.dtype.kind]}", array=values))
        return fits.BinTableHDU.from_columns(described, name=name)

    nparts, nbands, nbins = cube.shape
    cube = cube if dedispersed else _delayed(cube, _sweep_turns(centres_mhz(nbands), period_s, dm))
    other = np.random.default_rng(0).normal(size=cube.shape)
    halves = [cube / 2 + other, cube / 2 - other]
    planes = {
        "AA+BB": [cube],
        "AABB": halves,
        "AABBCRCI": [*halves, other, other],
        "IQUV": [cube, *[other] * 3],
    }
    values = np.stack(planes[pol_type], axis=1)
    offsets = values.mean(axis=3, keepdims=True)
    scales = np.abs(values - offsets).max(axis=3, keepdims=True).clip(1e-9) / 32000
    subints = table(
        "SUBINT",
        OFFS_SUB=(np.arange(nparts) + 0.5) * PART_S,
        PERIOD=np.full(nparts, period_s if period_in == "PERIOD" else 0.0),
        DAT_FREQ=np.tile(centres_mhz(nbands), (nparts, 1)),
        DAT_WTS=np.ones((nparts, nbands)) * weights,
        DAT_OFFS=offsets.reshape(nparts, -1),
        DAT_SCL=scales.reshape(nparts, -1),
        DATA=np.rint((values - offsets) / scales).astype(np.int16).reshape(nparts, -1),
    )
    subints.header.update(NBIN=nbins, NCHAN=nbands, NPOL=values.shape[1], POL_TYPE=pol_type, DM=dm)
    primary = fits.PrimaryHDU()
    primary.header.update(FITSTYPE="PSRFITS", OBS_MODE="PSR", STT_IMJD=START_MJD, STT_SMJD=0)
    tables = [table("HISTORY", DEDISP=[0, int(dedispersed)])]
    f = 1 / period_s
    if period_in == "POLYCO":
        epochs, spins = [START_MJD - 1.0, START_MJD + 0.0], [2 * f, f - 0.01]
        terms = {"NSPAN": [120] * 2, "NCOEF": [2] * 2, "COEFF": [[0.3, 0.6, 9.0]] * 2}
        tables.append(table("POLYCO", REF_MJD=epochs, REF_F0=spins, **terms))
    if period_in == "T2PREDICT":
        span = f"TIME_RANGE {START_MJD - 0.5} {START_MJD + 0.5}"
        tables.append(
            table("T2PREDICT", PREDICT=[span, "NCOEFF_FREQ 2", "COEFFS 7e9 1", f"COEFFS {f * 86400} 3"])
        )
    if period_in == "PSRPARAM":
        lines = ["PSRJ J0000+00", f"F0\t{f + 0.0864} 1 4e-11", "F1 -1D-9", f"PEPOCH {START_MJD - 1000}"]
        tables.append(table("PSRPARAM", PARAM=lines))
    fits.HDUList([primary, *tables, subints]).writeto(path, overwrite=True)
    return path


def dm_curve_of(cube, period_s, dm):
    """Trial DMs as prepfold might choose them, and the reduced chi-square at each."""
    turns_per_dm = _sweep_turns(centres_mhz(cube.shape[1]), period_s, 1.0)
    reach = 0.5 / turns_per_dm[0]
    dms = max(dm - reach, 0) + np.linspace(0, 2 * reach, 65)
    bands = cube.sum(axis=0)[None]
    profiles = [_delayed(bands, turns_per_dm * (dm - trial)).sum(axis=(0, 1)) for trial in dms]
    return dms, np.var(profiles, axis=1) / cube[..., 0].size


class _Page:
    """Places are fractions of prepfold's page. Lines are drawn three times as large, to antialias them."""

    def __init__(self, height):
        self.size = np.array([round(height * 11 / 8.5), height])
        self._greys = np.full(self.size[::-1], 255, np.uint8)
        self._lines = Image.new("L", tuple(3 * self.size), 255)
        self._pen = ImageDraw.Draw(self._lines)

    def line(self, xs, ys):
        points = np.transpose(np.broadcast_arrays(xs, ys)) * 3 * self.size
        self._pen.line(points.ravel().tolist(), fill=0, width=3)

    def frame(self, left, right, bottom, top):
        self.line([left, right, right, left, left], [bottom, bottom, top, top, bottom])

    def greyscale(self, rows, left, right, bottom, top):
        rows = rows - rows.min(axis=1, keepdims=True)
        across = ((np.arange(self.size[0]) + 0.5) / self.size[0] - left) / (right - left)
        up = ((np.arange(self.size[1]) + 0.5) / self.size[1] - bottom) / (top - bottom)
        inside = [(axis >= 0) & (axis < 1) for axis in (up, across)]
        cells = [
            (axis[kept] * n).astype(int)
            for axis, kept, n in zip((up, across), inside, rows.shape, strict=True)
        ]
        self._greys[np.ix_(*inside)] = np.rint(255 * (1 - rows[np.ix_(*cells)] / rows.max()))
        self.frame(left, right, bottom, top)

    def text(self, text, x, y, indent=0):
        for sign in text:
            for stroke in strokes_of(sign):
                self.line(x + (indent + stroke[:, 0]) * 4.161e-4, y + stroke[:, 1] * 5.385e-4)
            indent += WIDTHS[sign]

    def picture(self):
        return Image.fromarray(np.minimum(self._greys, self._lines.reduce(3))[::-1])


def write_plot(path, cube, period_s=0.25, dm=60.0, *, height=792, old=False):
    """prepfold's page without its words, `height` pixels high. `old` is the layout before August 2007."""
    page, (_, nbands, nbins) = _Page(height), cube.shape
    page.greyscale(np.tile(cube.sum(axis=1), 2), 0.06, 0.27, 0.09, 0.68)
    for tick in range(1, 20):
        for start, sign in ((0.09, 1), (0.68, -1)):
            page.line(0.06 + 0.0105 * tick, [start, start + sign * (0.006 if tick % 5 else 0.012)])
    profile = np.tile(cube.sum(axis=(0, 1)), 2)
    tenths = 10 * (profile - profile.min()) / np.ptp(profile)
    heights = 0.68 + 0.26 * ((tenths + 1) / 12 if old else (tenths + 2) / 13)
    page.line(0.06 + 0.105 * np.arange(2 * nbins) / nbins, heights)
    for x in np.arange(0.039, 0.27, 0.006):
        page.line([x, x + 0.001], heights.mean())
    page.text("0" * 16, 0.08, 0.96 if old else 0.94)
    page.text(f"{1000 * period_s:.3f}(12", 0.637, 0.8317)
    if nbands == 1:
        for box in ((0.27, 0.39, 0.09, 0.68), (0.51, 0.82, 0.49, 0.63), (0.82, 0.93, 0.09, 0.49)):
            page.frame(*box)
    else:
        for box in ((0.27, 0.36, 0.09, 0.68), (0.74, 0.94, 0.41, 0.51), (0.74, 0.94, 0.58, 0.68)):
            page.frame(*box)
        page.greyscale(np.tile(cube.sum(axis=0), 1 if old else 2), 0.44, 0.66, 0.3, 0.68)
        page.text(f"{dm:.3f}", 0.787, 0.8533)
        _draw_dm_curve(page, *dm_curve_of(cube, period_s, dm))
    page.picture().save(path, compress_level=1)
    return path


def _draw_dm_curve(page, dms, chi_squares):
    page.frame(0.44, 0.66, 0.09, 0.22)
    page.line(np.linspace(0.44, 0.66, len(dms)), 0.09 + 0.13 * chi_squares / chi_squares.max() / 1.1)
    decade = 10.0 ** math.floor(math.log10(np.ptp(dms) / 5))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= np.ptp(dms) / 5)
    for dm in np.arange(math.ceil(dms[0] / step), dms[-1] / step) * step:
        x, label = 0.44 + 0.22 * (dm - dms[0]) / np.ptp(dms), f"{dm:g}"
        page.line(x, [0.09, 0.1005])
        page.line(x, [0.22, 0.2095])
        page.text(label, x, 0.069, -sum(WIDTHS[sign] for sign in label) / 2)
    for y in np.arange(0.11, 0.22, 0.02):
        page.line([0.44, 0.448], y)
        page.line([0.66, 0.652], y)
