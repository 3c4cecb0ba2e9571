"""Runs dunlin-bench on each library in turn, round after round, and then beside the OSU programs.

    measure.py BUILD_TREE PEERS FOLDER

It leaves GROUP.RUNNER.ROUND.json and osu.json in FOLDER. Dunlin has nothing set but the link; the
peers have their best settings. Rounds are short, so that all meet the same drift of the machine.
"""
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD, PEERS, FOLDER = map(Path, sys.argv[1:4])
BENCH = str(BUILD / "bin/dunlin-bench")
SECONDS = float(os.environ.get("COMPARE_SECONDS", 210))
SECONDS_FOR_ROUNDS, SECONDS_FOR_OSU = 0.8 * SECONDS, 0.1 * SECONDS
SECONDS_FOR_JOB, SECONDS_FOR_RESULT = 15, 0.02


@dataclass
class Runner:
    label: str
    launcher: list[str]
    program: str = BENCH


def dunlin(flags: str = "") -> Runner:
    return Runner("Dunlin", [str(BUILD / "bin/mpiexec"), *flags.split()])


def open_mpi(flags: str, label: str = "Open MPI") -> Runner:
    launcher = [str(PEERS / "openmpi/bin/mpiexec"), "--allow-run-as-root", "--oversubscribe"]
    return Runner(label, launcher + flags.split(), str(FOLDER / "for-openmpi"))


def hydra(package: str, label: str, settings: str) -> Runner:
    """A library of MPICH's ABI, put under the binary that was built for Dunlin."""
    root = PEERS / package
    launcher = [f"{root}/bin/mpiexec", "-genv", "LD_PRELOAD", f"{root}/lib/libmpi.so"]
    if package == "impi":  # it binds by itself
        launcher = ["env", f"I_MPI_ROOT={root}", f"PATH={root}/bin:{os.environ['PATH']}",
                    f"FI_PROVIDER_PATH={root}/lib", *launcher,
                    "-genv", "LD_LIBRARY_PATH", f"{root}/lib"]
    else:
        launcher += ["-bind-to", "core"]
    for setting in settings.split():
        launcher += ["-genv", *setting.split("=")]
    return Runner(label, launcher)


BOUND, OB1 = "--bind-to core", "--mca pml ob1 --mca btl"
MVAPICH = hydra("mvapich", "MVAPICH", "")
SIZES = "256,4K,64K,1M,4M"

# Name: ranks, tests and runners.
GROUPS = {
    "host": (2, f"""latency:8,{SIZES} bandwidth:{SIZES} bibandwidth:4K,4M rate rate-unbatched
                put-latency get-latency put:64K get:64K barrier bcast:8,1M reduce:8,1M
                allreduce:8,8K,1M allgather:1K alltoall:1K,1M overlap-send overlap-receive
                solver --grid 128""", [
        dunlin(),
        open_mpi(f"{BOUND} {OB1} self,sm"),
        open_mpi(f"{BOUND} --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any",
                 "Open MPI, UCX"),
        hydra("mpich", "MPICH", "MPIR_CVAR_CH4_CMA_ENABLE=1"),
        MVAPICH,
        hydra("impi", "Intel MPI", "I_MPI_FABRICS=shm")]),
    "tcp": (2, """latency:8,64K bandwidth:1K,1M bibandwidth:1M rate rate-unbatched allreduce:8,1M
               overlap-receive""", [
        dunlin("-genv DUNLIN_TRANSPORTS tcp"),
        open_mpi(f"{BOUND} {OB1} self,tcp --mca btl_tcp_if_include lo --mca coll ^sm,xhc,han"),
        hydra("mpich", "MPICH, UCX", "MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp UCX_NET_DEVICES=lo"),
        hydra("mpich", "MPICH, libfabric",
              "MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp"),
        hydra("impi", "Intel MPI",
              "I_MPI_FABRICS=ofi FI_PROVIDER=tcp I_MPI_COLL_INTRANODE=pt2pt")]),
    # MPICH and MVAPICH cannot be told to yield, and take a time slice for each step.
    "crowd": (4 * len(os.sched_getaffinity(0)), "barrier bcast:64K allreduce:8,1M alltoall:1K", [
        dunlin(),
        open_mpi(f"--bind-to none {OB1} self,sm --mca mpi_yield_when_idle 1"),
        hydra("impi", "Intel MPI", "I_MPI_FABRICS=shm I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1")]),
}

