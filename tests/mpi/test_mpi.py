"""harmonium-mpi under mpirun, against plain harmonium."""

import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

HARMONIUM = str(Path(os.environ["HARMONIUM"]).resolve())
HARMONIUM_MPI = HARMONIUM + "-mpi"
CPU = "--device=cpu"
TRAIN = ("train", "data.npy", "--batch=37")

# Open MPI's; MPICH needs none. The last two skip the search for networks, which takes a second.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}

# Batches of 37 rows are five lanes, and an epoch's last has two.
JOBS = {
    "cd": (*TRAIN, "--hidden=21", "--updates=30", "--method=cd", "-k2"),
    "pcd": (*TRAIN, "--hidden=70", "--updates=30", "--chains=150", "-k3"),
    "one lane": (*TRAIN, "--hidden=21", "--updates=30", "--batch=5"),
    "tempering": (*TRAIN, "--hidden=21", "--updates=20", "--method=pt", "--temperatures=4"),
    "gaussian": (*TRAIN, "--hidden=9", "--updates=20", "--visible=gaussian"),
    "normal": (
        *(*TRAIN, "--hidden=9", "--updates=40"),
        *("--visible=gaussian", "--hidden-units=gaussian", "--learn-variance"),
    ),
    "mixed": (*TRAIN, "--hidden=9", "--updates=120", "--method=pcd", "--categorical-columns=2"),
    "dReLU": (
        *(
            "train",
            "holes.npy",
            *TRAIN[2:],
            "--hidden=9",
            "--updates=20",
            "--hidden-units=drelu",
            "--l1b=0.1",
        ),
        *("--weight-column=1", "--missing=learn"),
    ),
    "stack": (*TRAIN, "--hidden=21,9", "--epochs=3", "--valid=valid.npy", "--keep-best"),
    "fine-tuning": (
        *("finetune", "stack", "data.npy", "--labels=labels.npy"),
        *("--batch=37", "--updates=20", "--dropout=0.2"),
    ),
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    chance = np.random.default_rng(0)
    np.save("data.npy", chance.integers(0, 256, (120, 45)) / 255)
    np.save("valid.npy", chance.integers(0, 256, (30, 45)) / 255)
    np.save("labels.npy", chance.integers(0, 3, 120))
    holes = (chance.random((120, 45)) < 0.2) & (np.arange(45) > 0)
    np.save("holes.npy", np.where(holes, np.nan, np.load("data.npy")))
    alone(*TRAIN, "--hidden=21,9", "--updates=50", "-o", "stack")


def alone(*arguments):
    return subprocess.run(
        [HARMONIUM, *arguments, CPU], capture_output=True, text=True, check=True
    ).stdout


def command(*groups):
    """Each group is a number of ranks, and then their arguments."""
    words = ["mpirun"]
    for count, *arguments in groups:
        words += ["-n", str(count), HARMONIUM_MPI, *arguments, ":"]
    return words[:-1]


def together(*groups, status=0):
    done = subprocess.run(
        command(*groups),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def same(a, b):
    return Path(a).read_bytes() == Path(b).read_bytes()


def messages(done):
    """Ours, without the launcher's."""
    return [line for line in done.stderr.splitlines() if line.startswith("harmonium:")]


@pytest.mark.parametrize("job", JOBS)
def test_any_number_of_ranks_writes_the_same_model_and_checkpoint(job):
    printed = alone(*JOBS[job], "-o", "alone", "--checkpoint=alone.checkpoint")
    for count in (1, 2, 3, 5):
        done = together((count, *JOBS[job], CPU, "-o", "model", "--checkpoint=checkpoint"))
        assert same("model", "alone")
        assert same("checkpoint", "alone.checkpoint")
        assert done.stdout == printed
        assert done.stderr.count("Wrote model") == 1
        Path("model").unlink()
        Path("checkpoint").unlink()


@pytest.mark.parametrize("job", JOBS)
def test_a_rank_on_the_cpu_beside_one_on_opencl(job):
    alone(*JOBS[job], "-o", "alone")
    job = (*JOBS[job], "-o", "model")
    done = together((1, *job, CPU), (1, *job, "--device=opencl"))
    assert same("model", "alone")
    assert "Rank 0 (device: cpu," in done.stderr
    assert "Rank 1 (device: " in done.stderr


def test_a_gpu_rank_whose_wait_times_out_changes_no_byte(monkeypatch):
    listed = subprocess.check_output([HARMONIUM, "devices", "--json", "--quiet"])
    if not any("tensor" in device["kernels"] for device in json.loads(listed)["devices"]):
        pytest.skip("no GPU with tensor cores")
    np.save("data.npy", np.random.default_rng(0).random((2000, 784)) < 0.3)
    job = ("train", "data.npy", "--hidden=500", "--chains=3998", "-k20", "--updates=3")
    alone(*job, "-o", "alone")
    monkeypatch.setenv("HARMONIUM_PATIENCE", "1")
    done = together((1, *job, "-o", "model", "--device=gpu"), (1, *job, "-o", "model", CPU))
    assert "slower kernels" in done.stderr
    assert same("model", "alone")


def save_clusters():
    chance = np.random.default_rng(0)
    centres = chance.random((3, 45)) < 0.5
    np.save("data.npy", centres[np.arange(120) % 3] ^ (chance.random((120, 45)) < 0.05))


# With 16 chains, one of three ranks has none.
@pytest.mark.parametrize(
    "options",
    [
        "--method=trajectory --damping=0 --updates=185 --chains=40 --hold-out=0.1 --valid=data.npy",
        "--method=trajectory --damping=0 --updates=125 --chains=16 --visible=gaussian",
        "--method=trajectory --damping=0 --updates=185 --chains=24 --visible=categorical",
        "--method=auto --updates=1000 --chains=24",
    ],
)
def test_trajectory_tempering_is_the_same_on_any_number_of_ranks(options):
    save_clusters()
    job = (*TRAIN, "--hidden=9", "--schedule=constant", *options.split())
    printed = alone(*job, "-o", "alone", "--checkpoint=alone.checkpoint")
    info = subprocess.check_output([HARMONIUM, "info", "alone", "--json"])
    assert json.loads(info)["layers"][0]["rungs"] > 2
    for count in (1, 2, 3):
        done = together((count, *job, CPU, "-o", f"model{count}", f"--checkpoint=c{count}"))
        assert same(f"model{count}", "alone")
        assert same(f"c{count}", "alone.checkpoint")
        assert done.stdout == printed


def test_a_ladder_gives_the_same_samples_and_log_z_on_any_number_of_ranks():
    save_clusters()
    alone(*TRAIN, "--hidden=9", "--method=trajectory", "--updates=1500", "-o", "model")
    sample = ("sample", "model", "-n21", "--steps=40", "-o")
    evaluate = ("eval", "model", "data.npy", "--json", "--estimator=ladder", "--ais-steps=300")
    alone(*sample, "alone.csv")
    expected = json.loads(alone(*evaluate))["log_z"]
    for count in (2, 3):
        together((count, *sample, f"{count}.csv", CPU))
        assert same(f"{count}.csv", "alone.csv")
        assert json.loads(together((count, *evaluate, CPU)).stdout)["log_z"] == expected


@pytest.mark.parametrize("estimator", ["ais", "exact"])
def test_eval_gives_the_same_figures(estimator):
    def figures(text):
        return {k: v for k, v in json.loads(text).items() if k != "seconds"}

    job = ("eval", "stack", "valid.npy", "--json", "--ais-steps=300", "--ais-runs=24")
    if estimator == "exact":
        alone(*TRAIN, "--hidden=12", "--updates=50", "-o", "stack")
    job += ("--estimator", estimator)
    expected = figures(alone(*job))
    assert expected["method"] == estimator
    for count in (1, 2, 3, 5):
        assert figures(together((count, *job, CPU)).stdout) == expected


@pytest.mark.parametrize(
    "how", [("-o", "{}.csv"), ("--temperatures=3", "--shape=5x9", "-o", "{}.png")]
)
def test_samples_are_the_same(how):
    job = ("sample", "stack", "-n", "21", "--steps=10")
    alone(*job, *(word.format("alone") for word in how))
    together((5, *job, CPU, *(word.format("together") for word in how)))
    assert same(how[-1].format("alone"), how[-1].format("together"))


# ---- Stopping ----

LONG = (*TRAIN, "--hidden=21", "--updates=3000", "--method=pt", "--temperatures=3", "-k1")


def updates_in(path):
    if not Path(path).exists():
        return 0
    contents = Path(path).read_bytes()
    header = json.loads(contents[8 : 8 + int.from_bytes(contents[:8], "little")])
    return int(header["__metadata__"]["training.updates"])


def signal_the_last_rank(number):
    """Returns what the job printed. The last rank is a shell that notes its process."""
    job = (*LONG, CPU, "-o", "model", "--checkpoint=checkpoint", "--checkpoint-every=2")
    last = ("sh", "-c", 'echo $$ >pid && exec "$@"', "sh", HARMONIUM_MPI, *job)
    words = [*command((2, *job)), ":", "-n", "1", *last]
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        while updates_in("checkpoint") < 10:
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.001)
        os.kill(int(Path("pid").read_text()), number)
        printed = run.communicate(timeout=300)[1]
    assert run.returncode != 0
    assert not Path("model").exists()
    assert 10 <= updates_in("checkpoint") < 3000
    return printed


def test_a_killed_job_resumes_on_another_number_of_ranks():
    alone(*LONG, "-o", "alone")
    signal_the_last_rank(signal.SIGKILL)
    together((2, "train", "data.npy", CPU, "--resume=checkpoint", "-o", "model"))
    assert same("model", "alone")


def test_a_signal_to_one_rank_stops_all_at_a_checkpoint():
    alone(*LONG, "-o", "alone")
    lines = signal_the_last_rank(signal.SIGTERM).splitlines()
    said = f"Stopped after update {updates_in('checkpoint')}. To go on, run:"
    assert lines.count(said) == 1
    words = shlex.split(lines[lines.index(said) + 1])
    assert words[:3] == ["mpirun", "-n", "3"]
    words.remove("--checkpoint-every=2")
    subprocess.run(words, stdin=subprocess.DEVNULL, check=True, timeout=300)
    assert same("model", "alone")


# ---- Errors ----


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.npy": "none.npy"}, "rank 2: none.npy"),
        ({"data.npy": "valid.npy"}, "rank 2 has other data than rank 0"),
        ({"-k2": "-k3"}, "rank 2 has another -k than rank 0"),
        ({"--valid=valid.npy": "--valid=data.npy"}, "rank 2: the data of --valid differs"),
        ({"--valid=valid.npy": "--quiet"}, "rank 2: --valid differs from rank 0's"),
        ({CPU: "--device=opencl:99"}, "rank 2: there is no device opencl:99"),
    ],
)
def test_one_odd_rank_ends_all_with_one_message(change, message):
    job = (*JOBS["cd"], CPU, "--valid=valid.npy", "-o", "model")
    done = together((2, *job), (1, *(change.get(word, word) for word in job)), status=1)
    (line,) = messages(done)
    assert message in line
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((*TRAIN, "--hiden=3", "-o", "model"), 2, "--hidden"),
        (("train", "-", "-o", "model"), 2, "save it as a file"),
        (("transform", "stack", "data.npy", "-o", "a.npy"), 2, "run: harmonium transform"),
        ((*TRAIN, "-o", "nowhere/model"), 1, "nowhere/model"),
        ((*TRAIN, CPU, "--visible=gaussian", "--rate=100", "-o", "model"), 1, "diverged"),
    ],
)
def test_a_common_error_is_printed_once(arguments, status, message):
    (line,) = messages(together((3, *arguments), status=status))
    assert message in line


def test_a_failure_does_not_wait_for_a_rank_that_is_stuck(monkeypatch):
    # Open MPI 4.1.4's mpirun now and then crashes as it relays its own notice of MPI_Abort.
    monkeypatch.setenv("OMPI_MCA_orte_execute_quiet", "1")
    os.mkfifo("never")  # opening it waits for a writer
    job = ("train", "data.npy", CPU, "-o", "model", "--checkpoint=checkpoint")
    done = together((2, *job, "--resume=never"), (2, *job, "--resume=none"), status=1)
    (line,) = messages(done)
    assert "rank 2: cannot read none" in line
