"""`doctor --fix`: find a change that mends an environment, prove it, and apply it.

`find_fix` takes the findings one at a time. Damaged distributions are reinstalled, and for the rest
the advisor proposes versions. Each proposal is installed into a scratch folder, and is proved if a
failed import works with that folder in front and nothing that worked fails. The next finding is
tried on top of it. Nothing is written to the environment before `apply_fix`, which runs its own
installer, examines it again, and undoes the change if the result is not what was proved.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import shell_line
from tensorflow_plugins_release.compat import Change, Resolver, Target, advise, installed_beside
from tensorflow_plugins_release.compat.namesakes import namesake_warnings
from tensorflow_plugins_release.environment import Environment, read_environment
from tensorflow_plugins_release.progress import Progress, silent
from tensorflow_plugins_release.uv import Uv, UvError, uv_binary

from . import DEFAULT_TIMEOUT, diagnose
from .findings import Diagnosis, Finding
from .installers import Installer, installer_of, pip_command
from .survey import Survey, is_code, is_stray

_EXACTLY = ("--no-deps", "--force-reinstall")
"""Install these versions and no others, even where metadata says that they are there."""
_PIP_ELSEWHERE = (
    r"(?im)^(?:global|install|:env:)\.(target|prefix|root|ignore-installed)='(?!(0|false|no|off)?')"
)


@dataclass(frozen=True)
class Fix:
    """A proved change. With no `changes`, nothing was proved."""

    changes: tuple[Change, ...]
    installer: Installer
    commands: tuple[str, ...]
    """Shell commands that make the change."""
    undo: str
    """One shell line that restores the old versions, even after an install that was cut short."""
    warnings: tuple[str, ...]
    """Where those commands, if pasted, could fetch a namesake, and where a lock would undo them."""
    checks: tuple[str, ...]
    """The checks that had failed. The proof repeats them, and so does `apply_fix`."""
    mended: tuple[str, ...]
    """The distributions that failed, and work with the change."""
    unharmed: tuple[str, ...]
    """The others that were imported with the change, and work."""
    remaining: tuple[Finding, ...]
    """The problems that it does not mend."""
    tried: tuple[str, ...]
    """Each change that did not mend what it was tried for, and why."""


def find_fix(
    environment: Environment,
    diagnosis: Diagnosis,
    uv: Uv,
    *,
    ignore: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Fix:
    """Search for the smallest change that mends the findings. The environment is only read.

    `ignore` and `timeout` are as for `diagnose`. What is ignored is not changed either.
    """
    tried: list[str] = []
    attempted: set[tuple[object, ...]] = set()
    checks = _failed_checks(diagnosis.findings)
    with ExitStack() as scratch_folders:
        examine = partial(diagnose, ignore=ignore, repeat=checks, timeout=timeout)
        search = _Search(examine, uv, _left_alone(environment, ignore), scratch_folders, progress)
        start = state = search.start(environment, diagnosis)
        while True:
            findings = [*_common_suspects(state), *state.findings]
            waiting = [finding for finding in findings if _key(finding) not in attempted]
            if not waiting:
                break
            # While files are missing, no version can be judged.
            finding = min(waiting, key=lambda finding: not finding.reinstall)
            attempted.add(_key(finding))
            step = search.reinstall if finding.reinstall else search.change_versions
            state, rejected = step(state, finding)
            tried += rejected
        mended = start.failing - state.failing
        changes = _differences(environment, state.environment) if mended else ()

    installer = installer_of(environment)
    if changes and installer == "pip":
        _require_pip_replaces(environment)
    elif changes:
        uv.require_installs_in_place()
    namesakes = namesake_warnings(uv, [change.name for change in changes], installer)
    return Fix(
        changes=changes,
        installer=installer,
        commands=tuple(map(shell_line, _commands(environment, changes, uv))),
        undo=" && ".join(map(shell_line, _commands(environment, _inverse(changes), uv))),
        warnings=(*namesakes, *_lock_warnings(environment, changes)),
        checks=tuple(sorted(checks)),
        mended=tuple(sorted(mended & state.imported)),
        unharmed=tuple(sorted(state.imported - mended - state.failing)) if changes else (),
        remaining=state.findings if changes else diagnosis.findings,
        tried=tuple(dict.fromkeys(tried)),
    )


def apply_fix(
    environment: Environment,
    fix: Fix,
    uv: Uv,
    *,
    ignore: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Diagnosis:
    """Make the change, and return the diagnosis after it. Show `fix.undo` first, in case of a kill.

    Raises `Error` if the installer fails, or if what was proved to work does not.
    """
    if _has_changed(environment):
        raise Error("The environment changed after it was examined. Run this again.")
    progress(f"Installing with {fix.installer}", 0, 1)
    try:
        _install(environment, fix.changes, uv)
    except Error as error:
        raise Error(f"{error}\nIf anything was changed, this restores it: {fix.undo}") from error
    progress(f"Installing with {fix.installer}", 1, 1)

    changed = read_environment(environment.python)
    examine = partial(diagnose, changed, ignore=ignore, repeat=fix.checks, timeout=timeout)
    diagnosis = examine(progress=progress)
    versions = _versions(changed)
    faults = [
        f"{fix.installer} did not make the change ({change})."
        for change in fix.changes
        if versions.get(change.name) != change.new
    ]
    state = _State.of(changed, diagnosis)
    proved = {*fix.mended, *fix.unharmed}
    # The proof also imported dependencies, which a plain diagnosis leaves out.
    left_out = proved - state.imported - state.failing
    if left_out:
        state = state.joined(_State.of(changed, examine(only=left_out)))
    broken = state.failing & proved
    faults += [each.message for each in state.findings if broken & set(each.distributions)]
    if faults:
        surprise = f"The result is not what was proved. {faults[0]}"
        try:
            _install(environment, _inverse(fix.changes), uv)
        except Error as error:
            raise Error(f"{surprise}\n{error}\nThis undoes the change: {fix.undo}") from error
        if _has_changed(environment):
            raise Error(f"{surprise}\nIt could not be undone. This was tried: {fix.undo}")
        raise Error(f"{surprise}\nThe change was undone.")
    return diagnosis


# Finding and proving a change.


@dataclass(frozen=True)
class _State:
    """An environment, perhaps with scratch folders in front, and what is known of it."""

    environment: Environment
    findings: tuple[Finding, ...]
    imported: frozenset[str]
    unchecked: frozenset[str] = frozenset()
    """Those that were not really tried. They do not fail, but nothing is proved of them."""

    @classmethod
    def of(cls, environment: Environment, diagnosis: Diagnosis) -> _State:
        owners = {each.plugin.distribution for each in diagnosis.outcomes}
        tried = {
            each.plugin.distribution for each in diagnosis.outcomes if each.status != "skipped"
        }
        imported = frozenset(diagnosis.imported)
        unchecked = frozenset([*diagnosis.unchecked, *filter(None, owners - tried)]) - imported
        return cls(environment, diagnosis.findings, imported, unchecked)

    def joined(self, more: _State) -> _State:
        """This state, with what another diagnosis of the same environment has found."""
        findings, imported = self.findings + more.findings, self.imported | more.imported
        return _State(self.environment, findings, imported, self.unchecked | more.unchecked)

    @property
    def failing(self) -> set[str]:
        names: set[str] = set()
        for finding in self.findings:
            # A finding also lists what its checks need, such as TensorFlow, which may well import.
            not_imported = set(finding.distributions) - self.imported
            # If all of them import, the fault is of another kind, such as overwritten libraries.
            names.update(not_imported or finding.distributions)
        return names

    def why_not_mended(self, names: set[str]) -> str | None:
        """What is wrong with one of the names, on one line. None if any of them now works."""
        if names - self.failing - self.unchecked:
            return None
        untried = names - self.failing
        if untried:
            return f"{min(untried)} could then not be checked on this machine"
        return _still_failing(self, names)


@dataclass(frozen=True)
class _Search:
    """The two ways to mend a finding. Each returns the next state, and lines for `Fix.tried`."""

    examine: Callable[..., Diagnosis]
    uv: Uv
    left_alone: Mapping[str, str]
    scratch_folders: ExitStack
    progress: Progress

    def start(self, environment: Environment, diagnosis: Diagnosis) -> _State:
        """The first state, with the suspects imported on their own too.

        An application with two broken dependencies still fails once the first is mended. That the
        dependency itself then imports is what shows the progress.
        """
        state = _State.of(environment, diagnosis)
        suspects = {name for finding in state.findings for name in finding.suspects}
        more = self._state_of(environment, suspects - state.imported - state.failing)
        return state.joined(more)

    def reinstall(self, state: _State, finding: Finding) -> tuple[_State, list[str]]:
        installed = state.environment.distributions
        resolver = Resolver(Target.of(state.environment), self.uv, self.left_alone)
        changes = []
        for name in (*finding.uninstall, *finding.reinstall):
            reason = resolver.why_fixed(name)
            if reason:
                return state, [f"{installed[name]} must stay: {reason}."]
            version = installed[name].version
            changes.append(Change(name, version, version if name in finding.reinstall else None))

        described = ", ".join(map(str, changes))
        self.progress(f"Trying to {described}", 0, 1)
        try:
            trial = self._beside(state.environment.changed(without=finding.uninstall), changes)
        except UvError as error:
            if not error.is_conflict:
                raise
            return state, [f"{described}: the index has no wheel of it for this Python"]
        # Whole files are progress, even if an import then fails for another reason.
        after, harm = self._check_for_harm(state, trial)
        if harm:
            return state, [f"{described}: {harm}"]
        if state.failing <= after.failing:
            left = _still_failing(after, finding.distributions)
            return after, [f"{described} is needed, but not enough: {left}"]
        return after, []

    def change_versions(self, state: _State, finding: Finding) -> tuple[_State, list[str]]:
        targets = state.failing.intersection([*finding.distributions, *finding.suspects])
        proved: list[_State] = []

        def accept(trial: Environment) -> str | None:
            # Most proposals fail the failed checks again, and those are few.
            repeated = self._state_of(trial, {*targets, *finding.distributions})
            reason = repeated.why_not_mended(targets)
            if reason:
                return reason
            after, harm = self._check_for_harm(state, trial)
            reason = harm or after.why_not_mended(targets)
            if reason is None:
                proved.append(after)
            return reason

        advice = advise(
            state.environment,
            finding.suspects,
            uv=self.uv,
            accept=accept,
            add=finding.requirements,
            failing=finding.distributions,
            fixed=self.left_alone,
            progress=self.progress,
        )
        rejected = [str(attempt) for attempt in advice.tried]
        if not advice.changes:
            return state, rejected
        # The advisor's scratch folder is gone.
        environment = self._beside(state.environment, advice.changes)
        return replace(proved[-1], environment=environment), rejected

    def _check_for_harm(self, before: _State, trial: Environment) -> tuple[_State, str | None]:
        """Repeat every check, import what uses the changed packages, and say what broke."""
        changed = {change.name for change in _differences(before.environment, trial)}
        overwrite = _new_overwrite(before.environment, trial, changed)
        if overwrite:
            return before, overwrite
        known = before.imported | before.failing
        after = self._state_of(trial, {*known, *changed, *_dependents(trial, changed)})
        broken = after.failing - before.failing
        no_longer_imported = before.imported.intersection(trial.distributions) - after.imported
        broken |= {name for name in no_longer_imported if not _has_only_libraries(trial, name)}

        # One that had not been imported yet counts only if it is new, or did work.
        worked = before.imported | self._state_of(before.environment, broken - known).imported
        added = changed - before.environment.distributions.keys()
        harmed = sorted(broken & (worked | added))
        # Any other new finding is of a package that was broken before, and that doctor passes over.
        findings = [each for each in after.findings if before.failing & set(each.distributions)]
        findings += [each for each in before.findings if not each.distributions]
        harm = f"it breaks {', '.join(harmed)}" if harmed else None
        return replace(after, findings=tuple(findings)), harm

    def _state_of(self, environment: Environment, names: Collection[str]) -> _State:
        if not names:
            return _State(environment, (), frozenset())
        return _State.of(environment, self.examine(environment, only=names))

    def _beside(self, environment: Environment, changes: Iterable[Change]) -> Environment:
        """The environment with the new versions in a scratch folder, until the search ends."""
        scratch = installed_beside(environment, _pins(changes), self.uv)
        return self.scratch_folders.enter_context(scratch)


def _failed_checks(findings: Iterable[Finding]) -> set[str]:
    """What must work after a change. Damaged files need only be whole: they may be optional."""
    return {check for finding in findings if not finding.reinstall for check in finding.checks}


def _left_alone(environment: Environment, ignore: Collection[str]) -> dict[str, str]:
    """Why distributions must stay, besides the advisor's reasons (conda, a folder, git)."""
    owners = {plugin.name: plugin.distribution for plugin in environment.plugins()}
    known = {*environment.distributions, *owners}
    ignored = Survey(environment).meant_by(ignore)
    # After a slip of the finger, the package that the user meant to keep would be free to move.
    unknown = ignored - known - {"tensorflow"}
    if unknown:
        name = min(unknown)
        raise InputError(f'--ignore names "{name}", which is not here. {suggestion(name, known)}')
    ignored.update(filter(None, [owners.get(name) for name in ignored]))
    reasons = dict.fromkeys(ignored, "it is ignored")
    for name, distribution in environment.distributions.items():
        if distribution.origin == "archive":  # The index's wheel would not undo the change.
            reasons[name] = "it was installed from a file or URL"
        elif not distribution.site.resolve().is_relative_to(environment.prefix.resolve()):
            reasons[name] = f"it is outside the environment, in {distribution.site}"
    return reasons


