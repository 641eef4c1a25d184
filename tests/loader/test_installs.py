"""Every way that pip and uv install a plugin, and the places that must stay out of reach."""

import os
import sys

import pytest

from tests.loader import native
from tests.loader.support import drop, observe, plugin_wheel, write
from tests.support.processes import run, uv

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "{name}"
version = "1.0"
entry-points.tensorflow_plugins.{name} = "{name}"
[tool.setuptools]
packages = ["{name}"]
package-dir = {{{mapping}}}
"""


def distinct_library(name):
    return native.witnessed("good").read_bytes() + name.encode()


def wheel(folder, name):
    """Two plugins: NAME in the plugin folder, and NAME-entry by an entry point."""
    files = {
        f"tensorflow-plugins/lib{name}.so": distinct_library(name),
        f"{name}/plugin.toml": 'libraries = ["libentry.so"]',
        f"{name}/libentry.so": distinct_library(f"{name}-entry"),
    }
    return plugin_wheel(folder, name, files, f"{name}-entry = {name}")


def project(folder, name, *, import_hook):
    """setuptools makes an editable install by a .pth file, or for a renamed folder by a hook."""
    mapping, package = (
        (f'{name} = "code"', "code") if import_hook else ('"" = "src"', f"src/{name}")
    )
    write(folder / name / "pyproject.toml", PYPROJECT.format(name=name, mapping=mapping))
    write(folder / name / package / "__init__.py", "")
    write(folder / name / package / "plugin.toml", 'libraries = ["libplugin.so"]')
    write(folder / name / package / "libplugin.so", distinct_library(name))
    return folder / name


@pytest.fixture
def user(environment, tmp_path, monkeypatch):
    """The user site, which this environment can now see."""
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.delenv("PYTHONNOUSERSITE", raising=False)
    share_system_packages(environment, "true")
    return tmp_path / "user" / environment.site.relative_to(environment.prefix)


def share_system_packages(environment, answer):
    settings = environment.prefix / "pyvenv.cfg"
    lines = [line for line in settings.read_text().splitlines() if "system-site" not in line]
    settings.write_text("\n".join([*lines, f"include-system-site-packages = {answer}\n"]))


def test_ordinary_editable_user_and_target_installs(environment, user, tmp_path):
    def by_pip(*arguments):
        pip = [sys.executable, "-m", "pip", "--python", environment.python, "install"]
        run(*pip, "--no-index", "--no-build-isolation", *arguments)

    def by_uv(*arguments):
        options = ["--python", environment.python, "--no-index", "--no-build-isolation"]
        uv("pip", "install", *options, *arguments)

    expected = {"pipuser", "pipuser-entry", "uvuser", "uvuser-entry"}
    by_pip("--user", wheel(tmp_path, "pipuser"))
    by_uv("--prefix", tmp_path / "user", wheel(tmp_path, "uvuser"))  # uv has no --user.
    for tool, install in {"pip": by_pip, "uv": by_uv}.items():
        install(
            wheel(tmp_path, f"{tool}plain"),
            *("--editable", project(tmp_path, f"{tool}pth", import_hook=False)),
            *("--editable", project(tmp_path, f"{tool}hook", import_hook=True)),
        )
        install("--target", tmp_path / tool, wheel(tmp_path, f"{tool}target"))
        drop(tmp_path / tool, "stray", distinct_library("stray"))
        ways = ("plain", "plain-entry", "pth", "hook", "target", "target-entry")
        expected |= {tool + way for way in ways}

    drop(tmp_path, "stray", distinct_library("stray"))
    variables = {
        "PYTHONPATH": os.pathsep.join(str(tmp_path / tool) for tool in ("pip", "uv")),
        "WITNESS": tmp_path / "witness",
    }
    script = "import os, tensorflow; seen['pid'] = os.getpid()"
    result = observe(environment, script, env=variables, cwd=tmp_path)
    assert result.statuses == dict.fromkeys(expected, "loaded")
    assert native.witnesses(tmp_path / "witness", "good").count(result.seen["pid"]) == len(expected)


def test_the_user_site_counts_only_where_python_uses_it(environment, user, tmp_path):
    drop(user, "mine", native.witnessed("mine"))
    count = ["-c", "import tensorflow_plugins as tfp; print(len(tfp.discover()))"]
    found = [environment.run(*flags, *count).stdout for flags in ([], ["-s"], ["-I"])]
    assert found == ["1\n", "0\n", "0\n"]

    share_system_packages(environment, "false")
    assert observe(environment, env={"WITNESS": tmp_path / "witness"}).outcomes == []
    assert not (tmp_path / "witness").exists()
