"""The package as it is installed: what it holds, where it writes, and what it says is missing."""

import os
import re
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from searching import FALLING, read_table, run

import pulsesift
from pulsesift import cache, extras, kernel
from pulsesift.formats import write_filterbank
from pulsesift.simulate import Burst, Pulsar, Simulation

CHECKOUT = Path(__file__).parents[1]
OFFLINE = """
import sys
from pulsesift.cli import app

def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo", "socket.sendto"), event

sys.addaudithook(refuse)
for command in sys.argv[1:]:
    assert not app(command.split(), standalone_mode=False)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "data.fil"
    burst, pulsar = Burst(200, 1, 20, 2e-3), Pulsar(0.0123, 40, 20, 0.08)
    write_filterbank(path, Simulation(FALLING, [burst], seed=5, pulsars=[pulsar]))
    return path


def test_the_wheel_is_small_and_holds_every_file_of_the_package(tmp_path):
    (wheel,) = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    files = (path for path in (CHECKOUT / "src/pulsesift").rglob("*.*") if "__pycache__" not in path.parts)
    with zipfile.ZipFile(wheel) as packed:
        names = {name for name in packed.namelist() if name.startswith("pulsesift/")}
    assert names == {path.relative_to(CHECKOUT / "src").as_posix() for path in files}
    assert sum(name.endswith(".onnx") for name in names) == 3
    assert Path(wheel).stat().st_size < 30e6


def test_it_works_with_no_network_and_no_home(tmp_path, data):
    """Nobody can write under a file, not even root. ONNX Runtime's telemetry would complain of that."""
    commands = f"search {data} -o out", f"periodic {data} --dm-max 60 -o out", "screen out/folds -o screened"
    done = subprocess.run(
        [sys.executable, "-c", OFFLINE, *commands],
        cwd=tmp_path,
        env={"HOME": str(data / "home"), "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(rf"((warning: {re.escape(str(data))}.*|Compiling.*|\w+: \d+%)\n)*", done.stderr)
    for table in (
        tmp_path / "out/bursts.csv",
        tmp_path / "out/pulsars.csv",
        tmp_path / "screened/pulsars.csv",
    ):
        assert (table.parent / read_table(table)[0]["plot"]).is_file()


def test_scores_do_not_depend_on_the_versions_of_dependencies(data):
    """The oldest and the newest that pyproject.toml admits give these. `benchmarks/install.py` tries both."""
    (burst,), (pulsar,) = pulsesift.search(data).bursts, pulsesift.fold_at(data, period=0.0123, dm=40).pulsars
    assert (burst.score, burst.snr, pulsar.p_dm_curve) == pytest.approx((0.9534, 18.479, 0.999), rel=2e-3)


@pytest.fixture
def only_temporary(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "file/cache.py"))
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    return tmp_path / f"pulsesift-{os.getuid()}"


def test_kernels_go_to_a_private_temporary_folder_if_all_else_is_read_only(only_temporary):
    assert cache.cache_folder.__wrapped__() == only_temporary
    assert stat.S_IMODE(only_temporary.stat().st_mode) == 0o700
    only_temporary.chmod(0o777)
    assert cache.cache_folder.__wrapped__() is None


def test_a_kernel_is_kept_under_another_name_once_anything_that_it_imports_changes(tmp_path, monkeypatch):
    def digest(version, constant, unused):
        (package := tmp_path / version / "signal").mkdir(parents=True)
        (package / "sums.py").write_text("from pulsesift.signal import (\n    vectors,\n)\n")
        (package / "vectors.py").write_text("from pulsesift.signal.sizes import LANES\n")
        (package / "sizes.py").write_text(f"LANES = {constant}\n")
        (package / "other.py").write_text(f"LANES = {unused}\n")
        monkeypatch.setattr(kernel, "_PACKAGE", package.parent)
        return kernel._digest(package / "sums.py")

    assert digest("first", 16, 1) == digest("second", 16, 2) != digest("third", 32, 1)


@pytest.mark.parametrize(
    ("arguments", "package"),
    [
        (["train"], "torch"),
        (["train", "screen", "--preset", "compact"], "torch"),
        (["train", "maskrcnn", "set.json"], "torchvision"),
        (["evaluate", "masks", "set.json"], "pycocotools"),
        (["search", "data.fil", "--device", "cuda"], "numba-cuda"),
        (["search", "data.fil", "--scheduler", "127.0.0.1:1"], "distributed"),
    ],
)
def test_a_missing_extra_is_named_with_what_to_install(tmp_path, data, monkeypatch, arguments, package):
    monkeypatch.chdir(data.parent)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    result = run(*arguments, "-o", tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f'"{package}' in line.partition("extra: pip install")[2] and "pytest" not in line
