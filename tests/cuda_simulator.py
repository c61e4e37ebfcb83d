"""Checks of the CUDA path under Numba's simulator, which has to be chosen before a process imports Numba.

`test_cuda.py` runs this file with pytest. It leaves the kernels' signatures in the file that the environment
variable SIGNATURES names.
"""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba import cuda
from numba.cuda.simulator import kernel as simulator
from searching import half_sample_delays

from pulsesift.bursts.device import open_pyramid, proposals_by_segment
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file, write_filterbank, write_psrfits
from pulsesift.formats.encoding import Encoding
from pulsesift.observation import Block
from pulsesift.signal.cuda import launch, memory, tiles, transform
from pulsesift.signal.cuda.ring import ROW_PADDING, open_rings
from pulsesift.signal.cuda.upload import upload
from pulsesift.signal.plan import plan_search
from pulsesift.signal.scratch import Workspace
from pulsesift.simulate import ArraySource, Burst, Simulation, Telescope


def plain(value):
    return getattr(value, "_ary", value)


@pytest.fixture(scope="module", autouse=True)
def simulated_gpu():
    """Two threads a job, one launch at a time, on plain arrays, which the kernels' compiled parts need."""
    signatures, lock, configure = {}, threading.Lock(), simulator.FakeCUDAKernel.__getitem__

    def configured(kernel, configuration):
        def start(*arguments):
            arrays = [plain(argument) for argument in arguments]
            signatures[kernel.__module__, kernel.__name__] = tuple(map(numba.typeof, arrays))
            with lock, np.errstate(all="ignore"):
                configure(kernel, configuration)(*arguments)

        return start

    def start_and_finish(thread):
        """No kernel has a barrier, and the simulator's own waiting keeps a core busy."""
        threading.Thread.start(thread)
        thread.join()

    def poisoned(shape, dtype):
        array = np.empty(shape, dtype)
        array.view(np.uint8)[...] = 0xA5
        return cuda.to_device(array)

    def copy(target, source, size, stream):
        target, source = (plain(array).reshape(-1).view(np.uint8) for array in (target, source))
        target[:size] = source[:size]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator.FakeCUDAKernel, "__getitem__", configured)
        patch.setattr(simulator, "FakeWithinKernelCUDAArray", plain)
        patch.setattr(simulator.BlockThread, "start", start_and_finish)
        patch.setattr(cuda, "device_array", poisoned)
        patch.setattr(memory.driver, "host_to_device", copy)
        patch.setattr(memory.driver, "device_to_host", copy)
        patch.setattr(launch, "_BLOCK_THREADS", 2)
        patch.setattr(launch, "_MOST_BLOCKS", 1)
        patch.setattr(transform, "_ROW_THREADS", 1)
        yield
    Path(os.environ["SIGNATURES"]).write_bytes(pickle.dumps(signatures))


def held(ring):
    """The samples and the cells that a ring holds, wherever it keeps them."""
    columns = np.arange(ring.oldest, ring.written) % ring.capacity
    if hasattr(ring, "pool"):
        rows = ring.place + np.arange(ring.observation.nchan) * (ring.capacity + ROW_PADDING)
        return np.asarray(ring.pool.samples)[rows[:, None] + columns], ring.cells[:, :, columns]
    return ring.samples[: ring.observation.nchan, columns], ring.cells[:, :, columns]


