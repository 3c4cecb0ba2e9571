"""Says what each row of the signature table is in Fortran: its procedures and their arguments.

The table's kinds are refined here into Fortran's, which both the C glue and the modules go by:

    int, aint, large, offset   integers; a size has become one of these
    narrow                     an address that MPI-1 holds in a default INTEGER
    data                       a buffer followed by its own count and datatype
    copied                     a buffer of a collective, a reduction or packed data
    region, location           memory that MPI keeps, and a mere address
    label                      a string whose leading blanks count
    absent                     argc and argv, which only C has
    weights, errcodes, truth, detached   see KINDS_BY_NAME
"""

from dataclasses import dataclass, replace
from functools import cached_property

from table import SIZES, Parameter, Row, parse_row, read_table

BUFFERS = {"data", "copied", "region", "location"}
TEXTS = {"string", "label", "argv", "argvs"}

INTEGERS = {"int": "int", "MPI_Aint": "aint", "MPI_Count": "large"}
KINDS_BY_NAME = {
    **dict.fromkeys(["attribute_val", "extra_state"], "aint"),
    **dict.fromkeys(["logical_true", "logical_false"], "truth"),
    **dict.fromkeys(["weights", "sourceweights", "destweights"], "weights"),
    "array_of_errcodes": "errcodes",
    "buffer_addr": "detached",
}
LABELLED = {"Comm_set_name", "Type_set_name", "Win_set_name", "Add_error_string"}
KEEPS_MEMORY = {"Buffer_attach", "Comm_attach_buffer", "Session_attach_buffer", "Win_attach",
                "Win_create"}

# MPICH has these in the module of types, so that both `mpi` and `mpi_f08` offer them.
OF_TYPES_MODULE = {"Status_f082f", "Status_f2f08"}

# C has no such function; see fortran/predefined.c.
SYNC_REG = parse_row("F_sync_reg(buffer buf)")


@dataclass(frozen=True)
class Procedure:
    row: Row
    chapter: str
    f08: bool
    wide: bool = False

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Those of the C function, in Fortran's kinds."""
        return [self.refined(each) for each in self.row.parameters if each.kind != "twin"]

    @cached_property
    def dummies(self) -> list[Parameter]:
        """Those that Fortran has too."""
        return [each for each in self.parameters if each.kind != "absent"]

    @property
    def result(self) -> str | None:
        """What C returns as a plain int comes in the place of ierror, as in MPICH."""
        return None if self.row.result == "int" else self.row.result

    @property
    def has_ierror(self) -> bool:
        """The standard gives MPI_Pcontrol none, but MPICH's mpi_f08 does."""
        lacks_it = self.result or self.row is SYNC_REG or (self.row.variadic and not self.f08)
        return not lacks_it

    def refined(self, parameter: Parameter) -> Parameter:
        name, kind, direction = parameter.name, parameter.kind, parameter.direction
        if kind == "address":
            direction = "out"
        if name in ("argc", "argv") and self.row.parameters[0].name == "argc":
            kind = "absent"
        elif name in KINDS_BY_NAME:
            kind = KINDS_BY_NAME[name]
        elif kind.endswith("buffer"):
            kind, direction = self.use_of(parameter), "in" if kind == "in_buffer" else "inout"
        elif kind in SIZES:
            kind = INTEGERS[SIZES[kind][self.wide]]
        elif kind == "string" and self.row.name in LABELLED:
            kind = "label"
        if kind == "aint" and "mpi1" in self.row.flags:
            kind = "narrow"
        return replace(parameter, kind=kind, direction=direction)

    def use_of(self, buffer: Parameter) -> str:
        name, parameters = self.row.name, self.row.parameters
        after = [each for each in parameters[parameters.index(buffer) + 1:]
                 if each.name != "partitions"]
        if name in KEEPS_MEMORY:
            return "region"
        if (self.chapter == "collective" and "cast" not in name) or name == "Reduce_local":
            return "copied"
        if [each.kind for each in after[:2]] in (["count", "datatype"], ["large", "datatype"]):
            return "data"
        return "copied" if name.startswith(("Pack", "Unpack")) else "location"

    def generic(self, prefix: str) -> str:
        """The name that a program calls. `prefix` is P or nothing."""
        name = prefix + self.row.function(False)
        has_callback = any("_function" in each.kind for each in self.parameters)
        return name if has_callback else name.removesuffix("_c")

    def specific(self, prefix: str) -> str:
        name = self.row.function(self.wide)
        if not self.f08 or self.row.name in OF_TYPES_MODULE:
            return prefix + name
        suffix = "_f08ts" if any(each.kind in BUFFERS for each in self.parameters) else "_f08"
        return (prefix + name.replace("_", "R_", 1) if prefix else name) + suffix

    def has_cptr_form(self) -> bool:
        """Whether NAME_cptr is the same with a TYPE(C_PTR) in place of an integer."""
        return not self.f08 and any(each.kind == "address" for each in self.parameters)


def procedures_of(row: Row, chapter: str) -> list[Procedure]:
    if row.flags & {"tool", "c_only", "unsupported"}:
        return []
    procedures = [] if row.name.endswith("_c") else [Procedure(row, chapter, False)]
    if "mpi1" not in row.flags:
        procedures.append(Procedure(row, chapter, True))
    # MPI_ADDRESS_KIND is MPI_COUNT_KIND, so a twin that differs only in that is no other procedure.
    if True in row.twins() and {"count", "displacement"} & {each.kind for each in row.parameters}:
        procedures.append(Procedure(row, chapter, True, True))
    return procedures


def read_procedures() -> dict[str, list[Procedure]]:
    return {chapter: [each for row in rows for each in procedures_of(row, chapter)]
            for chapter, rows in read_table("mpich").items()}
