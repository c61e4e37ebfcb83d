"""The parts of screening: measurements, the decision, metrics, labels and the simulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.pulsars.decide import discriminate
from pulsesift.pulsars.inputs import SHAPES, prepare
from pulsesift.pulsars.metrics import average_precision, retrieval
from pulsesift.pulsars.peak import boxcar
from pulsesift.pulsars.resize import resized
from pulsesift.signal.rotation import stacked_power
from pulsesift.simulate.folds import KINDS, inject_pulsar, random_candidate
from pulsesift.survey.labelled import find_labelled

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 70), st.integers(1, 70))
def test_resizing_takes_means_over_equal_stretches(seed, before, after):
    rows = np.random.default_rng(seed).normal(size=(before, 3))
    expected = rows.repeat(after, axis=0).reshape(after, before, 3).mean(axis=1)
    assert resized(rows, after) == pytest.approx(expected, abs=1e-5)


@given(seeds, st.integers(1, 16))
def test_boxcars_and_stacks_agree_with_rolling(seed, width):
    rng = np.random.default_rng(seed)
    rows, shifts = rng.normal(size=(5, 32)), rng.integers(-99, 99, (4, 5))
    assert boxcar(rows, width) == pytest.approx(sum(np.roll(rows, width // 2 - n, 1) for n in range(width)))
    stacks = [sum(map(np.roll, rows, -trial)).var() for trial in shifts]
    assert stacked_power(rows, shifts / 32) == pytest.approx(stacks, rel=1e-4)


@given(seeds, st.integers(1, 300), st.integers(4, 600), st.sampled_from([0, 1e-300, 1, 1e300]))
def test_any_shape_and_scale_gives_finite_inputs(seed, rows, bins, noise):
    image = noise * np.random.default_rng(seed).random((rows, bins))
    image[:, 1] += noise or 1
    inputs = prepare(Fold(image[0], None, image, image, None, 100.0 + np.arange(rows), 0.01, 30)).inputs
    assert {name: array.shape for name, array in inputs.items()} == SHAPES
    assert all(np.abs(array).max() <= 10.2 for array in inputs.values())


@pytest.mark.parametrize("width", [1, 8, 32])
def test_snr_is_that_of_the_boxcar(width):
    rng = np.random.default_rng(width)
    pulse = (np.arange(128) < width) * 20 / np.sqrt(64 * width * (1 - width / 128))
    snrs = [prepare(Fold(time_phase=rng.normal(size=(64, 128)) + pulse)).snr for _ in range(20)]
    assert np.mean(snrs) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize(("axis", "copies"), [(0, 4), (1, 8)])
def test_repeated_rows_or_bins_do_not_make_noise_significant(axis, copies):
    noise = np.random.default_rng(0).normal(size=(30, 32, 32)).repeat(copies, axis + 1)
    assert np.mean([prepare(Fold(time_phase=image)).snr for image in noise]) < 3.5


def test_the_dm_curve_peaks_at_the_dm_of_a_misaligned_pulse():
    freqs_mhz = np.linspace(400, 300, 48)
    late = 4148.808 * 1.5 * (freqs_mhz**-2 - 400.0**-2) / 0.1
    rows = np.exp(-0.5 * (((np.arange(64) / 64 - late[:, None]) % 1 - 0.5) / 0.02) ** 2)
    fold = prepare(Fold(freq_phase=rows, freqs_mhz=freqs_mhz, period_s=0.1, dm=40)).fold
    assert fold.dms[fold.dm_curve.argmax()] == pytest.approx(41.5, abs=0.1)


@given(seeds, st.sampled_from([1, 2, np.inf]))
def test_the_score_agrees_with_the_rule_of_overturning(seed, p):
    rng = np.random.default_rng(seed)
    heads, accuracies = rng.random((50, 6)), rng.uniform(0.5, 1, 4)
    for score, (profile, dm, *images, fusion, _) in zip(
        discriminate(heads, accuracies, minkowski_p=p), heads, strict=True
    ):
        fused = (np.average([profile, dm, *images], weights=accuracies) + fusion) / 2
        verdict = profile > 0.5
        if (dm + fusion > 1) != verdict and (fused > 0.5) != verdict:
            verdict = not verdict
        assert (score > 0.5) == verdict


def test_metrics_match_hand_worked_values():
    labels = np.array([True, False, True, False])
    assert average_precision(np.array([4.0, 3, 2, 1]), labels) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(np.ones(4), labels) == 0.5
    angles = np.radians([0, 10, 30, 70])
    features = np.column_stack([np.cos(angles), np.sin(angles)])
    assert retrieval(features, labels) == pytest.approx(((1 / 2 + 1 / 3 + 1 / 2 + 1 / 2) / 4, 0))


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na b.pfd,pulsar\nc.pfd,non-pulsar\n",
        '\ufeffMy labels\r\n\r\nLabel;File\r\nHarmonic ;"a b.pfd"\r\n;\r\nRFI; c.pfd',
        "Filename\tscore\tis_pulsar\ra b.pfd\t0.9\t1.0\rc.pfd\t0.1\t0.0\rc.pfd\t0.1\tFALSE\r",
    ],
)
def test_label_tables_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    errors = []
    found = find_labelled([tmp_path / "labels.csv"], errors)
    assert [(entry.file, entry.is_pulsar) for entry in found] == [
        (tmp_path / "a b.pfd", True),
        (tmp_path / "c.pfd", False),
    ]
    assert not errors


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.pfd,1\n", "header row"),
        ("file,label\na.pfd,-1\n", "line 2: the label '-1'"),
        ("file,label\n,1\n", "names no file"),
        ("file,label\na.pfd,1\n./a.pfd,0\n", "both"),
        ('file,label\n"a.pfd,1\nb.pfd,0\n', "well-formed"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    errors = []
    assert not find_labelled([tmp_path / "labels.csv"], errors)
    assert cause in str(errors[0]) and isinstance(errors[0], InputError)


def test_the_nearest_telling_folder_gives_the_label(tmp_path):
    names = [
        "pulsars/0/a.pfd",
        "Non_Pulsars/b.pfd",
        "pulsars/RFI_cands/c.pfd",
        "1/d.pfd",
        "pulsars/unsure/e.pfd",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    errors = []
    found = {entry.file.stem: entry.is_pulsar for entry in find_labelled([tmp_path], errors)}
    assert found == {"a": True, "b": False, "c": False, "d": True}
    assert "unsure" in str(*errors)


@given(seeds, st.sampled_from(list(KINDS)))
def test_simulated_images_are_seeded_and_add_up_to_one_profile(seed, kind):
    fold, again = (random_candidate(np.random.default_rng(seed), kind) for _ in range(2))
    assert np.array_equal(fold.freq_phase, again.freq_phase)
    assert fold.freq_phase.sum(axis=0) == pytest.approx(
        fold.profile, abs=1e-3 * np.abs(fold.time_phase).max()
    )


def test_simulated_and_injected_pulsars_have_the_strength_asked():
    rng = np.random.default_rng(0)
    assert np.median([prepare(random_candidate(rng, "pulsar", 20)).snr for _ in range(60)]) == pytest.approx(
        16, abs=3
    )
    noise = Fold(None, None, *rng.normal(size=(2, 32, 64)), None, np.linspace(300, 400, 32), 0.5, 30)
    assert prepare(noise).snr < 5 < 8 < np.median([prepare(inject_pulsar(rng, noise)).snr for _ in range(20)])
