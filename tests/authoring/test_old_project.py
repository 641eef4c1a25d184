"""A project as `tfplug new acme-old --kind ops` wrote it at commit 3506c38.

Its README, lock and workflow are left out. Each file has `.txt` added, to hide it from our tools.
"""

from pathlib import Path

from tests.loader.support import write
from tests.support.processes import uv

OLD_PROJECT = Path(__file__).with_name("old_project")


def test_it_still_builds_loads_and_passes_its_own_tests(environment, run_pytest, tmp_path):
    project = tmp_path / "acme-old"
    for file in OLD_PROJECT.rglob("*.txt"):
        write(project / file.relative_to(OLD_PROJECT).with_suffix(""), file)
    write(project / "README.md", "# acme-old\n")

    options = ("--no-build-isolation", "--no-index", "--no-cache")
    uv("pip", "install", "--python", environment.python, *options, project)

    assert "2 passed" in run_pytest(project)
