"""Writes mpif.h and the modules, by filling in the templates in fortran/modules.

They only declare things. Every symbol that they lead a program to import is defined in C.
"""

import textwrap
from pathlib import Path

from binding import BUFFERS, OF_TYPES_MODULE, SYNC_REG, TEXTS, Procedure, procedures_of
from constants import HANDLE_TYPES, Constant
from table import HANDLES, TYPES, Parameter, read_chapter

TEMPLATES = Path(__file__).resolve().parent.parent / "modules"

FORTRAN_TYPES = {
    **dict.fromkeys(BUFFERS, "type(*)"),
    **dict.fromkeys(TEXTS, "character(len=*)"),
    **dict.fromkeys(["logical", "truth"], "logical"),
    **dict.fromkeys(["address", "detached"], "type(c_ptr)"),
    "aint": "integer(MPI_ADDRESS_KIND)",
    "large": "integer(MPI_COUNT_KIND)",
    "offset": "integer(MPI_OFFSET_KIND)",
    "double": "real(c_double)",
    "pointer": "type(c_ptr), value",
    "MPI_F08_status": "type(MPI_Status)",
}
SHAPES = {"argv": "(*)", "argvs": "(count, *)", "range": "(3, *)", "MPI_Fint": "(*)",
          "MPI_F08_status": ""}

# A constant such as MPI_STATUS_IGNORE may stand for these, so none is INTENT(OUT).
WITHOUT_INTENT = {"status", "weights", "errcodes"}

# Their argument is INTENT(IN), though C's is not const.
ONLY_READING = {"Cancel", "Free_mem"}

# The standard's names where C's differ. A program may use them as keywords.
RENAMED = {"indx": "index"}

PREDEFINED_CALLBACKS = {
    **{f"{kind}_copy_attr_function": [f"{kind}_dup_fn", f"{kind}_null_copy_fn"]
       for kind in ("Comm", "Type", "Win")},
    **{f"{kind}_delete_attr_function": [f"{kind}_null_delete_fn"]
       for kind in ("Comm", "Type", "Win")},
    "Datarep_conversion_function": ["Conversion_fn_null"],
    "Datarep_conversion_function_c": ["Conversion_fn_null_c"],
}


def indented(lines: list[str], width: int = 2) -> list[str]:
    return [" " * width + line if line else "" for line in lines]


def type_of(parameter: Parameter, f08: bool) -> str:
    kind = parameter.kind
    if "_function" in kind:
        return f"procedure({kind})" if f08 else "external"
    if f08 and (kind in HANDLES or kind == "status"):
        return f"type({TYPES[kind]})"
    return FORTRAN_TYPES.get(kind, "integer")


def shape_of(parameter: Parameter, f08: bool) -> str:
    is_array = parameter.length is not None
    if parameter.kind == "status" and not f08:
        return "(MPI_STATUS_SIZE, *)" if is_array else "(MPI_STATUS_SIZE)"
    return SHAPES.get(parameter.kind, "(*)" if is_array else "")


def buffer_declaration(name: str, direction: str, f08: bool) -> list[str]:
    """TARGET tells gfortran that the address is kept, so that a later call may change the data."""
    if not f08:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"type(*), target :: {name}(*)"]
    intent = ", intent(in)" if direction == "in" else ""
    return [f"type(*){intent}, target, asynchronous :: {name}(..)"]


def declaration(procedure: Procedure, parameter: Parameter, cptr: bool) -> list[str]:
    """Only mpi_f08 states what a call sets: older programs may count on what it leaves alone."""
    name, f08 = RENAMED.get(parameter.name, parameter.name), procedure.f08
    kind = parameter.kind
    direction = "in" if procedure.row.name in ONLY_READING else parameter.direction
    if kind in BUFFERS or (kind == "detached" and not f08):
        return buffer_declaration(name, direction, f08)
    attributes = [type_of(parameter, f08)]
    if kind == "address" and not (f08 or cptr):
        attributes = [FORTRAN_TYPES["aint"]]
    if "_function" in kind or procedure.chapter == "callbacks" or kind == "truth":
        pass
    elif name == "extra_state":
        attributes.append("target")  # a callback may change it
    elif direction == "in" or (f08 and kind not in WITHOUT_INTENT):
        attributes.append(f"intent({direction})")
    return [f"{', '.join(attributes)} :: {name}{shape_of(parameter, f08)}"]


