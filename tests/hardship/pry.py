"""Tries each way into a job as a user, and prints those that are open.

Usage: pry.py USER < PROCESSES_OF_THE_RANKS

It starts as root, to learn all that can be known of those processes and of their launchers. It
touches only their descriptors and sockets.
"""

import os
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

LISTENING, ACCEPTING = "0A", "00010000"


def descriptors(processes: set[str]) -> dict[Path, str]:
    found = {}
    for process in processes:
        for path in Path(f"/proc/{process}/fd").iterdir():
            try:
                found[path] = os.readlink(path)
            except FileNotFoundError:
                pass
    return found


def rows(table: str, inode_column: int, held: dict[Path, str]) -> list[list[str]]:
    lines = (line.split() for line in Path(f"/proc/net/{table}").read_text().splitlines())
    return [row for row in lines if f"socket:[{row[inode_column]}]" in held.values()]


def opens(path: Path) -> bool:
    path.open("rb").close()
    return True


def answers(family: socket.AddressFamily, address: str | tuple[str, int], words: bytes) -> bool:
    with socket.socket(family) as call:
        call.settimeout(30)
        call.connect(address)
        call.sendall(words)
        return bool(call.recv(1))


def ways_in(ranks: set[str]) -> list[tuple[str, Callable[[], bool]]]:
    parents = {Path(f"/proc/{rank}/stat").read_text().rpartition(") ")[2].split()[1]
               for rank in ranks}
    held = descriptors(ranks | parents)
    ways: list[tuple[str, Callable[[], bool]]] = []
    ways += [("private memory", partial(opens, Path(f"/proc/{rank}/mem"))) for rank in ranks]
    ways += [("shared memory", partial(opens, path)) for path in held if "memfd" in held[path]]
    ways += [("launcher", partial(answers, socket.AF_UNIX, "\0" + row[7][1:],
                                  b"cmd=claim rank=0\n"))
             for row in rows("unix", 6, held) if row[3] == ACCEPTING]
    ways += [("port", partial(answers, socket.AF_INET, ("127.0.0.1", int(row[1][-4:], 16)),
                              bytes(64)))
             for row in rows("tcp", 9, held) if row[3] == LISTENING]
    return ways


def main(user: int) -> None:
    ways = ways_in(set(sys.stdin.read().split()))
    assert len({name for name, _ in ways}) == 4
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    found = set()
    for name, attempt in ways:
        try:
            found |= {name} if attempt() else set()
        except (PermissionError, ConnectionResetError, BrokenPipeError):
            pass
    for name in sorted(found):
        print(name)


if __name__ == "__main__":
    main(int(sys.argv[1]))
