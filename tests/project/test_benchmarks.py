from benchmarks.page import record
from benchmarks.table import HEADER


def page_with(stamp_row):
    return (
        f"# Benchmarks\n\n{HEADER}\n{stamp_row}\n| lock | 2 s | uv 2 s | 1x | |\n\n"
        "## Where the time goes\n\n| Job | Why |\n|---|---|\n| stamp | Copying |\n"
    )


def test_recording_renews_the_measured_figures_and_nothing_else(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text(page_with("| stamp | 9 s | cp 1 s | 0.1x | |"))
    renewed = "| stamp | 1 s | cp 1 s | 1x | |"
    record([renewed, "| not on the page | 1 s | | | |"], page)
    assert page.read_text() == page_with(renewed)