def _new_overwrite(before: Environment, trial: Environment, changed: set[str]) -> str | None:
    """Words on code that the change would replace in a distribution that stays, if there is any.

    No import can show this, since the scratch folder holds the new wheels apart.
    """
    staying = [found for name, found in trial.distributions.items() if name not in changed]
    for name in sorted(changed.intersection(trial.distributions)):
        new, old = trial.distributions[name], before.distributions.get(name)
        added = new.record.keys() - (old.record.keys() if old else set())
        code = {file for file in added if is_code(file) and not is_stray(file)}
        for other in staying:
            for file in sorted(code.intersection(other.record)):
                if new.record[file] != other.record[file]:
                    return f"{new} would overwrite {file} of {other}"
    return None


def _dependents(environment: Environment, names: Collection[str]) -> set[str]:
    """The distributions that declare a requirement on one of the names, under any marker."""
    return {
        distribution.name
        for distribution in environment.distributions.values()
        for requirement in distribution.requirements
        if normalize(requirement.name) in names
    }


def _has_only_libraries(environment: Environment, name: str) -> bool:
    """Whether it has nothing to import, as newer nvidia-* wheels. Its users are what tests it."""
    distribution = environment.distributions[name]
    return bool(distribution.libraries) and not Survey(environment).main_module(distribution)


