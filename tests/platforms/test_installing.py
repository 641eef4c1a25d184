"""The toolkit installs from wheels wherever we say, and starts on the newest Python."""

import sys

import pytest

from tests.support.environments import Environment, find_python
from tests.support.paths import ROOT
from tests.support.processes import run, uv

pytestmark = pytest.mark.wide

PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_release_extra_needs_no_compiler(platform):
    for minor in range(10, 16):
        target = ["--python-platform", platform, "--python-version", f"3.{minor}"]
        pins = uv(
            *("pip", "compile", ROOT / "pyproject.toml", "--extra", "release"),
            *("--only-binary", ":all:", "--python", sys.executable, *target),
        )
        assert "\ntwine==" in pins.stdout


def test_python_3_15_starts_the_hook_from_the_start_file(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, ROOT)
    uv("venv", "--python", find_python("3.15"), tmp_path / "environment")
    environment = Environment(tmp_path / "environment")
    uv("pip", "install", "--python", environment.python, *tmp_path.glob("*.whl"))
    hooks = "import sys; print(sum('tensorflow_plugins' in repr(f) for f in sys.meta_path))"

    assert environment.run("-W", "error", "-c", hooks).stdout == "1\n"
    (environment.site / "tensorflow_plugins.pth").unlink()
    started = environment.run("-W", "error", "-c", hooks)
    assert (started.stdout, started.stderr) == ("1\n", "")
    assert environment.run("-c", hooks, env={"TF_PLUGINS_AUTOLOAD": "0"}).stdout == "0\n"
