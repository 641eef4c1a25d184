"""The verdict on one package beside one build of TensorFlow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tensorflow_plugins_loader.planning.builds import built_for, fitting_builds
from tensorflow_plugins_loader.plugin import PluginBuild
from tensorflow_plugins_loader.runtime.flavours import in_range
from tensorflow_plugins_loader.runtime.library_names import file_name
from tensorflow_plugins_loader.runtime.link_errors import LinkFailure
from tensorflow_plugins_loader.runtime.names import MANIFEST_FILE

from ..binaries.linker import LinkProblem, link
from ..binaries.suppliers import ANY_TENSORFLOW, is_gpu_runtime_symbol, tensorflow_supplier
from ..binaries.usage import excuses
from ..platforms import Platform
from .compatibility import Verdict
from .declared_ranges import admits, applicable, on_tensorflow
from .examined_packages import Package
from .tensorflow_builds import TensorFlowBuild

_Failures = Mapping[str, list[LinkProblem]]


def verdict_on(package: Package, build: TensorFlowBuild, python: str) -> Verdict:
    offered = list(dict.fromkeys(file.platform for file in build.files))
    platform = next((it for it in offered if it in package.examined), offered[0])
    problems = [LinkProblem("unreadable", why, path) for path, why in package.unreadable.items()]
    remarks: list[str] = []
    if package.examined and platform not in package.examined:
        needed, (file, *_) = next(iter(package.examined.items()))
        problems.append(LinkProblem("platform", needed.label, file.path, found_in=platform.label))
    else:
        loaded = [file for file in build.files if file.platform == platform]
        failures = link(package.on(platform), tensorflow_supplier(loaded, build.global_symbols))
        for builds in package.builds:
            problems += _problems_of_builds(builds, build.version, failures)
        in_builds = {path for builds in package.builds for it in builds for path in it.libraries}
        others = {path: found for path, found in failures.items() if path not in in_builds}
        excused, remarks = _dispensable(package, others, f"{build.flavour} {build.version}")
        problems += (it for path, found in others.items() if path not in excused for it in found)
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
    return verdict.fits and all(in_range(verdict.version, it) for it in package.ranges)


def exclusion(package: Package, version: str, platform: Platform, python: str) -> str | None:
    """The package's own statement against a version of TensorFlow, if it makes one."""
    for specifier in package.ranges:
        if not in_range(version, specifier):
            return f"its {MANIFEST_FILE} asks for {specifier}"
    front = package.wanted.name if package.wanted else ""
    for who, lines in (("it", package.requires), (front, package.inherited)):
        for requirement in applicable(on_tensorflow(lines), platform, python):
            if not admits(requirement, version):
                return f"{who} requires {requirement.name}{requirement.specifier}"
    return None


def _problems_of_builds(
    builds: Sequence[PluginBuild[str]], version: str, failures: _Failures
) -> Iterable[LinkProblem]:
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
    endings = {"unused": f"{package.name} never loads it", "variant": "another of that name does"}
    remarks = [
        f"{path} does not link, but {endings[why]}."
        for path, why in excused.items()
        if why in endings
    ]
    optional = [path for path, why in excused.items() if why == "optional"]
    remarks += [f"{it} links only inside another program." for it in optional if it in foreign]
    if for_gpu := [path for path in optional if path not in foreign]:
        remarks.append(
            f"{build} has no GPU runtime, so {package.name} cannot use the ops in "
            f"{', '.join(map(file_name, for_gpu))}."
        )
    return set(excused), remarks


def _is_for_another_host(package: Package, path: str, problems: Sequence[LinkProblem]) -> bool:
    """Whether a library extends another program, and so lacks only that program's symbols.

    It reaches TensorFlow only through its dependencies, and those link.
    """
    return (
        any(it.name.startswith("_Z") for it in problems)
        and all(it.kind == "symbol" and it.needed_by == path for it in problems)
        and not any(LinkFailure("symbol", it.name).blames_tensorflow for it in problems)
        and not any(
            ANY_TENSORFLOW.is_used_by(file.library) for file in package.files if file.path == path
        )
    )
