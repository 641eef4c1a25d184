"""Choosing what to try of each distribution, and trying it.

For speed, the packages are first imported one after another in a single process, after TensorFlow.
Only a fresh process may convict, so a failure there is repeated in one, first alone and then after
TensorFlow. A package that an earlier import could rescue gets a fresh process in any case.

A main module may import little of its package. So for what the user installed, the imports of each
public submodule are tried too.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.link_errors import parse_link_error
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_release.binaries.installed import tensorflow_users
from tensorflow_plugins_release.binaries.suppliers import is_gpu_runtime_symbol
from tensorflow_plugins_release.binaries.usage import Excuse, chunks_of, excuses, never_loaded
from tensorflow_plugins_release.environment import Distribution
from tensorflow_plugins_release.parallel import in_parallel
from tensorflow_plugins_release.progress import Progress

from .plugins import NO_RUN, TensorFlowRun
from .probe import STANDARD_LIBRARY
from .processes import Failure, Prober, Run, Step
from .survey import Survey, is_code, is_stray, module_of

_LABEL = "Importing the installed packages"
_MAX_PROCESSES = min(4, os.cpu_count() or 1)
"""How many run at once. A process with TensorFlow may take a gigabyte."""
_MAX_SUSPECTED = 3
"""Of each kind, for one distribution. Modules with one fault fail alike."""


@dataclass(frozen=True)
class Job:
    """What to try of one distribution."""

    distribution: Distribution
    modules: tuple[str, ...]
    """These must import."""
    suspected: tuple[str, ...] = ()
    """Modules whose files look wrong. One may fail for another reason, as an optional part does."""
    extensions: tuple[str, ...] = ()
    """Its largest extension modules, if a requirement is unmet. At least one must import."""
    submodules: tuple[str, ...] = ()
    """What users may import in place of the main module, as they do statsmodels.api."""
    required: tuple[Distribution, ...] = ()
    """What is installed for its requirements. This and the next two judge the submodules."""
    unmet: tuple[Distribution, ...] = ()
    """Those of `required` whose version it does not allow."""
    absent: Mapping[str, Sequence[Distribution]] = field(default_factory=dict)
    """As `Survey.absent`."""
    repeated: frozenset[Step] = frozenset()
    """Those of its imports that failed before a change. Another error is no cure."""
    libraries: tuple[Path, ...] = ()
    """To load after the imports, since packages load libraries on first use, or hide a failure."""
    is_op_package: bool = False
    """Whether `libraries` link to TensorFlow. If not, the static linker has refused them."""
    supplier: Distribution | None = None
    """The distribution that should supply the symbols of `libraries`."""
    supplier_module: str | None = None
    needs_own_process: bool = False
    may_be_empty: bool = False
    """Whether its module works without the `__init__.py` that it has lost."""

    @property
    def imports(self) -> list[Step]:
        modules = (*self.modules, *self.suspected, *self.extensions)
        return [Step("import", module) for module in modules]

    @property
    def submodule_steps(self) -> list[Step]:
        return [Step("submodule", module) for module in self.submodules]

    @property
    def steps(self) -> list[Step]:
        if not self.libraries:
            return self.imports
        before = [Step("import", self.supplier_module)] if self.supplier_module else []
        action = Step("load" if self.is_op_package else "link", tuple(map(str, self.libraries)))
        return [*self.imports, *before, action]


@dataclass(frozen=True)
class Result:
    """How a job went."""

    job: Job
    failures: Sequence[Failure] = ()
    refused: Mapping[Path, str] = field(default_factory=dict)
    """The linker's message for each library that it refused."""
    excused: Mapping[Path, Excuse] = field(default_factory=dict)
    """The refused libraries that the package works without."""
    only_after_tensorflow: bool = False
    works_before_tensorflow: bool = False
    unchecked: str | None = None
    """Why the job was not done."""


def choose_jobs(
    survey: Survey,
    names: Collection[str],
    forced: bool,
    plugins: Sequence[Plugin],
    repeat: Collection[str],
) -> list[Job]:
    """Jobs for those of `names` that the user installed, have native code or look wrong.

    With `forced`, all of them get one. `repeat` holds the checks of earlier findings.
    """
    not_imported = _imported_by_tensorflow(survey)
    overlapping = {one for pair in survey.overlaps for one in (pair.overwritten, pair.winner)}
    jobs = []
    for name in names:
        distribution = survey.environment.distributions[name]
        main = survey.main_module(distribution)
        job = Job(distribution, (main,) if main else (), _suspected(survey, distribution))
        job = replace(job, may_be_empty=bool(main and survey.is_namespace(distribution, main)))
        job = _with_op_libraries(survey, job, plugins)
        if job.is_op_package:
            job = replace(job, modules=tuple(m for m in job.modules if m not in not_imported))
        elif survey.libraries.suppliers(name):
            job = _with_broken_links(survey, job)
        if main and name in survey.roots and not job.is_op_package:
            job = _with_submodules(survey, job, main)
        if survey.unmet(distribution):
            job = replace(job, extensions=_extensions(survey, job), needs_own_process=True)
        if repeat:
            job = _with_repeated(survey, job, repeat)
        has_bad_files = distribution in overlapping or survey.has_lost_code(distribution)
        looks_wrong = has_bad_files or job.suspected or job.repeated or job.needs_own_process
        is_chosen = forced or name in survey.roots or distribution.libraries or looks_wrong
        if is_chosen and job.steps:
            jobs.append(job)
    return jobs