def _common_suspects(state: _State) -> Iterator[Finding]:
    """A finding for each package that several trip on, as NumPy 2: one change may mend them all.

    Not for link errors, where that package is a framework, and it is the others that should follow.
    """
    unclear = [each for each in state.findings if each.cause != "link" and not each.requirements]
    for name in sorted(state.imported):
        sharing = [finding for finding in unclear if name in finding.suspects]
        if len(sharing) > 1 and not is_flavour(name):
            failing = tuple(each for finding in sharing for each in finding.distributions)
            yield replace(sharing[0], distributions=failing, suspects=(name,))


def _key(finding: Finding) -> tuple[object, ...]:
    """What makes two findings call for the same search. Their messages name scratch folders."""
    if finding.reinstall:
        return finding.reinstall, finding.uninstall
    return finding.cause, frozenset(finding.suspects), finding.requirements


def _still_failing(state: _State, names: Collection[str]) -> str:
    """The error that one of the names has in this state, on one line."""
    finding = min(state.findings, key=lambda each: set(each.distributions).isdisjoint(names))
    return (finding.error or finding.message).splitlines()[0]


def _versions(environment: Environment) -> dict[str, str]:
    return {name: found.version for name, found in environment.distributions.items()}


def _has_changed(environment: Environment) -> bool:
    """Whether its distributions are now others than when it was read."""
    now = read_environment(environment.python)
    # Our own process may have more on its path, such as the working folder.
    before = {(found.site, str(found)) for found in environment.installed if found.site in now.path}
    return before != {(found.site, str(found)) for found in now.installed}


