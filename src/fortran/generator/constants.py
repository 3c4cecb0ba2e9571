"""Takes Fortran's constants from those of mpi.h, and writes them as each binding wants them."""

import re
from dataclasses import dataclass

from generate import NOTICE, SOURCES
from table import HANDLES, TYPES

INTEGER_MACRO = re.compile(r"#define (MPI_(?![TF]_)\w+) "
                           r"\(?(?:\((MPI_\w+)\))?(-?(?:0x)?[\da-f]+)\)?")
HANDLE_TYPES = [TYPES[kind] for kind in HANDLES]


@dataclass(frozen=True)
class Constant:
    name: str
    value: int
    type: str | None  # in C, unless that is int

    @property
    def is_handle(self) -> bool:
        return self.type in HANDLE_TYPES

    def integer_declaration(self) -> list[str]:
        """In two statements, which fit the lines of fixed form."""
        kind = 8 if self.type == "MPI_Offset" else 4  # whatever the program's default is
        return [f"integer({kind}) {self.name}", f"parameter ({self.name} = {self.value})"]

    def f08_declaration(self) -> list[str]:
        if not self.is_handle:
            return self.integer_declaration()
        return [f"type({self.type}), parameter :: {self.name} = {self.type}({self.value})"]


def read_constants() -> list[Constant]:
    own = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_OFFSET_KIND": 8,
           "MPI_STATUS_SIZE": 5, "MPI_SOURCE": 3, "MPI_TAG": 4, "MPI_ERROR": 5}
    constants = [Constant(name, value, None) for name, value in own.items()]
    heading = ""
    for line in (SOURCES / "abi/mpich/constants.h").read_text().splitlines():
        heading = line if line.startswith("/*") else heading
        if match := INTEGER_MACRO.fullmatch(line):
            name, value = match[1], (int(match[3], 0) + 2**31) % 2**32 - 2**31
            if name.startswith("MPI_MAX_"):
                value -= 1  # there is no terminator
            if "Attribute keys" in heading and name != "MPI_KEYVAL_INVALID":
                value += 1  # see fortran/attribute.c
            constants.append(Constant(name, value, match[2]))
    return constants


def handle_objects(constants: list[Constant]) -> str:
    """gfortran passes a constant of a derived type as an object in the constant's module."""
    lines = [f"EXPORT const int __mpi_f08_compile_constants_MOD_{each.name.lower()} = {each.value};"
             for each in constants if each.is_handle]
    return "\n".join([NOTICE, '#include "base/compiler.h"\n', *lines, ""])
