"""Masks, pictures, windows, COCO files and the paper's metrics: all that needs no network."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from searching import STANDARD, run, standard

from pulsesift.bursts.maskrcnn.detect import Detection
from pulsesift.bursts.maskrcnn.mask import Mask
from pulsesift.bursts.maskrcnn.picture import Grid, standardise, tiles
from pulsesift.bursts.maskrcnn.windows import EDGE_COLUMNS, SLOPES, scale_factors, windows
from pulsesift.errors import InputError
from pulsesift.simulate import TELESCOPES, Burst, Spectrum
from pulsesift.simulate.interference import Carrier, Impulse
from pulsesift.training.maskrcnn.coco import Annotated, read_coco
from pulsesift.training.maskrcnn.outlines import outline

seeds = st.integers(0, 2**32)


def dense(mask, shape):
    pixels = np.zeros(shape, bool)
    pixels[mask.pixels()] = True
    return pixels


def picture_of(source):
    return np.concatenate(list(tiles(source, np.zeros(source.observation.nchan, bool))), axis=1)


@given(seeds, st.integers(-30, 30))
def test_masks_agree_with_arrays_of_pixels(seed, shift):
    one, other = np.random.default_rng(seed).random((2, 9, 25)) < 0.4
    mask = Mask.of_pixels(one)
    assert np.array_equal(dense(mask, one.shape), one)
    assert mask.shared_area(Mask.of_pixels(other)) == np.sum(one & other)
    assert np.array_equal(dense(mask.stretched(3), (9, 75)), one.repeat(3, axis=1))
    moved = np.pad(one, ((0, 0), (30, 30)))[:, 30 - shift : 55 - shift]
    assert np.array_equal(dense(mask.moved(shift).within(25), one.shape), moved)


@given(seeds)
def test_polygons_cover_the_pixels_whose_centres_they_enclose(seed):
    polygons = np.random.default_rng(seed).uniform(-8, 38, (3, 3, 2))
    centres = np.stack(np.meshgrid(np.arange(30), np.arange(20)), axis=-1).reshape(-1, 2) + 0.5
    inside = np.any([Polygon(corners).contains_points(centres) for corners in polygons], axis=0)
    assert np.array_equal(
        Mask.of_polygons(polygons, 20, 30).runs, Mask.of_pixels(inside.reshape(20, 30)).runs
    )


@pytest.mark.parametrize(("name", "factor"), [("fast", 16), ("fast-49us", 32), ("askap", 1), ("apertif", 1)])
def test_the_header_sets_the_downsampling(name, factor):
    grid = Grid(TELESCOPES[name].observation(1))
    assert (grid.factor, len(grid.rows.freqs_mhz)) == (factor, 256)


@pytest.mark.parametrize("header", [{}, {"nbits": 1, "tsamp_s": 2e-3, "freqs_mhz": STANDARD.freqs_mhz[::-4]}])
def test_a_burst_keeps_its_light_inside_its_outline_in_unit_noise(header):
    source = standard([Burst(300, 1.0, 60, 0.02)], nsamples=8191, **header)
    picture = standardise(picture_of(source))
    corners = outline(source.tracks[0], Grid(source.observation)).corners
    inside = dense(Mask.of_polygons([corners], *picture.shape), picture.shape)
    assert picture[~inside].std() == pytest.approx(1, abs=0.25 if header else 0.05)
    assert picture[inside].sum() / np.sqrt(inside.sum()) / picture[~inside].std() > 25


def test_a_narrow_line_costs_no_row_and_an_impulse_is_taken_out():
    line = Carrier(spectrum=Spectrum((1250.0, 1250.4)), level=30, flicker=1, flicker_s=0.05)
    picture = picture_of(standard([], [line, Impulse(time_s=1, width_s=5e-3, snr=200)], nsamples=8192))
    assert np.nanstd(picture[125:131, :400], axis=1) == pytest.approx(1, abs=0.15)
    assert np.nanmean(picture, axis=0).max() > 4 > 1 > standardise(picture).mean(axis=0).max()


@given(st.integers(1, 30_000), st.integers(500, 5000), st.floats(0, 40))
def test_every_sweep_lies_whole_in_a_window_of_each_scale(columns, tile, slope):
    places = np.arange(columns, dtype=np.float32)[None]
    factors = scale_factors(slope, columns)
    cut = list(windows((places[:, i : i + tile] for i in range(0, columns, tile)), factors))
    for index, window in enumerate(cut):
        middles = window.picture[0] / window.factor - (window.factor - 1) / 2
        assert np.array_equal(middles, window.factor * (window.start + np.arange(len(middles))))
        assert all(later.start * later.factor >= window.horizon for later in cut[index + 1 :])
    for factor in factors:
        spans = np.array([(w.start, w.start + w.picture.shape[1]) for w in cut if w.factor == factor])
        assert (spans[0, 0], spans[-1, 1]) == (0, columns // factor)
        assert np.all(spans[:-1, 1] - spans[1:, 0] > SLOPES[1] * 256 + 2 * EDGE_COLUMNS)


def test_simulate_writes_a_seeded_set_whose_masks_lie_on_the_light(tmp_path):
    options = ("--count", 4, "--columns", 2048, "--without", "radar", "--threads", 1)
    for folder in ("one", "two"):
        assert run("simulate", "masks", "-o", tmp_path / folder, *options).exit_code == 0
    one, two = (read_coco(tmp_path / folder / "simulated.json") for folder in ("one", "two"))
    assert one.sha256 == two.sha256
    snrs = []
    for annotated in one.pictures:
        picture = standardise(annotated.picture())
        snrs += [picture[mask.pixels()].sum() / np.sqrt(mask.area) for mask in annotated.masks]
    assert np.median(snrs) > 4


def test_the_masks_of_crafts_frt_are_read(real_data):
    path = real_data / "masks" / "crafts_frt_val.json"
    masks = [mask for picture in read_coco(path).pictures for mask in picture.masks]
    annotations = sorted(json.loads(path.read_bytes())["annotations"], key=lambda each: each["image_id"])
    assert len(masks) == 587
    drawn_tops = np.array([annotation["bbox"][1] for annotation in annotations])
    assert np.median(np.abs([mask.box[1] for mask in masks] - drawn_tops)) < 1


def small_coco(**annotation):
    return {
        "images": [{"id": 0, "file_name": "pictures\\a.npy", "height": 4, "width": 6}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "segmentation": [[1, 1, 3, 1, 3, 3, 1, 3]]} | annotation
        ],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("counts", [None, [5, 2, 2, 2, 13], "5220;"])
def test_each_form_of_a_mask_is_read_however_the_file_was_saved(tmp_path, encoding, counts):
    pytest.importorskip("pycocotools")
    coco = small_coco(segmentation={"size": [4, 6], "counts": counts}) if counts else small_coco()
    (tmp_path / "a.json").write_text(json.dumps(coco, indent=1), encoding, newline="\r\n")
    (picture,) = read_coco(tmp_path / "a.json").pictures
    assert picture.path == tmp_path / "pictures" / "a.npy"
    assert picture.masks[0].runs.tolist() == [[1, 1, 3], [2, 1, 3]]


@pytest.mark.parametrize(
    ("coco", "cause"),
    [
        ([1, 2], "not a COCO file"),
        ({"images": []}, "'annotations' is missing"),
        (small_coco() | {"annotations": []}, "holds no masks"),
        (small_coco(image_id=7), "annotation 1 of 1: no image has the id 7"),
        (small_coco(segmentation=[]), "list of polygons"),
        (small_coco(segmentation=[[1, 1, 3, 1, 3]]), "list of polygons"),
        (small_coco(segmentation=[[1, 1, 3, 1, 3, None]]), "no place in an image"),
        (small_coco(segmentation=[[9, 9, 12, 9, 12, 12]]), "covers no pixel"),
    ],
)
def test_a_faulty_coco_file_is_refused_with_the_cause(tmp_path, coco, cause):
    (tmp_path / "a.json").write_text(json.dumps(coco))
    with pytest.raises(InputError, match=cause):
        read_coco(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.full((4, 6), {}), "not a whole .npy array"), (np.ones((6, 4)), "for 4 x 6 numbers")],
)
def test_a_pickled_or_misshapen_picture_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        Annotated(tmp_path / "a.npy", 4, 6, ()).picture()


def test_the_metrics_of_a_case_worked_by_hand():
    pytest.importorskip("pycocotools")
    from pulsesift.training.maskrcnn.metrics import measure

    def detection(score, mask):
        return Detection(score, mask.box, mask, 1)

    band = np.abs(np.arange(40) - np.arange(40)[:, None]) < 3
    falling, rising = Mask.of_pixels(band), Mask.of_pixels(band[::-1])
    first = Annotated(Path(), 40, 300, (falling, falling.moved(100)))
    pictures = [first, replace(first, masks=(falling,)), replace(first, masks=())]
    found = [
        [detection(0.9, falling), detection(0.8, rising.moved(100))],  # The right box around the wrong mask.
        [detection(0.2, falling)],
        [detection(0.7, falling)],
    ]
    metrics = measure(pictures, found, min_score=0.5)
    assert metrics.box_ap == pytest.approx((1 + 1 + 3 / 4) / 3, abs=0.01)
    assert metrics.mask_ap == pytest.approx((1 + 2 / 4) / 3, abs=0.01)
    assert (metrics.candidates, metrics.false_positives) == (3, 2)
    assert (metrics.instance_recall, metrics.instance_fppi) == (1 / 3, 2 / 3)
    assert (metrics.file_recall, metrics.file_fppi) == (1 / 2, 2 / 3)
    assert measure(pictures, [[], [], []], 0.5).mask_ap == 0
