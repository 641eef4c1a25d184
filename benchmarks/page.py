"""Writing the headline rows of a run into docs/benchmarks.md."""

from pathlib import Path

from benchmarks.table import HEADER

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def record(rows, page=PAGE):
    """Renew each row of the page's table of figures whose job was measured.

    The page chooses the jobs, by name. Its other tables may name the same jobs, and are left alone.
    """
    measured = {_job(row): row for row in rows}
    before, header, rest = page.read_text(encoding="utf-8").partition(f"{HEADER}\n")
    if not header:
        raise SystemExit(f"{page} has no table of figures.")
    table, blank_line, after = rest.partition("\n\n")
    renewed = "\n".join(measured.get(_job(line), line) for line in table.splitlines())
    page.write_text(f"{before}{header}{renewed}{blank_line}{after}", encoding="utf-8")


def _job(row):
    return row.split("|")[1]
