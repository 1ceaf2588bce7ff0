"""What the commands share: a parser that raises, a console that prints text as it is, tables."""

import argparse
from collections.abc import Iterable, Sequence
from typing import NoReturn

from rich import box
from rich.console import Console
from rich.table import Table

from runner.core.errors import BadInput


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}: see --help")


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(headers: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> None:
    """A header that starts with `>` is of numbers. No cell is cut to fit the terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header.lstrip(">"), justify="right" if header[:1] == ">" else "left")
    for index, rows in enumerate(sections):
        if index:
            table.add_row()
        for row in rows:
            table.add_row(*row)
    output = console()
    output.width = 10_000
    output.print(table)


def figure(value: float | None) -> str:
    """At least three digits and no exponent, or a dash for nothing."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")
