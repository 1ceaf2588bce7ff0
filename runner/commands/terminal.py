"""What the commands share: a parser that raises, a console that prints text as it is, tables."""

import argparse
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from rich import box
from rich.console import Console
from rich.table import Table

from runner.core.errors import BadInput


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}: see --help")


class KeysParser(Parser):
    """For the commands that take a job's keys."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(allow_abbrev=False, **arguments)
        self.add_argument(
            "keys", nargs="*", metavar="key=value", help="see python -m runner --help"
        )
        self.add_argument("-m", "--multirun", action="store_true", help=argparse.SUPPRESS)
        self.add_argument(
            "-cd",
            "--config-dir",
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="find more kernels and strategies there",
        )


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(headers: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """A header that starts with `>` is of numbers. Empty columns go; no cell is cut to fit."""
    sections = [list(rows) for rows in sections]
    filled = [any(row[i] for rows in sections for row in rows) for i in range(len(headers))]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in itertools.compress(headers, filled):
        table.add_column(header.lstrip(">"), justify="right" if header[:1] == ">" else "left")
    for index, rows in enumerate(sections):
        if index:
            table.add_row()
        for row in rows:
            table.add_row(*itertools.compress(row, filled))
    output = console()
    output.width = 10_000
    output.print(table)


def print_line(name: str, text: str, style: str = "bold") -> None:
    output = console()
    output.print(f"{name:8} ", style=style, end="")
    output.print(text)