def _suspected(survey: Survey, distribution: Distribution) -> tuple[str, ...]:
    # A folder that is wholly gone was stripped on purpose, as tests are. If it is needed, the main
    # module fails. A single file is needed if the package around it fails.
    around_damage = []
    for file in filter(is_code, survey.damaged(distribution)):
        init = f"{file.rpartition('/')[0]}/__init__.py"
        if (distribution.site / file).exists():
            around_damage.append(file)
        elif "/" in file and (distribution.site / init).exists():
            around_damage.append(init)
    generated = survey.newer_than_protobuf(distribution)
    kinds = (
        around_damage,
        survey.for_another_python(distribution),
        survey.built_for_numpy_1(distribution),
        [file for file in generated if not _is_internal(module_of(distribution, file) or "")],
    )
    suspected = []
    for files in kinds:
        modules = dict.fromkeys(filter(None, (module_of(distribution, file) for file in files)))
        suspected += [module for module in modules if not is_stray(module)][:_MAX_SUSPECTED]
    return tuple(dict.fromkeys(suspected))


def _extensions(survey: Survey, job: Job) -> tuple[str, ...]:
    """A main module may import no native code, and so miss nothing, as that of PyQt5."""
    sizes: Counter[str] = Counter()
    for file in filter(survey.is_extension, job.distribution.libraries):
        module = module_of(job.distribution, file) or ""
        is_tried = module in (*job.modules, *job.suspected)
        if module and not (is_tried or is_stray(module) or _is_internal(module)):
            with suppress(OSError):
                sizes[module] = (job.distribution.site / file).stat().st_size
    return tuple(module for module, _ in sizes.most_common(_MAX_SUSPECTED))


def _is_internal(module: str) -> bool:
    """Whether it lies in a private package, which may hold an optional part or a vendored copy.

    If it is needed, a public module fails.
    """
    return "._" in module.rpartition(".")[0]


def _with_submodules(survey: Survey, job: Job, main: str) -> Job:
    """Add the public submodules, if the package has requirements for them to fail on."""
    requirements = survey.environment.requirements_of(job.distribution)
    if not requirements:
        return job
    return replace(
        job,
        submodules=tuple(survey.submodules(job.distribution, main)),
        required=tuple(filter(None, map(survey.installed_for, requirements))),
        unmet=tuple(filter(None, map(survey.installed_for, survey.unmet(job.distribution)))),
        absent=survey.absent,
    )


def _with_repeated(survey: Survey, job: Job, checks: Collection[str]) -> Job:
    """Add the modules that failed before, if it still has them, though nothing looks wrong now."""
    for file in filter(is_code, job.distribution.files):
        module = module_of(job.distribution, file) or ""
        for step in (Step("import", module), Step("submodule", module)):
            if str(step) not in checks:
                continue
            job = replace(job, repeated=job.repeated | {step})
            if step in (*job.imports, *job.submodule_steps):
                continue
            if step.action == "submodule":
                job = replace(job, submodules=(*job.submodules, module))
            elif survey.is_extension(file):
                extensions = dict.fromkeys([module, *_extensions(survey, job)])
                job = replace(job, extensions=tuple(extensions))
            else:
                job = replace(job, suspected=(*job.suspected, module))
    return job


def _with_op_libraries(survey: Survey, job: Job, plugins: Sequence[Plugin]) -> Job:
    """Add the libraries that link to TensorFlow, but for those that are loaded as plugins."""
    distribution = job.distribution
    users = tensorflow_users(distribution)
    own = [plugin for plugin in plugins if plugin.distribution == distribution.name]
    # A vendor's library in the plugin folder picks among its others, which need it to load.
    if users is None or any(plugin.source == "folder" for plugin in own):
        return job
    declared = {library.resolve() for plugin in plugins for library in plugin.all_libraries}
    found = (*users.libraries, *users.unreadable)
    libraries = tuple(library for library in found if library.resolve() not in declared)
    if not libraries:
        return job
    files = [file for file in distribution.libraries if distribution.site / file in libraries]
    holders = dict.fromkeys(survey.package_around(distribution, file) for file in files)
    modules = tuple(filter(None, holders)) or job.modules
    supplier = survey.tensorflow
    return replace(job, modules=modules, libraries=libraries, is_op_package=True, supplier=supplier)


