"""The verdict on one package beside one build of TensorFlow, and the warnings that go with it.

The linker gives each library's problems. A verdict leaves out those of libraries that the package
works without, and of a plugin's builds for other versions of TensorFlow.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tensorflow_plugins_loader
from tensorflow_plugins_loader.planning.builds import built_for, fitting_builds
from tensorflow_plugins_loader.plugin import PluginBuild
from tensorflow_plugins_loader.runtime.flavours import in_range
from tensorflow_plugins_loader.runtime.libraries import file_name
from tensorflow_plugins_loader.runtime.link_errors import LinkFailure
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS, MANIFEST_FILE
from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.text import first_few

from ..binaries.linker import LibrarySearch, LinkProblem, captured_calls, link
from ..binaries.suppliers import ANY_TENSORFLOW, is_gpu_runtime_symbol
from ..binaries.usage import excuses
from ..platforms import Platform
from .packages import Package, applicable, on_tensorflow
from .tensorflow_builds import TensorFlowBuild

_Failures = Mapping[str, list[LinkProblem]]

LAYOUT_CHANGES = {
    "filesystem": (
        "TensorFlow 2.22 removed six members from the middle of TF_FilesystemOps and kept its ABI "
        "number. A filesystem plugin that fills the later members works only on the side of 2.22 "
        "whose headers it was built with, though it links on both."
    ),
}
"""For each kind of plugin, what changed in the structures it fills that no symbol shows."""

_MANGLED = re.compile(r"_Z[!-~]+")
_DEMANGLE_SECONDS = 20
_DEMANGLE_PROGRAM = """
import sys
sys.path.append(sys.argv[1])
from tensorflow_plugins_loader.runtime.link_errors import demangle
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_AS, (64 << 20, 64 << 20))
for name in sys.stdin:
    text = demangle(name.strip())
    print(text if len(text) <= 10_000 else "", flush=True)
"""


@dataclass(frozen=True)
class Verdict:
    """Whether one package links against one build of TensorFlow."""

    flavour: str
    version: str
    wheel: str
    """The wheel or folder that was read: for a stub, the wheel that it requires."""
    problems: tuple[LinkProblem, ...]
    excluded_by: str | None = None
    """The package's own statement that rules this version out, whether or not it links."""
    installed: bool = False
    """Whether this build is the TensorFlow that is installed here."""
    package: str = ""
    package_version: str | None = None
    package_installed: bool = False
    remarks: tuple[str, ...] = ()
    """Sentences on libraries that do not link, but that the package works without."""
    alternative: str | None = None
    """A pin to another version of the package that fits this build, if it was named and fails."""

    @property
    def fits(self) -> bool:
        return not self.problems


def verdict_on(package: Package, build: TensorFlowBuild, python: str) -> Verdict:
    offered = list(dict.fromkeys(file.platform for file in build.files))
    platform = next((each for each in offered if each in package.examined), offered[0])
    problems = [LinkProblem("unreadable", why, path) for path, why in package.unreadable.items()]
    remarks: list[str] = []
    if package.examined and platform not in package.examined:
        needed, (file, *_) = next(iter(package.examined.items()))
        problems.append(LinkProblem("platform", needed.label, file.path, found_in=platform.label))
    else:
        failures = link(package.on(platform), build.on(platform))
        in_builds: set[str] = set()
        for builds in package.builds:
            problems += _problems_of_builds(builds, build.version, failures)
            in_builds.update(path for each in builds for path in each.libraries)
        others = {path: found for path, found in failures.items() if path not in in_builds}
        excused, remarks = _dispensable(package, others, str(build))
        for path, found in others.items():
            if path not in excused:
                problems += found
    return Verdict(
        build.flavour,
        build.version,
        build.wheel,
        tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.kind == "symbol")),
        exclusion(package, build.version, platform, python),
        build.installed,
        package.name,
        package.version,
        package.origin == "installed",
        tuple(remarks),
    )


def works(package: Package, verdict: Verdict) -> bool:
    """Whether it links and the loader would load it. A Requires-Dist stops no import."""
    return verdict.fits and all(in_range(verdict.version, each) for each in package.ranges)


def exclusion(package: Package, version: str, platform: Platform, python: str) -> str | None:
    """The package's own statement against a version of TensorFlow, if it makes one."""
    for specifier in package.ranges:
        if not in_range(version, specifier):
            return f"its {MANIFEST_FILE} asks for {specifier}"
    front = package.wanted.name if package.wanted else ""
    for who, lines in (("it", package.requires), (front, package.inherited)):
        for requirement in applicable(on_tensorflow(lines), platform, python):
            if not in_range(version, str(requirement.specifier)):
                return f"{who} requires {requirement.name}{requirement.specifier}"
    return None