def interface_body(procedure: Procedure, name: str, in_module: bool = False) -> list[str]:
    """`in_module` gives the procedure the symbol of one that the module contains."""
    dummies = [RENAMED.get(each.name, each.name) for each in procedure.dummies]
    lines = [] if in_module else ["import"]
    for parameter in procedure.dummies:
        lines += declaration(procedure, parameter, name.endswith("_cptr"))
    if procedure.has_ierror and procedure.chapter != "callbacks":
        dummies.append("ierror")
        lines.append(f"integer{', optional, intent(out)' if procedure.f08 else ''} :: ierror")
    if procedure.result:
        lines.append(f"{FORTRAN_TYPES[procedure.result]} :: {name}")
    unit = "function" if procedure.result else "subroutine"
    head = textwrap.wrap(f"{'module ' * in_module}{unit} {name}({', '.join(dummies)})", 90)
    return [*(f"{line} &" for line in head[:-1]), head[-1], *indented(lines), f"end {unit}"]


def interface(name: str, bodies: list[str]) -> list[str]:
    return [f"interface {name}".strip(), *indented(bodies), "end interface"]


def old_interfaces(procedure: Procedure, prefix: str) -> list[str]:
    """A generic interface would insist on the rank of each array, so few are."""
    name = procedure.specific(prefix)
    if procedure.row.variadic:
        return [f"external {name}"]
    if not procedure.has_cptr_form():
        return interface("", interface_body(procedure, name))
    return interface(name, interface_body(procedure, name) +
                     interface_body(procedure, f"{name}_cptr"))


def f08_interfaces(procedure: Procedure, prefix: str) -> list[str]:
    name = procedure.specific(prefix)
    if procedure.row.name in OF_TYPES_MODULE:
        return interface("", interface_body(procedure, name, True))
    return interface(procedure.generic(prefix), interface_body(procedure, name))


def callback_interfaces() -> list[str]:
    lines = []
    for row in read_chapter(TEMPLATES / "callbacks.txt"):
        procedure, name = Procedure(row, "callbacks", True), row.function(False)
        lines += ["abstract interface", *indented(interface_body(procedure, name)), "end interface"]
        for predefined in PREDEFINED_CALLBACKS.get(row.name, []):
            lines += interface("", interface_body(procedure, f"MPI_{predefined}", True))
    return lines


def template(name: str, **parts: list[str]) -> str:
    """Each part takes the indentation of the line that names it."""
    lines = []
    for line in (TEMPLATES / name).read_text().splitlines():
        word = line.strip()
        is_part = word.startswith("$") and word[1:] in parts
        lines += indented(parts[word[1:]], line.index("$")) if is_part else [line]
    return "\n".join([*lines, ""])


def handle_types() -> list[str]:
    lines = []
    for name in HANDLE_TYPES:
        lines += [f"type, bind(C), public :: {name}", "  integer(c_int) :: MPI_VAL", "end type"]
        handle = f"type({name})"
        for operator, test in (("==", "eq"), ("/=", "neq")):
            for form, left, right in ((test, handle, handle), (f"f08_{test}_f", handle, "integer"),
                                      (f"f_{test}_f08", "integer", handle)):
                lines += interface(f"operator({operator})", [
                    f"module elemental logical function {name}_{form}(left, right)",
                    f"  {left}, intent(in) :: left",
                    f"  {right}, intent(in) :: right",
                    "end function"])
    return lines


def sizeof_interface() -> list[str]:
    types = {"character": "character(len=*)", "logical": "logical"}
    types |= {f"xint{8 * kind}": f"integer({kind})" for kind in (1, 2, 4, 8)}
    types |= {f"x{base}{8 * kind}": f"{base}({kind})"
              for base in ("real", "complex") for kind in (4, 8, 16)}
    return interface("MPI_Sizeof", [line for name, declared in types.items() for line in (
        f"module subroutine MPI_Sizeof_{name}(x, size, ierror)",
        f"  {declared} :: x(..)",
        "  integer, intent(out) :: size",
        "  integer, optional, intent(out) :: ierror",
        "end subroutine")])


def old_constants(constants: list[Constant]) -> list[str]:
    lines = [line for each in constants for line in each.integer_declaration()]
    return lines + (TEMPLATES / "common.f90.in").read_text().splitlines()


def header(constants: list[Constant]) -> str:
    return template("mpif.h.in", constants=old_constants(constants))


def modules(constants: list[Constant], procedures: list[Procedure]) -> str:
    old, f08, of_types = [], [], []
    for prefix in ("", "P"):
        for each in procedures + procedures_of(SYNC_REG, ""):
            if "extension" in each.row.flags:  # as in mpi.h
                continue
            if each.row.name in OF_TYPES_MODULE:
                of_types += f08_interfaces(each, prefix) if each.f08 else []
            elif each.f08:
                f08 += f08_interfaces(each, prefix)
            else:
                old += old_interfaces(each, prefix)
    return template(
        "modules.f90.in", handle_types=handle_types(), status_conversions=of_types,
        sizeof=sizeof_interface(),
        f08_constants=[line for each in constants for line in each.f08_declaration()],
        callbacks=callback_interfaces(), f08_interfaces=f08,
        old_constants=old_constants(constants), old_interfaces=old)