def _with_broken_links(survey: Survey, job: Job) -> Job:
    """Add the libraries that seem not to link against another distribution's."""
    name, libraries = job.distribution.name, survey.libraries
    broken = libraries.broken_links(name)
    supplier_name = broken[0].supplier if broken else min(libraries.suppliers(name))
    supplier = survey.environment.distributions.get(supplier_name)
    return replace(
        job,
        libraries=tuple(dict.fromkeys(link.library for link in broken)),
        supplier=supplier,
        supplier_module=survey.main_module(supplier) if supplier else None,
        # A library that an earlier import had opened would be found without a search.
        needs_own_process=True,
    )


def _imported_by_tensorflow(survey: Survey) -> list[str]:
    """The modules that its `__init__` imports in a mode of their own, and that raise in any other.

    tensorflow-io-gcs-filesystem is one. conda's TensorFlow does not require them all.
    """
    folder = survey.environment.tensorflow_folder
    if folder:
        with suppress(OSError):
            source = (folder / "__init__.py").read_text(errors="replace")
            return re.findall(r"(?m)^ *import (\w+)", source)
    return []


def forks_for(jobs: Sequence[Job]) -> list[list[Step]]:
    """The steps for forks of TensorFlow's process: all plain imports, then each op package's."""
    together = _shared_steps([job for job in jobs if not job.is_op_package])
    return [together, *(job.steps for job in jobs if job.is_op_package)]


def _shared_steps(jobs: Sequence[Job]) -> list[Step]:
    """The submodules come last, so that what they import can rescue no package."""
    imports = [step for job in jobs for step in job.imports]
    return imports + [step for job in jobs for step in job.submodule_steps]


def run_jobs(
    prober: Prober, jobs: Sequence[Job], tensorflow: TensorFlowRun, progress: Progress
) -> list[Result]:
    """Finish what the forks of TensorFlow's process have begun, beside the plugins that loaded."""
    loaded = [outcome.plugin for outcome in tensorflow.outcomes if outcome.status == "loaded"]
    names = {plugin.name for plugin in loaded}
    absent = [outcome.plugin for outcome in tensorflow.outcomes if outcome.name not in names]
    prober = prober.without(absent)

    def obstacle(job: Job) -> str | None:
        if job.is_op_package and prober.environment.tensorflow_folder and not tensorflow.works:
            return NO_RUN
        if any(plugin.distribution == job.distribution.name for plugin in absent):
            return "its plugin was not loaded."
        return None

    progress(_LABEL, 0, 1)
    forks = tensorflow.run.forks if tensorflow.works else ()
    first = [prober.tensorflow_step] if tensorflow.works else []
    plain = [job for job in jobs if not job.is_op_package and not obstacle(job)]
    shared = _run_together(prober, first, plain, forks[0] if forks else Run())

    def result_of(job: Job) -> Result:
        reason = obstacle(job)
        if reason:
            return Result(job, unchecked=reason)
        if job.is_op_package:
            fork = next((each for each in forks[1:] if each.reached(job.steps[-1])), Run())
            return _confirm(prober, job, fork, tensorflow.works)
        return _confirm(prober, job, shared, tensorflow.works)

    # Each process loads the plugins too, and one may hold its device or a lock file for itself.
    threads = 1 if any(plugin.libraries for plugin in loaded) else _MAX_PROCESSES
    results = in_parallel(result_of, jobs, threads)
    progress(_LABEL, 1, 1)
    return results


def _run_together(prober: Prober, first: Sequence[Step], jobs: Sequence[Job], so_far: Run) -> Run:
    """Run the imports that `so_far` lacks, after `first`. Each death starts a new process."""
    values, failures = dict(so_far.values), dict(so_far.failures)
    waiting = [step for step in _shared_steps(jobs) if not so_far.reached(step)]
    while waiting:
        run = prober.run([*first, *waiting])
        if not any(map(run.reached, waiting)):
            break
        values.update(run.values)
        failures.update(run.failures)
        waiting = [step for step in waiting if not run.reached(step)]
    return Run(values, failures)


