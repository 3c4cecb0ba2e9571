"""Writes one ABI's mpi.h, the prototypes of the bodies, and a file of entries for each chapter.

Usage: generate.py ABI HEADER DIRECTORY

The output only declares things and calls the helpers of mpi/entry.h, which hold the logic.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from table import HANDLES, SIZES, Parameter, Row, kind_type, read_table

SOURCES = Path(__file__).resolve().parent.parent
NOTICE = "/* Generated from src/mpi/signatures. */\n"


@dataclass
class Passage:
    """How one argument gets from the entry to the body, and its result back."""

    type: str
    argument: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def declare(c_type: str, name: str) -> str:
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"


def public_type(parameter: Parameter, wide: bool = False) -> str:
    base = kind_type(parameter.kind, wide)
    if parameter.kind == "range":
        return "Range *"
    if parameter.direction != "in":
        return declare(base, "*")
    if parameter.length is not None or parameter.kind in ("string", "status"):
        return declare(f"const {base}", "*")
    return base


def public_parameter(parameter: Parameter, wide: bool) -> str:
    if parameter.kind == "range":
        return f"int {parameter.name}[][3]"
    # Arrays are pointers, or GCC would warn of a constant such as MPI_UNWEIGHTED passed for one.
    return declare(public_type(parameter, wide), parameter.name)


def public_parameters(row: Row) -> list[Parameter]:
    return [parameter for parameter in row.parameters if parameter.kind != "twin"]


def parameter_list(row: Row, wide: bool) -> str:
    return ", ".join(public_parameter(each, wide) for each in public_parameters(row)) or "void"


def prototype(row: Row, wide: bool, prefix: str) -> str:
    parameters = parameter_list(row, wide) + (", ..." if row.variadic else "")
    return f"{kind_type(row.result or 'int')} {prefix}{row.function(wide)}({parameters})"


def checks(parameter: Parameter) -> list[str]:
    """What is checked before anything is read through the argument."""
    name, kind, direction = parameter.name, parameter.kind, parameter.direction
    if parameter.raw or parameter.length == "" or (parameter.optional and kind not in HANDLES):
        return []
    if parameter.length:
        helper = "check_statuses" if kind == "status" else "check_array"
        return [f'TRY({helper}({name}, {parameter.length}, "{name}"));']
    if kind == "status":
        helper = "check_status_or_ignore" if direction == "out" else "check_status"
    elif direction != "in" or kind in ("string", "address"):
        helper = "check_pointer"
    elif kind == "count":
        helper = "check_count"
    else:
        return []
    return [f'TRY({helper}({name}, "{name}"));']


def pass_handle(parameter: Parameter) -> Passage:
    name, kind, direction = parameter.name, parameter.kind, parameter.direction
    passage = Passage(f"{HANDLES[kind]} *", f"{name}_", [f"{HANDLES[kind]} *{name}_ = NULL;"])
    if direction != "out":
        helper = "RESOLVE_OR_NULL" if parameter.optional else "RESOLVE"
        handle = name if direction == "in" else f"*{name}"
        passage.before.append(f"TRY({helper}({kind}, {handle}, &{name}_));")
    if direction != "in":
        passage.type, passage.argument = f"{passage.type}*", f"&{name}_"
        helper = "STORE_NEW" if direction == "out" else "STORE"
        passage.after.append(f"{helper}({kind}, {name}, {name}_, failure);")
    elif parameter.generic:
        passage.type, passage.argument = "Object *", f"(Object *){name}_"
    return passage


def pass_size(parameter: Parameter) -> Passage:
    name = parameter.name
    if parameter.length is not None:
        return Passage("Counts", f"COUNTS_OF({name})")
    if parameter.direction == "in":
        return Passage("MPI_Count", name)
    first = f"*{name}" if parameter.direction == "inout" else "0"
    store = f"store_size(COUNTS_OF({name}), {name}_, failure);"
    return Passage("MPI_Count *", f"&{name}_", [f"MPI_Count {name}_ = {first};"], [store])


def pass_argument(row: Row, parameter: Parameter, wide: bool = False) -> Passage:
    if parameter.kind == "twin":
        return Passage("bool", str(wide).lower())
    if parameter.kind in SIZES:
        return pass_size(parameter)
    if parameter.kind in HANDLES and row.result:
        return Passage("uint32_t", f"HANDLE_VALUE({parameter.name})")
    if parameter.kind in HANDLES and not parameter.raw and parameter.length is None:
        return pass_handle(parameter)
    return Passage(public_type(parameter), parameter.name)


def body_prototype(row: Row) -> str:
    result = "uint32_t" if row.result in HANDLES else kind_type(row.result or "int")
    parameters = [declare(pass_argument(row, each).type, each.name) for each in row.passed()]
    return f"{result} {row.body}({', '.join(parameters) or 'void'});"


def body_call(row: Row, wide: bool) -> str:
    arguments = [pass_argument(row, each, wide).argument for each in row.passed()]
    return f"{row.body}({', '.join(arguments)})"


def error_target(row: Row) -> Parameter | None:
    """The argument whose error handler hears of a failure."""
    given = [each for each in row.parameters if each.direction != "out"]
    owners = [each for each in given if each.kind in ("comm", "win", "file", "session")]
    handlers = [each for each in given if each.kind == "errhandler" and each.direction == "in"]
    return next(iter(owners + handlers), None)


def target_expression(row: Row) -> str:
    target = error_target(row)
    if "on_file" in row.flags:
        return "TARGET(KIND_FILE, MPI_FILE_NULL)"
    if not target:
        return "TARGET(KIND_COMM, MPI_COMM_NULL)"
    helper = "TARGET" if target.direction == "in" else "TARGET_AT"
    return f"{helper}(KIND_{target.kind.upper()}, {target.name})"


def function(head: str, statements: list[str]) -> str:
    return head + "\n{\n" + "".join(f"    {statement}\n" for statement in statements) + "}\n"


def guarded(row: Row, parameter: Parameter, statement: str) -> str:
    """The statement, changed to call the row's stand-in if it refuses the argument."""
    target = error_target(row)
    if not row.stand_in or not target or parameter == target:
        return statement
    return statement.replace("TRY(", f"TRY_OR_STAND_IN({row.stand_in}, {target.name}_, ")


