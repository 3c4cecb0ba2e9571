"""Reads the signature table, whose syntax README.md describes."""

import re
from dataclasses import dataclass
from pathlib import Path

HANDLES = {
    "comm": "Comm",
    "datatype": "Datatype",
    "errhandler": "Errhandler",
    "file": "File",
    "group": "Group",
    "info": "Info",
    "message": "Matched",
    "op": "Op",
    "request": "Request",
    "session": "Session",
    "win": "Win",
}

# The C type of a size in the plain function, and in its twin.
SIZES = {
    "count": ("int", "MPI_Count"),
    "displacement": ("int", "MPI_Aint"),
    "span": ("MPI_Aint", "MPI_Count"),
}

TYPES = {
    **dict.fromkeys(["int", "rank", "tag", "logical", "index", "range"], "int"),
    **dict.fromkeys(["out_buffer", "buffer", "pointer", "address"], "void *"),
    **{kind: f"MPI_{kind.title()}" for kind in [*HANDLES, "aint", "offset", "status"]},
    "large": "MPI_Count",
    "double": "double",
    "twin": "bool",
    "in_buffer": "const void *",
    "string": "char",
    "argv": "char **",
    "argvs": "char ***",
}

FLAGS = {"hot", "anytime", "tool", "on_file", "single", "bare", "mpich", "standard"}
FLAGS |= {"extension", "unsupported", "c_only", "mpi1"}

ROW = re.compile(r"(\w+)\((.*?)(, \.\.\.)?\)(?: -> (\w+))?((?: \w+)*)(?: = (\w+))?"
                 r"(?: \| (\w+))?")
PARAMETER = re.compile(r"(?:(out|inout) )?(?:(raw|any) )?(\w+)(\?)? (\w+)(?:\[(\w*)\])?")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    direction: str  # in, out or inout
    raw: bool
    generic: bool
    optional: bool
    length: str | None  # None for a scalar, and empty where no parameter gives it


@dataclass(frozen=True)
class Row:
    name: str
    parameters: list[Parameter]
    variadic: bool
    result: str | None
    flags: set[str]
    body: str
    stand_in: str | None

    def twins(self) -> list[bool]:
        """For each function that the row stands for, whether it is the wide one."""
        has_size = any(parameter.kind in SIZES for parameter in self.parameters)
        return [False, True] if has_size and "single" not in self.flags else [False]

    def passed(self) -> list[Parameter]:
        """The parameters that are checked and reach the body."""
        return [] if "bare" in self.flags else self.parameters

    def function(self, wide: bool) -> str:
        prefix = "MPIX" if "extension" in self.flags else "MPI"
        return f"{prefix}_{self.name}_c" if wide else f"{prefix}_{self.name}"

    def is_in(self, abi: str) -> bool:
        return abi in self.flags or not self.flags & {"mpich", "standard"}


def kind_type(kind: str, wide: bool = False) -> str:
    if kind in SIZES:
        return SIZES[kind][wide]
    return f"{kind} *" if "_function" in kind else TYPES.get(kind, kind)


def parse_parameter(text: str) -> Parameter:
    match = PARAMETER.fullmatch(text)
    if not match:
        raise ValueError(f"cannot read the parameter '{text}'")
    direction, mode, kind, optional, name, length = match.groups()
    if kind not in TYPES and kind not in SIZES and not kind.startswith("MPI_"):
        raise ValueError(f"'{kind}' is not a kind")
    raw, generic = mode == "raw", mode == "any"
    return Parameter(name, kind, direction or "in", raw, generic, bool(optional), length)


def parse_row(text: str) -> Row:
    match = ROW.fullmatch(text)
    if not match:
        raise ValueError("cannot read the row")
    name, listed, variadic, result, flags, body, stand_in = match.groups()
    for flag in set(flags.split()) - FLAGS:
        raise ValueError(f"'{flag}' is not a flag")
    parameters = [parse_parameter(part.strip()) for part in listed.split(",") if part]
    if "unsupported" in flags.split():
        flags, body = f"{flags} extension anytime bare", "mpi_unsupported"
    if "extension" in flags.split():
        flags += " mpich"
    body = body or f"mpi_{name.lower()}"
    return Row(name, parameters, bool(variadic), result, set(flags.split()), body, stand_in)


def read_chapter(path: Path) -> list[Row]:
    rows = []
    text = re.sub(r"#.*", "", path.read_text())
    for line in filter(str.strip, re.sub(r"\n +", " ", text).splitlines()):
        try:
            rows.append(parse_row(" ".join(line.split())))
        except ValueError as error:
            raise SystemExit(f"{path}: {error}: {line}") from None
    return rows


def read_table(abi: str) -> dict[str, list[Row]]:
    """The rows that the ABI has, by chapter."""
    return {
        path.stem: [row for row in read_chapter(path) if row.is_in(abi)]
        for path in sorted(Path(__file__).parent.glob("*.txt"))
    }
