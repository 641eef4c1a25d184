"""A Python environment seen from outside: its interpreter, `sys.path` and distributions.

The interpreter is asked once for its facts, and the rest is read from the metadata folders on its
path. Nothing of ours need be installed there, and it may be as old as Python 3.9. This module
works in a plain install.
"""

from __future__ import annotations

import inspect
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from tensorflow_plugins_loader.discovery import discover
from tensorflow_plugins_loader.discovery.sites import ImportPath, Site
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, TensorFlow, tensorflow_in
from tensorflow_plugins_loader.runtime.libraries import is_library_name
from tensorflow_plugins_loader.runtime.names import RUNTIME_MODULE
from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import shortened

from .wheels.metadata import header_values
from .wheels.record import Row, record_rows

OLDEST_PYTHON = (3, 9)

Origin = Literal["index", "archive", "folder", "git", "conda", "system"]

_ANSWER_SECONDS = 60
_ANSWER_MARK = "tfplug-answer:"
_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_METADATA_FOLDER = re.compile(r"site-packages/([^/\n]+\.(?:dist|egg)-info)")
_ACTIVE_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX")


@dataclass(frozen=True)
class Distribution:
    """An installed distribution. Its files are read when first asked for."""

    name: str
    """Normalised."""
    version: str
    site: Path
    """The `sys.path` entry that holds it."""
    info: str
    """The name of its dist-info or egg-info folder."""
    is_from_conda: bool = False
    is_conda_dependency: bool = False
    """Whether another conda package needs it, which Python's metadata may not say."""
    locate: Callable[[str], list[Path]] | None = field(default=None, compare=False, repr=False)
    """Finds the folders of a top-level package, for an editable install."""
    inner_folders: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The folders below `site` that are on `sys.path` too, as a .pth file may arrange."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def home(self) -> Path:
        """Its real metadata folder, which tells one install from another."""
        return (self.site / self.info).resolve()

    def read(self, file: str) -> bytes:
        """A file of the metadata folder, or nothing if it cannot be read."""
        return Site(str(self.site), []).read(self.info, file)

    def text(self, file: str) -> str:
        return self.read(file).decode("utf-8-sig", "surrogateescape")

    @cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        """All that it declares, whatever their markers. Lines that do not parse are left out."""
        lines = header_values(self.read("METADATA"), "Requires-Dist")
        if self.info.endswith(".egg-info"):
            with suppress(OSError, ValueError, TypeError):
                lines = PathDistribution(self.site / self.info).requires or []
        parsed = []
        for line in lines:
            with suppress(InvalidRequirement):
                parsed.append(Requirement(line))
        return tuple(parsed)

    @property
    def extras(self) -> list[str]:
        return header_values(self.read("METADATA"), "Provides-Extra")

    @property
    def installer(self) -> str:
        """The tool that installed it, such as "pip", "uv" or "conda". Empty if unknown."""
        return "conda" if self.is_from_conda else self.text("INSTALLER").strip().lower()

    @cached_property
    def direct_url(self) -> Mapping[str, Any]:
        """Its direct_url.json. Empty if it was installed by name."""
        try:
            content = json.loads(self.text("direct_url.json"))
        except ValueError:
            return {}
        return content if isinstance(content, dict) else {}

    @property
    def origin(self) -> Origin:
        """Where it came from. "system" has no RECORD, so pip and uv cannot replace it."""
        if self.installer == "conda":
            return "conda"
        if "vcs_info" in self.direct_url:
            return "git"
        if "dir_info" in self.direct_url:
            return "folder"
        if not self.record:
            return "system"
        return "archive" if self.direct_url else "index"

    @property
    def is_editable(self) -> bool:
        folder = self.direct_url.get("dir_info")
        return isinstance(folder, dict) and bool(folder.get("editable"))

    @property
    def project_folder(self) -> Path | None:
        """The folder that an editable install runs from. It may be gone."""
        if not self.is_editable:
            return None
        path = unquote(urlsplit(str(self.direct_url.get("url"))).path)
        return Path(path.lstrip("/") if os.name == "nt" else path)

    @property
    def top_level(self) -> list[str]:
        """The top-level modules that it declares, or else the one that its name suggests."""
        return self.text("top_level.txt").split() or [self.name.replace("-", "_")]

    @property
    def is_tensorflow(self) -> bool:
        """Whether it is a flavour, or an in-house build under a name of its own."""
        runtime = f"\ntensorflow/{RUNTIME_MODULE}.".encode()
        return self.name in FLAVOURS or runtime in self.read("RECORD")

    @cached_property
    def record(self) -> Mapping[str, Row]:
        """Its RECORD by path, which is relative to `site` and has forward slashes."""
        rows = {}
        with suppress(ValueError):  # Of a damaged RECORD, the rows before the damage.
            for path, digest, size in record_rows(self.read("RECORD")):
                path = path.replace("\\", "/").removeprefix("./")
                rows[path] = Row(path, digest, size)
        return rows

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The paths in `record`, and its packages' files where it is editable or has no RECORD.

        `site / file` is the file. Those outside `site` are absolute.
        """
        return tuple(dict.fromkeys([*self.record, *self._unrecorded]))

    def listed_as(self, path: str) -> str:
        """An absolute path, as in a traceback, in the form that `files` would have it."""
        return path.removeprefix(f"{self.site}{os.sep}").replace(os.sep, "/")

    def import_path(self, file: str) -> str:
        """One of `files`, relative to the folder that Python imports it from."""
        for folder in self.inner_folders:
            if file.startswith(f"{folder}/"):
                return file.removeprefix(f"{folder}/")
        return self._unrecorded.get(file, file)

    @cached_property
    def libraries(self) -> tuple[str, ...]:
        """The `files` that are named as shared libraries or extension modules, on any system."""
        likely = (file for file in self.files if not file.endswith((".py", ".pyc", ".h")))
        return tuple(file for file in likely if is_library_name(file))

    @cached_property
    def _unrecorded(self) -> Mapping[str, str]:
        """The `files` that RECORD does not list, each with its `import_path`."""
        if self.record and not self.is_editable:
            return {}
        files = {}
        for top in self._top_level_paths():
            below = [Path(at, file) for at, _, names in os.walk(top) for file in names]
            for path in [top] if top.is_file() else below:
                listed = path.relative_to(self.site) if path.is_relative_to(self.site) else path
                files[listed.as_posix()] = path.relative_to(top.parent).as_posix()
        return files

    def _top_level_paths(self) -> list[Path]:
        """Where its top-level packages and modules are."""
        lines = [
            line
            for file in self.record
            if file.endswith(".pth") and "/" not in file
            for line in _text_of(self.site / file).splitlines()
        ]
        added = [self.site / line for line in lines if line and os.path.isdir(self.site / line)]
        paths = []
        for name in filter(str.isidentifier, self.top_level):
            found = _module_in([*added, self.site], name)
            if not found and self.locate:
                found = self.locate(name)
            if not found and self.project_folder:  # `locate` finds no single module.
                found = _module_in([self.project_folder], name)
            paths += found
        # Most back ends declare no names, and a package need not be named as its project is.
        return paths or [init.parent for folder in added for init in folder.glob("*/__init__.py")]


@dataclass(frozen=True)
class Environment:
    """A Python environment. Get one from `choose_environment`."""

    python: Path
    """The interpreter. Links are not resolved, since that would leave a virtual environment."""
    prefix: Path
    path: tuple[Path, ...]
    """Its `sys.path`."""
    markers: Mapping[str, str] = field(compare=False)
    """The values of the environment markers, for `Marker.evaluate`."""
    extension_suffixes: tuple[str, ...]
    site_packages: Path
    """Where its installer puts packages."""
    tensorflow_folder: Path | None
    """The package that `import tensorflow` would run. It may lack even its `__init__.py`."""
    has_loader: bool = False
    """Whether our loader is installed there."""
    is_hook_started: bool = False
    """Whether the loader's start-up file has run."""
    is_running: bool = False
    """Whether this process runs in it."""
    chosen_as: str = "given by --python"
    """Why this one is examined, in words for a report."""
    hidden: tuple[Distribution, ...] = ()
    """Installed distributions that count as uninstalled: see `changed`."""

    def __str__(self) -> str:
        return f"{self.prefix} (Python {self.markers['python_full_version']}, {self.chosen_as})"

    @property
    def python_version(self) -> str:
        """Such as "3.11"."""
        return self.markers["python_version"]

    @cached_property
    def installed(self) -> tuple[Distribution, ...]:
        """Every metadata folder on the path, in its order, with those that another shadows."""
        folders: dict[str, Path] = {}
        for entry in self.path:  # A folder may have two names, as lib and lib64.
            folders.setdefault(os.path.realpath(entry), entry)
        found = []
        for folder in folders.values():
            from_conda = _conda_metadata_folders(folder)
            inner_folders = self._folders_below(folder)
            for distribution in distributions_in(folder):
                completed = replace(
                    distribution,
                    is_from_conda=distribution.info in from_conda,
                    is_conda_dependency=from_conda.get(distribution.info, False),
                    locate=self.locate,
                    inner_folders=inner_folders,
                )
                found.append(completed)
        return tuple(distribution for distribution in found if distribution not in self.hidden)

    @cached_property
    def distributions(self) -> Mapping[str, Distribution]:
        """The distributions by name, sorted. Of two with one name, the first on the path."""
        first = {distribution.name: distribution for distribution in reversed(self.installed)}
        return dict(sorted(first.items()))

    @property
    def tensorflow(self) -> TensorFlow | None:
        """The flavour that `import tensorflow` would run; of several, the last installed."""
        return tensorflow_in(self.tensorflow_folder) if self.tensorflow_folder else None

    def requirements_of(
        self, distribution: Distribution, extras: Iterable[str] = ()
    ) -> list[Requirement]:
        """The requirements whose markers hold here, with these extras."""
        settings = [{**self.markers, "extra": extra} for extra in ("", *extras)]
        applying = []
        for requirement in distribution.requirements:
            marker = requirement.marker
            with suppress(ValueError, KeyError):  # A marker that compares what has no order.
                if marker is None or any(map(marker.evaluate, settings)):
                    applying.append(requirement)
        return applying

    @cached_property
    def required_by(self) -> Mapping[str, set[str]]:
        """For each name that is required here, the installed distributions that require it."""
        required: dict[str, set[str]] = {}
        for name, distribution in self.distributions.items():
            for requirement in self.requirements_of(distribution):
                required.setdefault(normalize(requirement.name), set()).add(name)
        return required

    def locate(self, package: str) -> list[Path]:
        """The folders of a package, as the interpreter finds them without importing."""
        facts = _facts(package) if self.is_running else _ask(self.python, package)
        return [Path(folder) for folder in facts["folders"]]

    def plugins(self) -> list[Plugin]:
        """The TensorFlow plugins that are declared there. None of their code runs."""
        path = ImportPath(
            [str(entry) for entry in self.path],
            [str(self.site_packages)],
            lambda package: map(str, self.locate(package)),
        )
        is_unchanged = self.is_running and self.path == running_environment().path
        found = discover(None if is_unchanged else path)
        hidden = {(distribution.name, distribution.site) for distribution in self.hidden}
        return [plugin for plugin in found if (plugin.distribution, plugin.location) not in hidden]

    def changed(self, folder: Path | None = None, without: Iterable[str] = ()) -> Environment:
        """This environment as it would be after an install and an uninstall. Nothing is written.

        `folder` holds the new distributions, as from `pip install --target`, and goes first on the
        path. Those that they replace are hidden, as are the names in `without`.
        """
        added = distributions_in(folder) if folder else []
        names = {*map(normalize, without), *(distribution.name for distribution in added)}
        hidden = [distribution for distribution in self.installed if distribution.name in names]
        changed = replace(self, hidden=(*self.hidden, *hidden))
        if folder is None:
            return changed
        folder = folder.absolute()
        if (folder / "tensorflow").is_dir():
            changed = replace(changed, tensorflow_folder=folder / "tensorflow")
        path = [folder, *self.path]
        for below in self._folders_below(self.site_packages):
            if (folder / below).is_dir():
                path.insert(path.index(self.site_packages / below), folder / below)
        return replace(changed, path=tuple(path))

    def _folders_below(self, site: Path) -> tuple[str, ...]:
        """The entries of the path that lie below another, relative to it."""
        below = [entry for entry in self.path if site in entry.parents]
        return tuple(entry.relative_to(site).as_posix() for entry in below)