def checked_call(row: Row, wide: bool) -> str:
    """A function that checks the arguments, calls the body and stores the results."""
    before = [f"(void){each.name};" for each in row.parameters if each not in row.passed()]
    after = []
    if "anytime" not in row.flags:
        before.append(f"TRY({'check_tool_active' if 'tool' in row.flags else 'check_active'}());")
    for parameter in sorted(row.passed(), key=lambda each: each != error_target(row)):
        passage = pass_argument(row, parameter, wide)
        before += [guarded(row, parameter, each) for each in checks(parameter) + passage.before]
        after += passage.after
    statements = [*before, f"int failure = {body_call(row, wide)};", *after, "return failure;"]
    head = f"static inline int checked_{row.function(wide)}({parameter_list(row, wide)})"
    return function(head, statements)


def entry(row: Row, wide: bool) -> str:
    name = row.function(wide)
    call = f"checked_{name}({', '.join(each.name for each in public_parameters(row))})"
    if row.result in HANDLES:
        statements = [f"return HANDLE_OF({kind_type(row.result)}, {body_call(row, wide)});"]
    elif row.result:
        statements = [f"return {body_call(row, wide)};"]
    elif "tool" in row.flags:
        statements = ["entry_begin();", f"return entry_end_tool({call});"]
    else:
        target = f"Target target = {target_expression(row)};"
        statements = [target, "entry_begin();", f'return entry_end({call}, "{name}", target);']
    head = ("FLATTEN " if "hot" in row.flags else "") + prototype(row, wide, "P")
    head = ("EXPORT " if "extension" in row.flags else "") + head
    checked = "" if row.result else checked_call(row, wide)
    return f"{checked}{function(head, statements)}WEAK_ALIAS({name});\n"


def public_header(abi: str, rows: list[Row]) -> str:
    def prototypes(prefix: str) -> str:
        return "\n".join(f"{prototype(row, wide, prefix)};" for row in rows for wide in row.twins())

    return Template((SOURCES / "abi/mpi.h.in").read_text()).substitute(
        constants=(SOURCES / "abi" / abi / "constants.h").read_text(),
        callbacks=(SOURCES / "abi/callbacks.h").read_text(),
        functions=prototypes(""),
        profiling=prototypes("P"),
    )


def bodies_header(rows: list[Row]) -> str:
    first_rows = {row.body: row for row in reversed(rows)}
    lines = [body_prototype(row) for row in reversed(first_rows.values())]
    lines += sorted({f"void {row.stand_in}({HANDLES[target.kind]} *{target.name}, int error);"
                     for row in rows if row.stand_in and (target := error_target(row))})
    return "\n".join([NOTICE, "#pragma once", '#include "mpi/call.h"', *lines, ""])


def entries_file(rows: list[Row]) -> str:
    entries = [entry(row, wide) for row in rows for wide in row.twins()]
    return "\n".join([NOTICE, '#include "mpi/bodies.h"', '#include "mpi/entry.h"\n', *entries])


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(abi: str, header: str, directory: str) -> None:
    table = read_table(abi)
    rows = [row for chapter in table.values() for row in chapter]
    declared = [row for row in rows if "extension" not in row.flags]
    write_if_changed(Path(header), public_header(abi, declared))
    write_if_changed(Path(directory, "mpi/bodies.h"), bodies_header(rows))
    for name, chapter in table.items():
        write_if_changed(Path(directory, f"{name}.c"), entries_file(chapter))


if __name__ == "__main__":
    main(*sys.argv[1:])
