"""Writes mpif.h, the source of the modules, and a file of procedures for each chapter.

Usage: generate_fortran.py HEADER DIRECTORY, with src/mpi/signatures in PYTHONPATH
"""

import sys
from pathlib import Path

from binding import read_procedures
from constants import handle_objects, read_constants
from generate import write_if_changed
from glue import glue_file
from modules import header, modules


def main(header_path: str, directory: str) -> None:
    constants, chapters = read_constants(), read_procedures()
    procedures = [each for chapter in chapters.values() for each in chapter]
    write_if_changed(Path(header_path), header(constants))
    write_if_changed(Path(directory, "modules.f90"), modules(constants, procedures))
    write_if_changed(Path(directory, "handles.c"), handle_objects(constants))
    for name, chapter in chapters.items():
        write_if_changed(Path(directory, f"{name}.c"), glue_file(chapter))


if __name__ == "__main__":
    main(*sys.argv[1:])