def record(source, plan, device, workspace):
    """All that a pyramid gives after each segment."""
    settings = Settings(zap_mhz=((1100, 1110),), device=device)
    pyramid = open_pyramid(source, plan, settings, workspace)
    proposals, arrays = [], []
    with ThreadPoolExecutor(2) as pool:
        for found in proposals_by_segment(pyramid, settings, pool.map):
            proposals.append((pyramid.samples_read, found))
            for ring in pyramid.rings:
                arrays += held(ring)
            ring = pyramid.rings[0]
            ends = (ring.oldest, ring.oldest // ring.span * ring.span + ring.span, ring.written)
            for toa_s in [ring.seconds(end) for end in ends] + [each.toa_s for each in found[:1]]:
                strip = ring.strip(8, toa_s, 14, np.array([0, 3, plan.observation.nchan]))
                arrays += strip.cleaned, strip.restored, strip.live
    return proposals, arrays + [
        part for mask in pyramid.masks for part in (mask.channels, mask.impulses, mask.gaps)
    ]


def assert_alike(source, plan, workspace):
    (expected, expected_arrays), (found, arrays) = (
        record(source, plan, device, workspace) for device in ("cpu", "cuda")
    )
    assert found == expected
    for one, other in zip(arrays, expected_arrays, strict=True):
        np.testing.assert_array_equal(one, other)
    return [each for _, proposals in found for each in proposals]


def test_a_stream_with_damage_gives_the_same_rings_strips_and_proposals(monkeypatch):
    monkeypatch.setattr(transform, "_ROW_BYTES", 2**16)
    monkeypatch.setattr(transform, "_FIRST_ROOM", 8)
    observation = Telescope.spanning("test", 20, 1500, 1000, 2e-3, nbits=32).observation(9000 * 2e-3)
    plan = replace(plan_search(observation, 3, 10, spare_cells_per_second=0), segment_samples=1024)
    ring = open_rings(plan, 32, memory.Buffers())[0]
    # Two lie where the finest ring wraps round: on the processor, and on the GPU.
    arrivals = (500, 15), (ring.span - 3, 300), (ring.capacity - 3, 20), (8950, 15)
    bursts = [Burst(8, sample * 2e-3, snr, 4e-3) for sample, snr in arrivals]
    samples = Simulation(observation, bursts).read(0, observation.nsamples).intensity()
    samples[1200:1230], samples[1500:1505], samples[3100:3130] = 0, samples[1499], np.nan
    samples[3500:3540, :16], samples[4400, 7] = 0, 1e20
    samples[5296:5472, :12] += 3 * samples[:1000, 3].std()

    proposals = assert_alike(ArraySource(observation, samples), plan, Workspace())

    assert all(any(abs(each.toa_s - burst.toa_s) < 0.02 for each in proposals) for burst in bursts)


def test_files_of_two_set_ups_share_their_memory(tmp_path):
    workspace = Workspace()
    for nchan, edges, nsamples in ((16, (1000, 1500), 512), (72, (1500, 1000), 300)):
        observation = Telescope.spanning("test", nchan, *edges, 4e-3).observation(nsamples * 4e-3)
        write_filterbank(tmp_path / "data.fil", Simulation(observation, [Burst(10, 0.5, 40, 4e-3)]))
        source = Stream([open_file(tmp_path / "data.fil")])
        plan = plan_search(source.observation, 3, 15, spare_cells_per_second=0)
        assert any(abs(each.toa_s - 0.5) < 0.02 for each in assert_alike(source, plan, workspace))


def test_a_pulse_of_one_sample_with_delays_of_half_a_sample_gives_the_same_proposals():
    source = Simulation(half_sample_delays(8, 256, dm=8), [Burst(8, 0.1, 20, 1e-5)])
    plan = plan_search(source.observation, 3, 10, spare_cells_per_second=0)
    assert any(abs(each.toa_s - 0.1) < 2e-3 for each in assert_alike(source, plan, Workspace()))


def test_a_failure_in_reading_ahead_reaches_the_caller_and_leaves_no_thread():
    class Failing(Simulation):
        def read(self, start, count):
            if start:
                raise InputError("has become shorter")
            return super().read(start, count)

    observation = Telescope.spanning("test", 16, 1500, 1000, 4e-3).observation(4096 * 4e-3)
    plan = replace(plan_search(observation, 3, 10, spare_cells_per_second=0), segment_samples=1024)
    settings, threads = Settings(device="cuda"), threading.active_count()
    with pytest.raises(InputError, match="shorter"):
        list(proposals_by_segment(open_pyramid(Failing(observation), plan, settings), settings))
    assert threading.active_count() == threads


def test_a_new_search_first_stops_the_threads_of_one_that_was_abandoned():
    source = Simulation(Telescope.spanning("test", 16, 1500, 1000, 4e-3).observation(4096 * 4e-3))
    plan = replace(plan_search(source.observation, 3, 10, spare_cells_per_second=0), segment_samples=1024)
    settings, workspace, threads = Settings(device="cuda"), Workspace(), threading.active_count()
    abandoned = proposals_by_segment(open_pyramid(source, plan, settings, workspace), settings)
    next(abandoned)
    assert threading.active_count() > threads
    open_pyramid(source, plan, settings, workspace)
    assert threading.active_count() == threads


def unpacked(data, position, encoding, count):
    tile = np.zeros(1, tiles.TILE)
    tile["count"], tile["ntime"], tile["position"] = count, 8 * -(-count // 8), position
    for name in tiles.ENCODING:
        tile[name] = getattr(encoding, name)
    samples = cuda.device_array((int(tile["ntime"][0]), 16), np.float32)
    launch.launch(tiles.unpack, 1, 16, cuda.to_device(tile), 0, data, samples)
    return np.asarray(samples)[:count, : encoding.nchan]


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("is_flipped", [False, True])
@pytest.mark.parametrize("signed", [False, True])
def test_every_encoding_unpacks_as_on_the_host(nbits, is_flipped, signed):
    encoding = Encoding(8, nbits, 4, 2 if nbits < 16 else 1, signed, is_flipped, is_flipped)
    data = np.random.default_rng(0).integers(0, 256, 3 + 11 * encoding.spectrum_bits // 8, np.uint8)
    planes = encoding.planes(data[3:].copy(), 11)[:, : encoding.nplanes]
    expected = planes[:, 0] if nbits == 32 else planes.sum(axis=1)
    np.testing.assert_array_equal(unpacked(cuda.to_device(data), 3, encoding, 11), expected)


@pytest.mark.parametrize("write", [write_filterbank, write_psrfits])
def test_packed_bytes_go_as_they_are_unless_a_tile_spans_two_files(tmp_path, write):
    simulation = Simulation(Telescope.spanning("test", 16, 1500, 1000, 1e-3, nbits=2).observation(0.064))
    write(tmp_path / "data", simulation)
    source, extents = Stream([open_file(tmp_path / "data")] * 2), [(0, 40), (40, 80), (80, 128)]

    sent = upload(source, extents, memory.Buffers(), "test", map)

    assert [stored.encoding.nbits for _, stored in sent.tiles] == [2, 8, 2]
    for (start, stop), (position, stored) in zip(extents, sent.tiles, strict=True):
        block = Block(
            unpacked(sent.data, position, stored.encoding, stop - start), stored.scale, stored.offset
        )
        np.testing.assert_array_equal(block.intensity(), source.read(start, stop - start).intensity())


def test_too_little_memory_is_a_one_line_error(monkeypatch):
    def refuse(shape, dtype):
        error = memory.driver.CudaAPIError()
        error.code = 2
        raise error

    monkeypatch.setattr(cuda, "device_array", refuse)
    monkeypatch.setattr(
        type(cuda.current_context()), "get_memory_info", lambda _: SimpleNamespace(free=2**20)
    )
    source = Simulation(Telescope.spanning("test", 1024, 1500, 1000, 1e-3).observation(10))
    with pytest.raises(
        InputError, match=r"^too little GPU memory: \d+ MB more are needed and 1 MB are free; .*$"
    ):
        open_pyramid(source, plan_search(source.observation, 3, 100), Settings(device="cuda"))
