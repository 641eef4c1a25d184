"""Putting plugins into a site folder, and asking a child process what became of them."""

import json
import os
import shutil
import textwrap
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import tensorflow_in
from tests.support.wheels import make_wheel


def write(path, content):
    """`content` is text, bytes, or a file to copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copy(content, path)
    else:
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
    return path


def plugin_wheel(folder, name, files=None, entry_points=None, version="1.0"):
    members = {
        path: data.read_bytes() if isinstance(data, Path) else data
        for path, data in (files or {}).items()
    }
    if entry_points:
        members["{dist_info}/entry_points.txt"] = f"[tensorflow_plugins]\n{entry_points}\n"
    return make_wheel(folder, name, version, members)


def install(site, name, files=None, entry_points=None, version="1.0"):
    """Unpack a distribution, as an installer would."""
    wheel = plugin_wheel(site.parent / "wheels", name, files, entry_points, version)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)


def install_package(site, name, code="", *libraries, **manifest):
    """A distribution with one package that has a plugin.toml, and maybe an `initialize`."""
    package = name.replace("-", "_")
    manifest["libraries"] = [library.name for library in libraries]
    if "def initialize" in code:
        manifest["initialize"] = f"{package}:initialize"
    files = {f"{package}/{library.name}": library for library in libraries}
    files[f"{package}/__init__.py"] = textwrap.dedent(code)
    files[f"{package}/plugin.toml"] = "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in manifest.items()
    )
    install(site, name, files, f"{name} = {package}")


def install_builds(site, name, *builds, common=None):
    """A distribution with these builds: each a range, a library, and maybe a `built-with`."""
    files = {f"{name}/{common.name}": common} if common else {}
    manifest = f'libraries = ["{common.name}"]\n' if common else ""
    for number, (versions, library, *pin) in enumerate(builds):
        files[f"{name}/{number}/{library.name}"] = library
        manifest += f'[[builds]]\ntensorflow = "{versions}"\n'
        manifest += f'libraries = ["{number}/{library.name}"]\n'
        manifest += f'built-with = "{pin[0]}"\n' if pin else ""
    install(site, name, {**files, f"{name}/plugin.toml": manifest}, f"{name} = {name}")


def drop(site, name, content):
    """Leave a library that no distribution owns in the plugin folder."""
    return write(site / "tensorflow-plugins" / f"lib{name}.so", content)


_REPORT = """
import dataclasses, json, tensorflow_plugins
outcomes = [dataclasses.asdict(outcome) for outcome in tensorflow_plugins.report()]
print("REPORT", json.dumps([outcomes, seen], default=str))
"""


@dataclass(frozen=True)
class Run:
    outcomes: list
    seen: dict
    """What the script put into its variable `seen`."""
    stdout: str
    stderr: str

    def __getitem__(self, name):
        (outcome,) = self.named(name)
        return outcome

    def named(self, name):
        return [outcome for outcome in self.outcomes if outcome["plugin"]["name"] == name]

    @property
    def statuses(self):
        return {outcome["plugin"]["name"]: outcome["status"] for outcome in self.outcomes}

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if " was not loaded: " in line]

    def warning(self, name):
        """The one warning about a plugin that failed."""
        assert self[name]["status"] == "failed"
        (line,) = (line for line in self.warnings if line.startswith(f"{name} "))
        assert line.endswith(self[name]["reason"])
        return line


def observe(environment, script="import tensorflow", *flags, **options):
    code = f"seen = {{}}\n{textwrap.dedent(script)}\n{_REPORT}"
    result = environment.run(*flags, "-c", code, **options)
    stdout, _, report = result.stdout.rpartition("REPORT ")
    return Run(*json.loads(report), stdout, result.stderr)


def tensorflow_release(tensorflow):
    return tuple(map(int, tensorflow_in(tensorflow.site / "tensorflow").version.split(".")[:2]))


def as_user():
    """A command's prefix under which file modes hold. Root must give up two capabilities."""
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []


def is_running(pid):
    """False also for a zombie, which an init process has yet to collect."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
