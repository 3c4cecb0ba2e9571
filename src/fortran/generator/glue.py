"""Writes Fortran's procedures in C. They only call the helpers of fortran/glue.h and one function.

mpi_x calls MPI_X and pmpi_x calls PMPI_X, so a profiler in either language sees each call once.
"""

from dataclasses import dataclass, field

from binding import BUFFERS, OF_TYPES_MODULE, TEXTS, Procedure
from generate import NOTICE, declare, error_target, function, prototype
from table import HANDLES, Parameter, kind_type

ADAPTERS = {
    **{f"{kind}_{action}": f"adapt_{action}" for kind in ("Comm", "Type", "Win")
       for action in ("create_keyval", "get_attr", "set_attr")},
    **{name: f"adapt_{name.lower()}" for name in (
        "Comm_spawn", "Comm_spawn_multiple", "Grequest_start", "Info_get", "Info_get_string",
        "Register_datarep", "Register_datarep_c", "Session_get_nth_pset")},
    "Attr_get": "adapt_get_narrow_attr",
    "Attr_put": "adapt_set_narrow_attr",
    "Keyval_create": "adapt_create_narrow_keyval",
}

# The type that an argument points to, where that is not C's for the kind.
POINTEES = {
    **dict.fromkeys([*HANDLES, "narrow", "weights", "errcodes", "truth"], "int"),
    **dict.fromkeys([*BUFFERS, "range", "address", "detached"], "void"),
    **dict.fromkeys(TEXTS, "char"),
}

# Kinds for which one helper turns Fortran's pointer into C's.
FILTERS = {"status": "status_in", "weights": "weights_in", "errcodes": "errcodes_in"}


@dataclass
class Call:
    """A call of C, and the statements around it."""

    arguments: dict[str, str] = field(default_factory=dict)  # by the parameter's name
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def through_local(self, name: str, c_type: str, first: str, afterwards: str) -> str:
        self.before.append(f"{declare(c_type, name)}_ = {first};")
        self.after.append(afterwards)
        return f"&{name}_"

    def made_in_frame(self, name: str, c_type: str, value: str) -> str:
        self.before.append(f"{declare(c_type, name)}_ = {value};")
        return f"{name}_"


def pointee(procedure: Procedure, parameter: Parameter) -> str:
    if "_function" in parameter.kind:
        return "Procedure"
    if parameter.kind in BUFFERS and procedure.f08:
        return "const Descriptor"
    return POINTEES.get(parameter.kind) or kind_type(parameter.kind)


def pass_buffer(call: Call, procedure: Procedure, buffer: Parameter) -> str:
    name, kind = buffer.name, buffer.kind
    if not procedure.f08:
        return f"region_in({name})" if kind == "region" else f"buffer_in({name})"
    if kind == "location":
        return f"f08_buffer_in({name}->first)"
    if kind == "region":
        return call.made_in_frame(name, "void *", f"f08_region_in(&frame, {name})")
    if kind == "copied":
        comes_back = str(buffer.direction != "in").lower()
        return call.made_in_frame(name, "void *", f"contiguous_in(&frame, {name}, {comes_back})")
    after = [each.name for each in procedure.parameters[procedure.parameters.index(buffer) + 1:]]
    partitions = f"*{after.pop(0)}" if after[0] == "partitions" else "1"
    count, datatype = after[:2]
    data = call.made_in_frame(
        name, "Data", f"data_in(&frame, {name}, {partitions}, *{count}, *{datatype})")
    call.arguments |= {count: f"{data}.count", datatype: f"{data}.type"}
    return f"{data}.address"


def pass_result(call: Call, procedure: Procedure, parameter: Parameter) -> str:
    """For a parameter that the call sets."""
    name, kind = parameter.name, parameter.kind
    if kind == "string":
        call.before.append(f"TextRoom {name}_;")
        call.after.append(f"text_out({name}, {name}_length, {name}_, !failure);")
        return f"{name}_"
    if kind == "detached":
        store = f"detached_out({name}, {name}_);" if procedure.f08 else f"(void){name};"
        return call.through_local(name, "void *", "NULL", store)
    if kind == "index" and parameter.length:
        call.before.append("*outcount = 0;")
        call.after.append(f"indices_out({name}, *outcount);")
    if parameter.length is not None:
        return name
    if kind == "file":
        first = "MPI_FILE_NULL" if parameter.direction == "out" else f"file_in(*{name})"
        return call.through_local(name, "MPI_File", first, f"file_out({name}, {name}_);")
    if kind == "logical":
        return call.through_local(name, "int", "false", f"logical_out({name}, {name}_);")
    if kind == "index":
        return call.through_local(name, "int", "MPI_UNDEFINED", f"index_out({name}, {name}_);")
    if kind == "narrow":
        store = f"failure = narrow_out({name}, {name}_, failure);"
        return call.through_local(name, "MPI_Aint", "0", store)
    return name