def _confirm(prober: Prober, job: Job, shared: Run, tensorflow_runs: bool) -> Result:
    """The result of a job, given what became of it in a fork or in the process that all shared."""
    first_try = _result(job, shared)
    imports_work = not first_try.failures and all(map(shared.reached, job.imports))
    is_complete = all(map(shared.reached, job.steps))
    if job.is_op_package:
        # A fork has lost its threads, which may upset Python code. It does not upset the linker.
        only_links = all(parse_link_error(failure.error) for failure in first_try.failures)
        if is_complete and only_links:
            return _with_excuses(first_try)
    elif imports_work and not job.needs_own_process:
        return first_try

    doubtful = tuple(failure.step.argument for failure in _mismatches(job, shared))
    alone = _with_excuses(_run_alone(prober, replace(job, submodules=doubtful)))
    is_broken = alone.failures or alone.refused.keys() - alone.excused.keys()
    if is_broken or imports_work or not tensorflow_runs or not job.modules:
        return alone

    # It works alone, and failed in company. TensorFlow is the only company that counts.
    tensorflow = prober.tensorflow_step
    imports = [Step("import", module) for module in job.modules]
    after = _result(job, prober.run([tensorflow, *imports]))
    if not after.failures:
        return alone
    works_before = not prober.run([*imports, tensorflow]).failures
    return replace(after, only_after_tensorflow=True, works_before_tensorflow=works_before)


def _run_alone(prober: Prober, job: Job) -> Result:
    """Do the job as a program would whose first line imports the package."""
    run = prober.run([*job.steps, *job.submodule_steps])
    if run.death is None or run.death.busy is None:
        return _result(job, run)
    fatal = Path(run.death.busy)
    if fatal in _unused(job):
        rest = tuple(library for library in job.libraries if library != fatal)
        return replace(_run_alone(prober, replace(job, libraries=rest)), job=job)
    position = job.libraries.index(fatal)
    if position == 0:
        return _result(job, run)
    # It may only clash with an earlier library that the package never loads together with it.
    before = _run_alone(prober, replace(job, libraries=job.libraries[:position]))
    after = _run_alone(prober, replace(job, libraries=job.libraries[position:]))
    return Result(job, before.failures or after.failures, {**before.refused, **after.refused})


def _result(job: Job, run: Run) -> Result:
    failures = []
    refused = {}
    for step in dict.fromkeys(job.steps):
        value = run.values.get(step)
        if step in run.failures:
            failures.append(run.failures[step])
        elif step.action == "import" and value and step.argument in job.modules:
            if not job.may_be_empty:
                failures.append(Failure(step, f"{step.argument} imports as an empty package"))
        elif step.action != "import" and value:
            refused = {Path(library): message for library, message in value.items()}
    return Result(job, [*failures, *_mismatches(job, run)], refused)


def _mismatches(job: Job, run: Run) -> list[Failure]:
    """The failures of submodules that count."""
    failures = [run.failures[step] for step in job.submodule_steps if step in run.failures]
    return [failure for failure in failures if _misfits(job, failure)]


def _misfits(job: Job, failure: Failure) -> bool:
    """Whether a submodule fails because a declared requirement is absent or does not fit.

    Others fail in a healthy environment too: they need an extra, settings or another system.
    """
    # One that was mended may get as far as asking for its settings, as Django's do.
    if failure.step in job.repeated and not failure.is_own_error:
        return True
    if _is_in(failure.importer, job.absent.get(normalize(failure.missing_module or ""), ())):
        return True
    if _is_in(failure.importer, job.unmet):
        return failure.provider not in (None, STANDARD_LIBRARY)
    return _is_in(failure.importer, [job.distribution]) and _is_in(failure.provider, job.required)


def _is_in(path: str | None, distributions: Sequence[Distribution]) -> bool:
    return path is not None and any(each.listed_as(path) in each.files for each in distributions)


def _with_excuses(result: Result) -> Result:
    job, refused = result.job, result.refused
    if not refused:
        return result

    def is_optional(library: Path) -> bool:
        """Whether it only lacks a system library, such as FFmpeg, or a GPU's runtime."""
        failure = parse_link_error(refused[library], str(library))
        if failure is None or not failure.name:
            return False
        lacks_library = failure.kind == "library" and not failure.blames_tensorflow
        return lacks_library or is_gpu_runtime_symbol(failure.name)

    every = [job.distribution.site / file for file in job.distribution.libraries]
    candidates = job.libraries if job.is_op_package else every
    linked = [library for library in candidates if library not in refused]
    return replace(result, excused=excuses(refused, linked, _unused(job), is_optional))


def _unused(job: Job) -> set[Path]:
    """The job's libraries that no file of the package names. This reads all its code."""
    site = job.distribution.site
    asked = [file for file in job.distribution.libraries if site / file in job.libraries]
    unnamed = never_loaded(asked, job.distribution.files, lambda file: chunks_of(site / file))
    return {site / file for file in unnamed}
