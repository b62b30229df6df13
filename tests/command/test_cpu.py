"""The cpu device, and when `auto` chooses it."""

from pathlib import Path

import pytest

from support import MODEL, binary_rows, grey_rows, run, run_json, save, train, transform


def instruction_sets():
    (cpu,) = (device for device in run_json("devices")["devices"] if device["id"] == "cpu")
    return cpu["kernels"]


@pytest.mark.parametrize("rows", [binary_rows(150, 331), grey_rows(150, 331)], ids=["0/1", "grey"])
@pytest.mark.lengthy
def test_every_instruction_set_and_thread_count_writes_the_same_files(rows, monkeypatch):
    options = ("--hidden=200", "--batch=70", "--epochs=2")
    train(rows, *options, model="reference")
    probabilities = transform(rows, model="reference")
    for isa in instruction_sets():
        monkeypatch.setenv("HARMONIUM_ISA", isa)
        for threads in (1, 2, 3, 8):
            place = ("--device", "cpu", "--threads", threads)
            result = train(rows, *options, *place)
            assert (result["device"], result["kernel"]) == ("cpu", isa)
            assert Path(MODEL).read_bytes() == Path("reference").read_bytes(), (isa, threads)
            assert transform(rows, *place).tobytes() == probabilities.tobytes(), (isa, threads)


def test_an_unknown_instruction_set_is_refused_with_the_known_ones(monkeypatch):
    monkeypatch.setenv("HARMONIUM_ISA", "mmx")
    message = run("train", save(binary_rows()), "-o", MODEL, status=2).stderr
    assert "HARMONIUM_ISA" in message
    assert "portable" in message


@pytest.mark.parametrize("verb", [("verify",), ("bench", "tiny")])
def test_the_cpu_takes_no_opencl_kernel(verb):
    assert "--kernel" in run(*verb, "--device", "cpu", "--kernel", "tiled", status=2).stderr


@pytest.mark.usefixtures("no_opencl")
@pytest.mark.lengthy
def test_without_opencl_verify_checks_every_instruction_set():
    report = run_json("verify")
    assert report["equal"]
    checked = {(result["device"], result["kernel"]) for result in report["results"]}
    assert checked == {("cpu", isa) for isa in instruction_sets()}


@pytest.mark.usefixtures("opencl_devices")
def test_a_small_job_loads_no_opencl_driver(monkeypatch):
    def loads_a_driver(*arguments):
        lines = run(*arguments).stderr.splitlines()
        loaders = [line.partition("dynamically loaded by")[2] for line in lines]
        # AddressSanitizer intercepts dlopen, and so appears as the caller.
        return any("libOpenCL" in loader or "libasan" in loader for loader in loaders)

    monkeypatch.setenv("LD_DEBUG", "files")
    assert loads_a_driver("devices")
    assert not loads_a_driver("train", save(binary_rows()), "-o", MODEL)
    assert not loads_a_driver("transform", MODEL, "data.npy", "-o", "out.npy")


def test_an_endless_job_takes_a_gpu_or_says_why_not():
    has_gpu = any(device["kind"] == "gpu" for device in run_json("devices")["devices"])
    done = run("bench", "classic")
    assert ("device: cpu" in done.stdout) == ("running on the CPU" in done.stderr) == (not has_gpu)