def pass_argument(call: Call, procedure: Procedure, parameter: Parameter) -> str:
    name, kind = parameter.name, parameter.kind
    if kind == "absent":
        return "0"
    if kind in BUFFERS:
        return pass_buffer(call, procedure, parameter)
    if kind in FILTERS:
        return f"{FILTERS[kind]}({name})"
    if "_function" in kind:
        return f"({kind} *){name}"
    if kind == "narrow" and parameter.length is not None:
        return call.made_in_frame(name, "MPI_Aint *", f"displacements_in(&frame, {name}, *count)")
    if parameter.direction != "in":
        return pass_result(call, procedure, parameter)
    if kind in ("string", "label"):
        helper = "text_in" if kind == "string" else "label_in"
        return call.made_in_frame(name, "char *", f"{helper}(&frame, {name}, {name}_length)")
    if kind == "truth" or parameter.length is not None:
        return name
    return f"file_in(*{name})" if kind == "file" else f"*{name}"


def frame_opening(procedure: Procedure) -> str:
    target = error_target(procedure.row)
    if "on_file" in procedure.row.flags:
        owner = "KIND_FILE, 0"
    elif target:
        owner = f"KIND_{target.kind.upper()}, *{target.name}"
    else:
        owner = "KIND_COMM, MPI_COMM_NULL"
    return f'Frame frame = FRAME("{procedure.row.function(procedure.wide)}", {owner});'


def lengths(procedure: Procedure) -> list[str]:
    return [f"{each.name}_length" for each in procedure.dummies if each.kind in TEXTS]


def statements(procedure: Procedure, prefix: str) -> list[str]:
    row = procedure.row
    callee = prefix + row.function(procedure.wide)
    if row.name in ADAPTERS:
        arguments = [callee, *(each.name for each in procedure.dummies), *lengths(procedure)]
        if "spawn" in row.name:  # MPICH keeps an argument's leading blanks in mpi_f08 only
            arguments.append("label_in" if procedure.f08 else "text_in")
        return [f"error_out(ierror, {ADAPTERS[row.name]}({', '.join(arguments)}));"]
    call = Call()
    for parameter in procedure.parameters:
        if parameter.name not in call.arguments:
            call.arguments[parameter.name] = pass_argument(call, procedure, parameter)
    text = f"{callee}({', '.join(call.arguments[each.name] for each in procedure.parameters)})"
    if not procedure.has_ierror:
        return [f"return {text};" if row.result else f"{text};"]
    if any("&frame" in each for each in call.before):
        has_request = any(each.kind == "request" for each in procedure.parameters)
        call.before.insert(0, frame_opening(procedure))
        call.after.insert(0, f"frame_end(&frame, failure, {'request' if has_request else 'NULL'});")
        text = f"FRAME_CALL(frame, {text})"
    return [*call.before, f"int failure = {text};", *call.after, "error_out(ierror, failure);"]


def definition(procedure: Procedure, prefix: str, symbol: str) -> str:
    parameters = [f"{pointee(procedure, each)} *{each.name}" for each in procedure.dummies]
    parameters += ["int *ierror"] * procedure.has_ierror
    parameters += [f"Length {each}" for each in lengths(procedure)]
    result = kind_type(procedure.result or "void")
    head = f"EXPORT {result} {symbol}({', '.join(parameters) or 'void'})"
    return function(head, statements(procedure, prefix))


def symbol_of(procedure: Procedure, prefix: str) -> str:
    name = procedure.specific(prefix).lower()
    if procedure.f08 and procedure.row.name in OF_TYPES_MODULE:
        return f"__mpi_f08_types_MOD_{name}"
    return f"{name}_"


def other_names(procedure: Procedure, prefix: str, symbol: str) -> list[str]:
    if procedure.f08:  # MPICH 4.0 named its twins in another way
        older = symbol.replace("_c_f08", "_f08") + "large_"
        return [f"ALIAS({older}, {symbol});"] if "_c_f08" in symbol else []
    name = procedure.specific(prefix)
    lines = [f"SPELLINGS({name.lower()}, {name.upper()});"]
    if procedure.has_cptr_form():
        lines.append(f"ALIAS({symbol}cptr_, {symbol});")
        lines.append(f"SPELLINGS({symbol}cptr, {name.upper()}_CPTR);")
    return lines


def glue_file(procedures: list[Procedure]) -> str:
    """Procedures with the same code, as most are in the two bindings, share one function."""
    lines = [NOTICE, '#include "fortran/glue.h"\n']
    symbols: dict[str, str] = {}
    for prefix in ("", "P"):
        for procedure in procedures:
            symbol = symbol_of(procedure, prefix)
            first = symbols.setdefault(definition(procedure, prefix, ""), symbol)
            if first != symbol:
                lines.append(f"ALIAS({symbol}, {first});")
            else:
                if "extension" in procedure.row.flags:
                    lines.append(f"EXPORT {prototype(procedure.row, procedure.wide, prefix)};")
                lines.append(definition(procedure, prefix, symbol))
            lines += other_names(procedure, prefix, symbol)
    return "\n".join([*lines, ""])