def _differences(before: Environment, after: Environment) -> tuple[Change, ...]:
    """What a scratch folder replaces, adds and hides."""
    old, new = _versions(before), _versions(after)
    kept = {distribution.home for distribution in before.distributions.values()}
    return tuple(
        Change(name, old.get(name), new.get(name))
        for name in sorted({*old, *new})
        if name not in new or after.distributions[name].home not in kept
    )


# Applying it.


def _inverse(changes: Iterable[Change]) -> list[Change]:
    return [Change(change.name, change.new, change.old) for change in changes]


def _removals(changes: Iterable[Change]) -> list[str]:
    return [change.name for change in changes if change.new is None]


def _pins(changes: Iterable[Change]) -> list[str]:
    return [change.pin for change in changes if change.new]


def _lock_warnings(environment: Environment, changes: Collection[Change]) -> Iterator[str]:
    """A project's tool brings its .venv back to its lock, and `uv run` does so unasked."""
    pins = _pins(change for change in changes if change.new != change.old)
    for tool in ("uv", "poetry", "pdm"):
        lock = environment.prefix.parent / f"{tool}.lock"
        if pins and environment.prefix.name == ".venv" and lock.is_file():
            command = shell_line([tool, "add", *pins])
            yield f"{tool} will undo this when it next installs {lock}. To keep it, run: {command}"


