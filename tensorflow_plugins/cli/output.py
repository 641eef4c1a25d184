"""What commands print: JSON and tables on stdout, progress on stderr."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.text import printable, printable_lines

if TYPE_CHECKING:
    import rich.progress

JSON_SCHEMA = 1

_FOLDED_WIDTH = 24


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_json(command: str, result: Mapping[str, object]) -> None:
    """Print a command's result. Paths and versions become strings."""
    import json

    print(json.dumps({"schema": JSON_SCHEMA, "command": command, **result}, indent=2, default=str))


def print_text(text: object) -> None:
    """Print lines that may quote a path, a wheel or another program."""
    print(printable_lines(str(text)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table that fits a terminal, or one unwrapped line a row for a pipe."""
    cells = [[printable_lines(cell) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _print_fitted(headings, cells)
        return
    lines = [[cell.replace("\n", ", ") for cell in row] for row in (headings, *cells)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _print_fitted(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Only the widest column is folded. Where that leaves it no room, each row is a paragraph."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console()
    columns = zip(headings, *rows, strict=True)
    widths = [max(map(len, "\n".join(cells).splitlines()), default=0) for cells in columns]
    widest = max(widths)
    if sum(widths) - widest + min(widest, _FOLDED_WIDTH) + 2 * len(widths) <= console.width:
        folded = widths.index(widest)
        layout = [Column(h, overflow="fold", no_wrap=i != folded) for i, h in enumerate(headings)]
        table = Table(*layout, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
    else:
        table = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
        for row in rows:
            if table.row_count:
                table.add_row()
            for heading, cell in zip(headings, row, strict=True):
                table.add_row(heading, Text(cell))
    console.print(table)


class ProgressDisplay:
    """A `Progress` for a `with` block: bars on a terminal, else a line as each task starts.

    Work that ends within `quiet_seconds` shows nothing and never pays for importing rich.
    """

    def __init__(self, quiet_seconds: float = 0.5) -> None:
        import threading

        self._lock = threading.Lock()
        self._timer = threading.Timer(quiet_seconds, self._show_held)
        self._held: dict[str, tuple[int, int]] | None = {} if quiet_seconds else None
        self._announced: set[str] = set()
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def __enter__(self) -> ProgressDisplay:
        self._timer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bars is not None:
            self._bars.stop()

    def __call__(self, label: str, done: int, total: int) -> None:
        with self._lock:
            if self._held is not None:
                self._held[printable(label)] = done, total
            else:
                self._show(printable(label), done, total)

    def _show_held(self) -> None:
        """End the quiet time. A long task may not report again until it is done.

        A log gets none of what was held, since nobody waits at it for a sign of life.
        """
        with self._lock:
            held, self._held = self._held or {}, None
            for label, (done, total) in held.items():
                if done < total and sys.stderr.isatty():
                    self._draw(label, done, total)

    def _show(self, label: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            self._draw(label, done, total)
        elif label not in self._announced and not 0 < total <= done:
            self._announced.add(label)
            print(label, file=sys.stderr)

    def _draw(self, label: str, done: int, total: int) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TimeElapsedColumn(),
            )
            self._bars = Progress(*columns, console=Console(stderr=True), transient=True)
            self._bars.start()
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(label)
        self._bars.update(self._tasks[label], completed=done, total=total, visible=done < total)
