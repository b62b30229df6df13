import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support import run_json  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "lengthy: takes other tests' paths, only far more often")
    # In a background job or under nohup these are ignored, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def opencl_devices():
    devices = [d for d in run_json("devices")["devices"] if d["id"].startswith("opencl")]
    if not devices:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("no OpenCL device; install pocl-opencl-icd")
    return devices


@pytest.fixture(scope="session")
def places(opencl_devices):
    """The options that select each back end and kernel family, the reference first."""
    return [
        ("--device", "reference"),
        ("--device", "cpu"),
        *(("--device", d["id"], "--kernel", k) for d in opencl_devices for k in d["kernels"]),
    ]


@pytest.fixture
def tensor(opencl_devices):
    for device in opencl_devices:
        if "tensor" in device["kernels"]:
            return ("--device", device["id"], "--kernel", "tensor")
    return pytest.skip("no GPU with tensor cores")


@pytest.fixture
def no_opencl(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path_factory.mktemp("vendors")))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