def choose_environment(python: str | os.PathLike[str] | None = None) -> Environment:
    """The environment to examine: `python` (an interpreter or a folder), or else the default.

    The default is our own if it has TensorFlow, and otherwise the active one. The private
    environment that uvx or pipx made for us is never what the user means.
    """
    if python is not None:
        return read_environment(python)
    own = running_environment()
    if own.tensorflow_folder:
        return own
    for variable in _ACTIVE_VARIABLES:
        active = os.environ.get(variable)
        if active and Path(active).resolve() == own.prefix.resolve():
            return own
        if active and _interpreter_in(Path(active)):
            return replace(read_environment(active), chosen_as=f"active by {variable}")
    if not _is_tool_environment(own.prefix):
        return own
    if _interpreter_in(Path(".venv")):
        return replace(read_environment(".venv"), chosen_as="the .venv of this folder")
    others = [entry for entry in os.get_exec_path() if Path(entry) != own.python.parent]
    for name in ("python", "python3"):
        found = shutil.which(name, path=os.pathsep.join(others))
        if found:
            return replace(read_environment(found), chosen_as=f"the {name} on PATH")
    raise InputError("No environment is active. Name the one to examine with --python PATH.")


def running_environment() -> Environment:
    """The environment of this process, with its present `sys.path`."""
    environment = _environment_from(_facts("tensorflow"))
    return replace(environment, is_running=True, chosen_as="where tfplug runs")