# Our test, its size, OSU's program, its rounds, and the column of its last line. Column 3 of a
# collective is the slowest rank's time, and column 2 of osu_mbw_mr is messages a second.
OSU_CASES = [
    ("latency", 8, "osu_latency", 50000, 1),
    ("latency", 1 << 20, "osu_latency", 300, 1),
    ("bandwidth", 4096, "osu_bw", 1000, 1),
    ("bandwidth", 1 << 20, "osu_bw", 10, 1),
    ("bibandwidth", 1 << 16, "osu_bibw", 80, 1),
    ("rate", 8, "osu_mbw_mr", 5000, 2),
    ("put", 1 << 16, "osu_put_bw", 100, 1),
    ("get", 1 << 16, "osu_get_bw", 100, 1),
    ("allreduce", 8192, "osu_allreduce", 5000, 3),
    ("alltoall", 1024, "osu_alltoall", 20000, 3),
]


def launch(runner: Runner, ranks: int, command: list[str]) -> str | None:
    """The job's output. A peer's failure is reported and passed over; Dunlin's ends it all."""
    with subprocess.Popen([*runner.launcher, "-n", str(ranks), *command], text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, start_new_session=True) as job:
        try:
            output, _ = job.communicate(timeout=SECONDS_FOR_JOB)
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGTERM)
            output = job.communicate()[0] + f"\nIt took over {SECONDS_FOR_JOB} s."
    if job.returncode:
        print(f"compare: {runner.label} failed in {command[0]}:\n{output[-600:]}", file=sys.stderr)
        if runner.label == "Dunlin":
            sys.exit(1)
    return None if job.returncode else output


def bench(runner: Runner, ranks: int, tests: str, file: Path) -> bool:
    output = launch(runner, ranks, [runner.program, *tests.split(), "--label", runner.label,
                                    "--time", str(SECONDS_FOR_RESULT), "--output", str(file)])
    if output is None:
        file.unlink(missing_ok=True)
    return output is not None


def rounds_within(seconds: float) -> Iterator[int]:
    """Counts for as long as another round like those so far would fit."""
    started, done = time.monotonic(), 0
    while not done or (time.monotonic() - started) * (done + 1) / done < seconds:
        yield done
        done += 1


def race() -> None:
    for turn in rounds_within(SECONDS_FOR_ROUNDS):
        print(f"round {turn + 1}", file=sys.stderr)
        for group, (ranks, tests, runners) in GROUPS.items():
            for index, runner in enumerate(runners):
                bench(runner, ranks, tests, FOLDER / f"{group}.{index}.{turn}.json")


def beside_osu(runner: Runner) -> Iterator[dict[str, object]]:
    """Each figure of ours, with the one that OSU gave straight after it on the same library."""
    programs = {path.name: path for path in (PEERS / "mvapich/libexec").rglob("osu_*")}
    file = FOLDER / "scratch"
    print(f"OSU on {runner.label}", file=sys.stderr)
    for _ in rounds_within(SECONDS_FOR_OSU):
        for test, size, program, rounds, column in OSU_CASES:
            flags = f"-m {size}:{size} -i {rounds} -x {rounds // 3}" + " -f" * (column == 3)
            if bench(runner, 2, f"{test}:{size}", file) and (
                    output := launch(runner, 2, [str(programs[program]), *flags.split()])):
                line = next(row for row in output.splitlines() if row.startswith(f"{size} "))
                yield {**json.loads(file.read_text())["results"][0], "library": runner.label,
                       "program": program,
                       "theirs": float(line.split()[column]) / (1e6 if test == "rate" else 1)}
    file.unlink(missing_ok=True)


race()
(FOLDER / "osu.json").write_text(json.dumps([*beside_osu(dunlin()), *beside_osu(MVAPICH)]))
