"""The CUDA path without a GPU: its results under the simulator, its PTX, and how it refuses to run."""

import importlib
import os
import pickle
import pkgutil
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numba
import numpy as np
import onnxruntime
import pytest
from searching import standard

from pulsesift import network
from pulsesift.formats import write_psrfits
from pulsesift.signal import cuda as cuda_package
from pulsesift.signal import simd

needs_extra = pytest.mark.skipif(not find_spec("numba_cuda"), reason="the cuda extra is not installed")
HOPPER = (9, 0)


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    """The finished run of `cuda_simulator.py`, and the file of the signatures that it launched."""
    signatures = tmp_path_factory.mktemp("cuda") / "signatures"
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("cuda_simulator.py")]
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1", "SIGNATURES": str(signatures)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600), signatures


@needs_extra
def test_both_paths_agree_under_the_simulator(simulation):
    process, _ = simulation
    assert process.returncode == 0, process.stdout + process.stderr


@needs_extra
def test_every_kernel_was_simulated_and_compiles_to_ptx(simulation):
    from numba import cuda

    signatures = pickle.loads(simulation[1].read_bytes())
    names = (found.name for found in pkgutil.iter_modules(cuda_package.__path__, f"{cuda_package.__name__}."))
    kernels = {
        (value.__module__, value.__name__): value
        for name in names
        for value in vars(importlib.import_module(name)).values()
        if isinstance(value, cuda.dispatcher.CUDADispatcher)
    }
    assert kernels.keys() == signatures.keys()
    for key, kernel in kernels.items():
        assert re.search(r"\bst\.global", cuda.compile_ptx(kernel.py_func, signatures[key], cc=HOPPER)[0]), (
            key
        )


@needs_extra
def test_a_gpu_fuses_only_what_the_processor_fuses():
    from numba import cuda

    def kernel(values):
        a, b = simd.load(values, 0, 4), simd.load(values, 4, 4)
        simd.store(values, 0, simd.multiply_add(a * b + a, a, b))

    ptx, _ = cuda.compile_ptx(kernel, (numba.float32[::1],), cc=HOPPER)
    assert sorted(re.findall(r"\b(?:mul|fma)\S*\.f32", ptx)) == ["fma.rn.f32"] * 4 + ["mul.rn.f32"] * 4


def test_bytes_in_words_give_what_bytes_give(monkeypatch):
    """The code that a GPU gets for bytes, run on the processor for every pair and at every alignment."""
    monkeypatch.setattr(simd, "is_gpu", lambda builder: True)

    @numba.njit
    def apply(left, right, skew, out):
        count = out.shape[1]
        for i in range(0, count, 16):
            a, b = simd.load(left, skew + i, 16), simd.load(right, i, 16)
            simd.store(out, i, simd.add_saturating(a, b))
            simd.store(out, count + i, a - b)
            simd.store(out, 2 * count + i, simd.maximum(a, b))
            simd.store(out, 3 * count + i, simd.average_unsigned(a, b))
            simd.store(out, 4 * count + i, a ^ np.int8(-3))
            simd.store(out, 5 * count + i, simd.splat(simd.largest(a), np.int8, 16))

    pairs = np.random.default_rng(0).permutation(2**16).astype(np.uint16)
    a, b = pairs.view(np.int8).reshape(-1, 2).T.astype(int)
    halves = ((a & 255) + (b & 255) + 1) // 2
    expected = (
        (a + b).clip(-128, 127),
        a - b,
        np.maximum(a, b),
        halves,
        a ^ -3,
        a.reshape(-1, 16).max(1).repeat(16),
    )
    for skew in range(4):
        out = np.empty((6, len(a)), np.int8)
        apply(np.pad(a, (skew, 8)).astype(np.int8), np.pad(b, (0, 8)).astype(np.int8), skew, out)
        np.testing.assert_array_equal(out, np.array(expected).astype(np.int8))


@needs_extra
def test_without_a_gpu_the_command_stops_before_it_writes_anything(tmp_path):
    write_psrfits(tmp_path / "a.fits", standard([], nsamples=1024))
    command = [sys.executable, "-m", "pulsesift", "search", "a.fits", "-o", "out", "--device", "cuda"]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run(
        command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert process.returncode == 1
    assert re.fullmatch(r"error: the device cuda needs an NVIDIA GPU and its driver, .*\n", process.stderr)
    assert not process.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("has_provider", [False, True])
def test_a_network_gets_the_cuda_provider_where_it_is_wanted_and_there(
    monkeypatch, tmp_path, device, has_provider
):
    available = ["CUDAExecutionProvider"] * has_provider + ["CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda model, options, providers: providers)
    (tmp_path / "model.onnx").touch()
    providers = network.open_network(tmp_path / "model.onnx", device)
    names = [each if isinstance(each, str) else each[0] for each in providers]
    assert names == (available if device == "cuda" else available[-1:])