def read_environment(python: str | os.PathLike[str]) -> Environment:
    """The environment of an interpreter, of a command on PATH, or in a folder."""
    given = Path(python).expanduser()
    if given.is_dir():
        interpreter = _interpreter_in(given)
        if interpreter is None:
            raise InputError(f"{given} is not a Python environment: it has no working bin/python.")
    elif given.exists():
        interpreter = given
    else:
        command = shutil.which(given)
        if command is None:
            raise InputError(f"{given} does not exist. Give an interpreter or an environment.")
        interpreter = Path(command)
    return _environment_from(_ask(interpreter.absolute(), "tensorflow"))


def distributions_in(folder: Path) -> list[Distribution]:
    """The distributions in one folder. Of two with one name, the last installed is first."""
    try:
        site = Site(str(folder), os.listdir(folder))
        infos = sorted(site.distributions, key=lambda info: -os.lstat(folder / info).st_mtime)
    except OSError:
        return []
    found = []
    for info in infos:
        # An uninstall can leave an empty metadata folder, which installers pass over too.
        if info.endswith(".egg-info") or os.path.exists(folder / info / "METADATA"):
            name, version = site.identity(info)
            found.append(Distribution(name, version or "0", folder.absolute(), info))
    return sorted(found, key=lambda distribution: distribution.name)


