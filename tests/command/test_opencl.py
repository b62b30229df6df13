"""OpenCL devices that are limited, faulty or shared, and the cache of programs."""

import os
import subprocess
from pathlib import Path

import pytest

from support import HARMONIUM, MODEL, binary_rows, grey_rows, run, run_json, save, train


@pytest.fixture
def pocl(opencl_devices):
    """PoCL's device, whose limits and build flags the environment can change."""
    for device in opencl_devices:
        if device["name"].startswith(("pthread", "cpu-")):
            return ("--device", device["id"])
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("no PoCL device; install pocl-opencl-icd")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of our programs. PoCL keeps its own."""
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    monkeypatch.setenv(
        "POCL_CACHE_DIR", os.environ.get("POCL_CACHE_DIR", str(usual / "pocl/kcache"))
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/harmonium"


def model_bytes(rows, *options):
    train(rows, *options)
    return Path(MODEL).read_bytes()


def test_work_groups_of_one_item_give_the_same_bits(pocl, monkeypatch):
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", "1")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")  # builds in a third of the time
    assert run_json("verify", save(grey_rows(21, 600)), "--hidden=70", *pocl)["equal"]


@pytest.mark.usefixtures("cache")
def test_verify_catches_a_driver_that_reorders_arithmetic(pocl, monkeypatch):
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-unsafe-math-optimizations")
    options = (save(binary_rows()), "--hidden=5", "--kernel=tiled", *pocl)
    report = run_json("verify", *options, status=1)
    assert not report["equal"]
    assert "but the reference has" in report["results"][0]["difference"]
    assert report["results"][0]["difference"] in run("verify", *options, status=1).stdout


def test_cached_programs_are_reused_and_damaged_ones_rebuilt(pocl, cache):
    rows = binary_rows()
    expected = model_bytes(rows, "--updates=3")
    assert model_bytes(rows, "--updates=3", *pocl) == expected
    intact, *damaged = sorted(cache.iterdir())
    written = intact.stat().st_mtime_ns
    assert damaged
    for path in damaged:
        os.truncate(path, 1000)
    assert model_bytes(rows, "--updates=3", *pocl) == expected
    assert intact.stat().st_mtime_ns == written
    assert all(path.stat().st_size > 1000 for path in damaged)


def test_an_unwritable_cache_is_no_error(pocl, tmp_path, monkeypatch):
    expected = model_bytes(binary_rows(), "--updates=3")
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    own = os.environ.get("POCL_CACHE_DIR", str(usual / "pocl/kcache"))
    monkeypatch.delenv("POCL_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "data.npy/cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert pocl[1] in run("devices").stdout
    monkeypatch.setenv("POCL_CACHE_DIR", own)  # an empty one would only take longer
    assert model_bytes(binary_rows(), "--updates=3", *pocl) == expected


# By the kernel that takes them; the last needs sm_90.
WAITING = {
    "resident owners": ("--batch=100", "-k3", "--updates=300"),
    "resident teams": ("--batch=100", "-k25", "--updates=30"),
    "sweeps": ("--batch=1999", "-k20", "--updates=3"),
}


@pytest.mark.parametrize("job", WAITING.values(), ids=WAITING)
def test_a_wait_that_times_out_changes_no_byte(tensor, monkeypatch, job):
    rows = binary_rows(2000, 784)
    expected = model_bytes(rows, "--hidden=500", *job, "--device=cpu")
    monkeypatch.setenv("HARMONIUM_PATIENCE", "1")
    done = run("train", "data.npy", "-o", MODEL, "--hidden=500", *job, *tensor)
    assert "slower kernels" in done.stderr
    assert Path(MODEL).read_bytes() == expected


def test_work_groups_that_miss_a_tapes_roll_call_change_no_byte(tensor, monkeypatch):
    rows = binary_rows(2000, 784)
    job = ("--hidden=500", "--method=pcd", "--batch=100", "--damping=2", "--updates=300")
    monkeypatch.setenv("HARMONIUM_PATIENCE", "0")
    assert model_bytes(rows, *job, *tensor) == model_bytes(rows, *job, "--device=cpu")


def test_two_trainings_share_a_gpu(tensor):
    job = ("--hidden=500", "--method=pcd", "--batch=100", "-k1", "--updates=100000")
    expected = model_bytes(binary_rows(2000, 784), *job, *tensor)
    command = [HARMONIUM, "train", "data.npy", "--quiet", *job, *tensor, "-o"]
    both = [subprocess.Popen([*command, name]) for name in ("first", "second")]
    assert [process.wait() for process in both] == [0, 0]
    assert Path("first").read_bytes() == Path("second").read_bytes() == expected


@pytest.mark.parametrize("sm", [80, 75], ids=["no-wgmma", "no-tensor-cores"])
def test_older_gpus_have_a_path(tensor, monkeypatch, sm):
    monkeypatch.setenv("HARMONIUM_SM", str(sm))
    rows = binary_rows(1100, 2100)
    job = ("--hidden=2050", "--batch=1000", "-k1", "--updates=3")
    expected = model_bytes(rows, *job, "--device=cpu")
    assert train(rows, *job, *tensor[:2])["kernel"] == ("tensor" if sm == 80 else "tiled")
    assert Path(MODEL).read_bytes() == expected


@pytest.mark.parametrize("multiprocessors", [1, 28])
def test_smaller_gpus_have_a_path(tensor, monkeypatch, multiprocessors):
    monkeypatch.setenv("HARMONIUM_SM", "86")
    monkeypatch.setenv("HARMONIUM_MULTIPROCESSORS", str(multiprocessors))
    rows = binary_rows(2000, 784)
    job = ("--hidden=500", "--method=pcd", "--batch=100", "-k2", "--updates=3000")
    assert model_bytes(rows, *job, *tensor) == model_bytes(rows, *job, "--device=cpu")
