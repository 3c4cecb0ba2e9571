"""Kills one process of a job at a random moment, again and again, and checks that nothing is left.

Usage: kills.py ACTOR COUNT SEED
"""

import ctypes
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
PATIENCE = 10
IDLE = "(idle)"


def jobs(actor: str) -> dict[str, list[str]]:
    steps = [actor, "introduce", "pass=8", "pass=1000000", "barrier"]
    spawn = [actor, f"spawn={actor},answer"]
    apart = ["mpiexec", "-launcher", "fork", "-hosts"]
    return {
        "one host": ["mpiexec", "-n", "4", *steps],
        "script": ["mpiexec", "-n", "2", "sh", "-c", '"$@" || exit', "sh", *steps],
        "two hosts": [*apart, "a:2,b:2", *steps],
        "tree": [*apart, "a,b,c", "-fanout", "1", *steps],
        "spawn": ["mpiexec", "-n", "2", *spawn],
        "spawn alone": spawn,
    }


def descendants(process: int) -> list[int]:
    found = []
    try:
        for thread in os.listdir(f"/proc/{process}/task"):
            for child in Path(f"/proc/{process}/task/{thread}/children").read_text().split():
                found += [int(child), *descendants(int(child))]
    except OSError:
        pass
    return found


def read_about(process: int, name: str) -> str:
    try:
        return Path(f"/proc/{process}/{name}").read_text().replace("\0", " ")
    except OSError:
        return ""


def kill_alive(process: int) -> str:
    """Returns the command of the process, or nothing if it had begun to exit by itself. An agent
    that has no ranks below it is marked as idle."""
    try:
        handle = os.pidfd_open(process)
    except OSError:
        return ""
    try:
        signal.pidfd_send_signal(handle, signal.SIGSTOP)
        while (state := read_about(process, "stat").rpartition(") ")[2][:1]) not in "TZX":
            time.sleep(0.0001)
        command = read_about(process, "cmdline") if state == "T" else ""
        below = (read_about(child, "cmdline") for child in descendants(process))
        if "--agent" in command and not any("introduce" in words for words in below):
            command += IDLE
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        return command
    except ProcessLookupError:
        return ""
    finally:
        os.close(handle)


def await_end(job: "subprocess.Popen[bytes]") -> list[str]:
    """Returns the commands of the processes that outlast our patience, and ends those."""
    limit = time.monotonic() + PATIENCE
    while time.monotonic() < limit:
        try:
            if job.poll() is None or not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.002)
        except ChildProcessError:
            return []
    return [kill_alive(process) for process in descendants(os.getpid())]


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    with open("output", "wb") as output, open("errors", "wb") as errors:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)


def has_all_output() -> bool:
    """Each rank prints RANK/SIZE."""
    lines = Path("output").read_text().splitlines()
    return bool(lines) and f"/{len(lines)} " in lines[0]


def time_whole(command: list[str]) -> float:
    began = time.monotonic()
    job = start(command)
    if job.wait() or await_end(job):
        sys.exit(f"{command} fails by itself: {Path('errors').read_text()}")
    return time.monotonic() - began


def try_kill(command: list[str], delay: float, dice: random.Random) -> str:
    """Returns whom it killed, if anyone."""
    job = start(command)
    time.sleep(delay)
    process = dice.choice(descendants(os.getpid()))
    victim = kill_alive(process)
    left = await_end(job)
    # An agent that has delivered all, and said goodbye, is no longer part of the job.
    if victim.endswith(IDLE) and not job.returncode and has_all_output():
        victim = ""
    if left or (victim and not job.returncode):
        sys.exit(f"killed [{victim}] of {command} after {delay:.4f} s: status {job.returncode}, "
                 f"left {left}\n{Path('errors').read_text()}")
    if not victim or process == job.pid:
        return victim and "the first process"
    return "an agent" if "--agent" in victim or "--spawn-for" in victim else "a rank"


def main(actor: str, count: int, seed: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    dice = random.Random(seed)
    commands = list(jobs(actor).values())
    lengths = [min(time_whole(command), time_whole(command)) for command in commands]
    victims: Counter[str] = Counter()
    while sum(victims.values()) < count:
        kind = dice.randrange(len(commands))
        if victim := try_kill(commands[kind], dice.uniform(0, lengths[kind]), dice):
            victims[victim] += 1
    print("killed", dict(victims))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