def _module_in(folders: Iterable[Path], name: str) -> list[Path]:
    """The first package or module of this name in the folders, as a list of one or none."""
    candidates = [folder / entry for folder in folders for entry in (name, f"{name}.py")]
    return [path for path in candidates if path.exists()][:1]


def _text_of(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", "surrogateescape")
    except OSError:
        return ""


def _interpreter_in(folder: Path) -> Path | None:
    return next((folder / name for name in _INTERPRETERS if (folder / name).is_file()), None)


def _is_tool_environment(prefix: Path) -> bool:
    """Whether `uv tool` or pipx installed this environment, or `uvx` keeps it in uv's cache."""
    receipts = [prefix / "uv-receipt.toml", prefix / "pipx_metadata.json"]
    cache_tags = [folder / "CACHEDIR.TAG" for folder in prefix.resolve().parents[:3]]
    return any(file.exists() for file in (*receipts, *cache_tags))


def _conda_metadata_folders(site: Path) -> dict[str, bool]:
    """The metadata folders that conda installed, and whether each is another's dependency.

    Their own INSTALLER often names the tool that built the conda package.
    """
    # Not from `sys.prefix`, since a virtual environment may see the packages of a conda one.
    prefixes = site.parents[:3] if site.name == "site-packages" else ()
    listings = [file for prefix in prefixes for file in prefix.glob("conda-meta/*.json")]
    packages = {}
    needed: set[str] = set()
    for listing in listings:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(listing.read_bytes())
            needed.update(line.partition(" ")[0] for line in record.get("depends", ()))
            for info in _METADATA_FOLDER.findall("\n".join(record["files"])):
                packages[info] = record["name"]
    return {info: name in needed for info, name in packages.items()}


def _environment_from(facts: Mapping[str, Any]) -> Environment:
    folders = [Path(folder) for folder in facts["folders"]]
    # Any folder named tensorflow is a namespace package, as is what an uninstall leaves behind.
    real = [f for f in folders if (f / "__init__.py").is_file() or tensorflow_in(f)]
    return Environment(
        python=Path(facts["python"]),
        prefix=Path(facts["prefix"]),
        path=tuple(map(Path, facts["path"])),
        markers=facts["markers"],
        extension_suffixes=tuple(facts["extension_suffixes"]),
        site_packages=Path(facts["site_packages"]),
        tensorflow_folder=real[0] if real else None,
        has_loader=facts["has_loader"],
        is_hook_started=facts["is_hook_started"],
    )


def _ask(python: Path, package: str) -> dict[str, Any]:
    """Run `_facts` in another interpreter."""
    program = "\n".join(
        [
            "import sys",
            "sys.path[:] = [entry for entry in sys.path if entry]",  # Not the working folder.
            f"if sys.version_info < {OLDEST_PYTHON}:",
            "    sys.exit('it is Python %d.%d' % sys.version_info[:2])",
            "import json",
            "from typing import Any",
            f"exec({inspect.getsource(_facts)!r})",  # As a string, which an old Python can parse.
            f"print('\\n{_ANSWER_MARK}' + json.dumps(_facts(sys.argv[1])))",
        ]
    )
    try:
        finished = processes.run([python, "-B", "-c", program, package], timeout=_ANSWER_SECONDS)
    except OSError as error:
        raise InputError(f"{python} cannot be run: {error.strerror}.") from error
    # A start-up file may print too.
    for line in finished.stdout.decode(errors="replace").splitlines():
        if line.startswith(_ANSWER_MARK):
            facts: dict[str, Any] = json.loads(line.removeprefix(_ANSWER_MARK))
            return facts
    said = finished.stderr.decode(errors="replace").strip().splitlines()
    reason = shortened(said[-1], 300) if said else "it gave no answer"
    oldest = ".".join(map(str, OLDEST_PYTHON))
    raise InputError(f"{python} is not a working Python {oldest} or later: {reason}.")


def _facts(package: str) -> dict[str, Any]:
    """What this interpreter says of itself, and where it finds `package`.

    Its source is also run by the examined interpreter, so it stands alone and suits Python 3.9.
    """
    import importlib.machinery
    import importlib.util
    import os
    import platform
    import sys
    import sysconfig

    # The finders are asked directly, since `find_spec` would import the parents of a dotted name.
    spec = None
    for finder in sys.meta_path:
        is_too_simple = "." in package and finder is importlib.machinery.PathFinder
        if spec is None and hasattr(finder, "find_spec") and not is_too_simple:
            spec = finder.find_spec(package, None)
    # An entry that is no file may be the key of a path hook, as for setuptools' editable installs.
    entries = [entry for entry in sys.path if isinstance(entry, str)]
    path = [os.path.abspath(entry) if os.path.exists(entry or ".") else entry for entry in entries]
    loader = "tensorflow_plugins_loader"
    return {
        "python": sys.executable,
        "prefix": sys.prefix,
        "path": path,
        "extension_suffixes": importlib.machinery.EXTENSION_SUFFIXES,
        "site_packages": sysconfig.get_path("purelib"),
        "folders": list(spec.submodule_search_locations or ()) if spec else [],
        "has_loader": importlib.util.find_spec(loader) is not None,
        "is_hook_started": any(type(finder).__module__ == loader for finder in sys.meta_path),
        "markers": {
            "implementation_name": sys.implementation.name,
            "implementation_version": ".".join(map(str, sys.implementation.version[:3])),
            "os_name": os.name,
            "platform_machine": platform.machine(),
            "platform_python_implementation": platform.python_implementation(),
            "platform_release": platform.release(),
            "platform_system": platform.system(),
            "platform_version": platform.version(),
            "python_full_version": platform.python_version().rstrip("+"),
            "python_version": ".".join(platform.python_version_tuple()[:2]),
            "sys_platform": sys.platform,
        },
    }