def package_warnings(
    package: Package, platform: Platform, fitting: Sequence[TensorFlowBuild]
) -> Iterator[str]:
    """What may go wrong though the package links against the `fitting` builds."""
    examined = package.examined.get(platform)
    if not examined:
        return
    plugins = [f for f in examined if f.path in package.declared or package.version is None]
    for kind, change in LAYOUT_CHANGES.items():
        if any(file.library.exports.has(name) for file in plugins for name in INIT_SYMBOLS[kind]):
            yield change
    for copy in package.copies:
        yield (
            f"{copy} is a copy of one of TensorFlow's libraries, and was left out: a plugin that "
            "links to a copy registers with the copy. Repair with --exclude 'libtensorflow_*'."
        )
    vendors = sorted(LibrarySearch(package.files, ANY_TENSORFLOW).vendor_libraries(examined))
    if vendors:
        yield (
            f"{package.name} uses libraries of the system, which were not checked: "
            f"{first_few(vendors)}."
        )
    # Only an author can mend this, and published op packages live with it.
    if package.origin == "file" or package.declared:
        yield from _captured_warnings(package, platform, fitting)


def _captured_warnings(
    package: Package, platform: Platform, fitting: Sequence[TensorFlowBuild]
) -> Iterator[str]:
    captured = {
        build: captured_calls(package.on(platform), build.on(platform)) for build in fitting
    }
    symbols = {name for calls in captured.values() for names in calls.values() for name in names}
    if symbols:
        builds = ", ".join(str(build) for build in fitting if captured[build])
        example = min(symbols, key=lambda name: (name.startswith("_"), len(name), name))
        example = _demangle([example]).get(example, example)
        yield (
            f"With {builds}, calls inside {package.name} bind to TensorFlow's copy of "
            f"{len(symbols)} of its own symbols, such as {example}. "
            'Its author can hide them by linking with "tfplug flags" or the CMake target.'
        )


def with_demangled_names(verdicts: Sequence[Verdict]) -> tuple[Verdict, ...]:
    names = _demangle([problem.name for verdict in verdicts for problem in verdict.problems])
    demangled = []
    for verdict in verdicts:
        problems = [replace(p, demangled=names.get(p.name)) for p in verdict.problems]
        demangled.append(replace(verdict, problems=tuple(problems)))
    return tuple(demangled)


def _demangle(symbols: Sequence[str]) -> dict[str, str]:
    """The source form of each C++ name that has one.

    The demangler trusts its input: a name of 250 bytes can expand to gigabytes. So it runs in a
    child process with limits.
    """
    names = list(filter(_MANGLED.fullmatch, dict.fromkeys(symbols)))
    if not names:
        return {}
    root = Path(tensorflow_plugins_loader.__file__).parent.parent
    command = [sys.executable, "-ISc", _DEMANGLE_PROGRAM, str(root)]
    finished = processes.run(command, input="\n".join(names).encode(), timeout=_DEMANGLE_SECONDS)
    lines = finished.stdout.decode(errors="replace").splitlines()
    return {name: line for name, line in zip(names, lines, strict=False) if line not in ("", name)}


def _problems_of_builds(
    builds: Sequence[PluginBuild[str]], version: str, failures: _Failures
) -> list[LinkProblem]:
    """As in the loader, the first build whose range holds and that links is taken."""
    tried = [
        [problem for path in build.libraries for problem in failures.get(path, ())]
        for build in fitting_builds(builds, version)
    ]
    if not tried:
        return [LinkProblem("build", built_for(builds), MANIFEST_FILE)]
    return tried[0] if all(tried) else []


def _dispensable(package: Package, failures: _Failures, build: str) -> tuple[set[str], list[str]]:
    """The libraries that fail to link while the package works, and remarks on them."""
    foreign = {path for path in failures if _is_for_another_host(package, path, failures[path])}
    excused = excuses(
        (path for path, problems in failures.items() if problems and path not in package.declared),
        (path for path, problems in failures.items() if not problems),
        package.never_loaded,
        lambda path: path in foreign or all(is_gpu_runtime_symbol(p.name) for p in failures[path]),
    )
    remarks, for_gpu = [], []
    for path, excuse in excused.items():
        if excuse == "unused":
            remarks.append(f"{path} does not link, but {package.name} never loads it.")
        elif excuse == "variant":
            remarks.append(f"{path} does not link, but another of that name does.")
        elif path in foreign:
            remarks.append(f"{path} links only inside another program.")
        else:
            for_gpu.append(file_name(path))
    if for_gpu:
        remarks.append(
            f"{build} has no GPU runtime, so {package.name} cannot use the ops in "
            f"{', '.join(for_gpu)}."
        )
    return set(excused), remarks


def _is_for_another_host(package: Package, path: str, problems: Sequence[LinkProblem]) -> bool:
    """Whether a library extends another program, and so lacks only that program's symbols.

    It reaches TensorFlow only through its dependencies, and those link.
    """
    libraries = [file.library for file in package.files if file.path == path]
    return (
        any(problem.name.startswith("_Z") for problem in problems)
        and all(problem.kind == "symbol" and problem.needed_by == path for problem in problems)
        and not any(LinkFailure("symbol", problem.name).blames_tensorflow for problem in problems)
        and not any(map(ANY_TENSORFLOW.is_used_by, libraries))
    )