def _require_pip_replaces(environment: Environment) -> None:
    """With these settings pip removes a package and puts the new one elsewhere, or keeps both."""
    command = [str(environment.python), "-m", "pip", "config", "list"]
    listed = processes.run(command, env={**os.environ, "PIP_QUIET": "0"}).stdout
    setting = re.search(_PIP_ELSEWHERE, listed.decode(errors="replace"))
    if setting:
        raise Error(
            f'A fix was proved, but pip is set to use "{setting[1]}", with which it would not '
            "replace this environment's packages. Remove that from pip's configuration and its "
            "PIP_* variables, and run this again."
        )


def _commands(environment: Environment, changes: Collection[Change], uv: Uv) -> list[list[str]]:
    """The installer's commands. Removals go first, since they may take shared files with them."""
    program = "uv" if shutil.which("uv") else uv_binary()
    uninstall = pip_command(environment, "uninstall", program)
    install = pip_command(environment, "install", program)
    if installer_of(environment) == "pip":
        uninstall.append("--yes")
    else:
        install += uv.platform_options
    commands = []
    if _removals(changes):
        commands.append([*uninstall, *_removals(changes)])
    if _pins(changes):
        commands.append([*install, *_EXACTLY, *_pins(changes)])
    return commands


def _install(environment: Environment, changes: Collection[Change], uv: Uv) -> None:
    """Do what `_commands` shows, with the wheels that the proof used.

    An installer that is stopped leaves half a package, and pip a copy of the old one too. So Ctrl-C
    waits for it, but not for a download.
    """
    installer = installer_of(environment)
    failure = f"{installer} could not make the change"
    python, pins = environment.python, _pins(changes)
    target = Target.of(environment).uv_options
    if installer == "uv":
        with processes.uninterrupted():
            if _removals(changes):
                uv.run("pip", "uninstall", "--python", python, *_removals(changes), failure=failure)
            if pins:
                uv.install(pins, *target, *_EXACTLY, failure=failure)
        return

    # pip does not know uv's settings, so by itself it might fetch a namesake from another index.
    with TemporaryDirectory(prefix="tfplug-") as wheels:
        for package in uv.resolve(pins, *target, "--no-deps", "--only-binary=:all:"):
            for file in package.files:
                uv.client.download(file, wheels)
        variables = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": Path(wheels).as_uri()}
        with processes.uninterrupted():
            for command in _commands(environment, changes, uv):
                finished = processes.run(command, env=variables)
                if finished.status != 0:
                    said = uv.redact(finished.stderr.decode(errors="replace"))
                    raise Error(f"{failure}.\n{said}")
