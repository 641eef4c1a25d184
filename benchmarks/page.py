"""Writing the headline rows of a run into docs/benchmarks.md."""

from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def record(rows):
    """Renew each row of the page whose job was measured. The page chooses the jobs, by name."""
    measured = {_job(row): row for row in rows}
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    renewed = [measured.get(_job(line), line) for line in lines]
    PAGE.write_text("".join(f"{line}\n" for line in renewed), encoding="utf-8")


def _job(line):
    return line.split("|")[1] if line.startswith("| ") else None
