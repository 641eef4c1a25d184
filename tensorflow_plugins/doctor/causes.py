"""Explaining a real failure: which distribution is at fault, why, and what would mend it.

Each rule takes the evidence and returns a `Finding`, or None if it does not apply. The first that
applies wins. Its message is only the reason and the remedy, and does not depend on which package
was being imported, so all the packages that one fault breaks get equal findings.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.runtime.link_errors import LinkFailure, demangle, parse_link_error
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import first_few, shell_line, shortened
from tensorflow_plugins_release.environment import Distribution
from tensorflow_plugins_release.requirements import format_requirement

from .findings import Cause, Finding
from .installers import pip_command
from .probe import OFFLINE, STANDARD_LIBRARY
from .processes import Failure
from .survey import Overlap, Survey, generated_for, has_lost_project, is_changed, module_of

_MAX_QUOTE = 300
_GPU_DRIVER = re.compile(r"(?i)libcuda\.so|libnvidia-|nvcuda\.dll|\b(nvidia|cuda|gpu) driver")
_DISPLAY = re.compile(
    r"'DISPLAY'|\$DISPLAY|(?i:\b(X11?|connect to|open|no) display\b|display name)"
)
_ARGUMENT_PARSERS = ("argparse.py", "optparse.py")
# Every environment once came with setuptools, so packages use its modules and do not declare it.
_MODULES_OF_SETUPTOOLS = ("pkg_resources", "distutils")


@dataclass(frozen=True)
class Evidence:
    """A failure, and the environment in which it happened."""

    survey: Survey
    subject: Distribution
    """The distribution that was being tried."""
    failure: Failure
    refused: Mapping[Path, str] = field(default_factory=dict)
    """The linker's message for each of the subject's libraries that it refused."""
    supplier: Distribution | None = None
    """The distribution that the subject's libraries link against."""

    @cached_property
    def stack(self) -> list[Distribution]:
        """The owners of the traceback's files, innermost first, and lastly the subject."""
        owners = map(self.survey.owner, self.failure.files)
        return list(dict.fromkeys(filter(None, [*owners, self.subject])))

    @cached_property
    def provider(self) -> Distribution | None:
        """The owner of the module that lacked what was asked of it."""
        return self.survey.owner(self.failure.provider) if self.failure.provider else None

    @cached_property
    def involved(self) -> list[Distribution]:
        return list(dict.fromkeys(filter(None, [self.provider, *self.stack])))

    @cached_property
    def text(self) -> str:
        return "\n".join([self.failure.error, self.failure.text, *self.refused.values()])

    @cached_property
    def words(self) -> set[str]:
        """The words of the messages, spelled as distributions' names are."""
        return set(map(normalize, re.findall(r"[\w-]+", self.text)))


def excuse(failure: Failure) -> str | None:
    """What this machine or this check lacks, if that is why an import failed."""
    if OFFLINE in failure.text:
        return "it uses the network as it is imported"
    if failure.died:
        return None
    is_parsing = bool(failure.files) and os.path.basename(failure.files[0]) in _ARGUMENT_PARSERS
    if is_parsing and failure.text.startswith("SystemExit"):
        return "it is a program, and reads its command line as it is imported"
    if failure.error == "EOFError: EOF when reading a line":
        return "it is a program, and asks for input as it is imported"
    if _GPU_DRIVER.search(failure.error):
        return "it needs a GPU driver"
    if _DISPLAY.search(failure.text) and not os.environ.get("DISPLAY"):
        return "it needs a display"
    return None


def explain(evidence: Evidence) -> Finding:
    findings = filter(None, (rule(evidence) for rule in _RULES))
    finding = next(findings, None) or _from_traceback(evidence)
    if finding.requirements or not finding.suspects or is_flavour(finding.suspects[0]):
        return finding
    # Whatever the cause, a fix should first try the version that the failing packages ask for.
    unmet = [each for holder in evidence.stack for each in evidence.survey.unmet(holder)]
    pins = [_without_marker(each) for each in unmet if normalize(each.name) == finding.suspects[0]]
    return replace(finding, requirements=tuple(pins))


def _lost_project(evidence: Evidence) -> Finding | None:
    module = (evidence.failure.missing_module or "").partition(".")[0]
    for distribution in evidence.survey.environment.distributions.values():
        if has_lost_project(distribution) and module in distribution.top_level:
            message = (
                f"{distribution} is an editable install of {distribution.project_folder}, which is "
                "gone. Install it again from where it is now, or uninstall it."
            )
            return Finding("damaged-files", message)
    return None


def _damaged_files(evidence: Evidence) -> Finding | None:
    survey = evidence.survey
    # Files that are gone leave no frame in the traceback, so the others' must be looked at too.
    for distribution in (*evidence.involved, *survey.environment.distributions.values()):
        for file in survey.damaged(distribution):
            if _is_named(evidence, distribution, file):
                others = [other for other in survey.damaged(distribution) if other != file]
                if (distribution.site / file).exists():
                    return _reinstall(survey, distribution, f"has a damaged file, {file}")
                if not others:
                    return _reinstall(survey, distribution, f"has lost its file {file}")
                usually = "as happens when a package that shared them is uninstalled"
                what = f"has lost {len(others) + 1} files, {usually}"
                return _reinstall(survey, distribution, what)
    return None


def _is_named(evidence: Evidence, distribution: Distribution, file: str) -> bool:
    """Whether the failure is about this file. Many files are missed by nothing."""
    text = evidence.text
    name = os.path.basename(file)
    path = distribution.site / file
    if evidence.failure.busy == str(path) or path in evidence.refused:
        return True
    if name.endswith(".py") or evidence.survey.is_extension(file):
        module = module_of(distribution, file) or name
        package, _, last = module.rpartition(".")
        is_empty = evidence.failure.error.startswith(f"{module} imports as")
        is_asked_for = f"'{last}' from" in text and f"'{package}'" in text
        if f"'{module}'" in text or is_empty or is_asked_for:
            return True
    return str(path) in text or (file in distribution.libraries and name in text)


def _changed_file(evidence: Evidence) -> Finding | None:
    for path in filter(None, [evidence.failure.provider, *evidence.failure.files[:1]]):
        owner = evidence.survey.owner(path)
        # conda rewrites files as it installs them, and `strip` changes libraries.
        if owner and not owner.is_from_conda and path.endswith(".py"):
            file = owner.listed_as(path)
            if is_changed(owner, file):
                return _reinstall(evidence.survey, owner, f"has a file that was changed, {file}")
    return None


def _another_python(evidence: Evidence) -> Finding | None:
    for distribution in evidence.involved:
        files = evidence.survey.for_another_python(distribution)
        if files and not evidence.failure.died:
            what = f"was built for another Python or platform ({os.path.basename(files[0])})"
            return replace(_reinstall(evidence.survey, distribution, what), cause="wrong-python")
    return None


def _reinstall(survey: Survey, distribution: Distribution, what: str) -> Finding:
    remedy = "Reinstall it."
    if distribution.origin == "index":
        pin = f"{distribution.name}=={distribution.version}"
        install = shell_line(pip_command(survey.environment, "install"))
        remedy = f'Run "{install} --force-reinstall --no-deps {pin}".'
    message = f"{distribution} {what}. {remedy}"
    return Finding("damaged-files", message, reinstall=(distribution.name,))


def _shared_files(evidence: Evidence) -> Finding | None:
    nearest = {evidence.provider, evidence.stack[0]}
    for overlap in evidence.survey.overlaps:
        pair = {overlap.overwritten, overlap.winner}
        if pair & (set(evidence.involved) if overlap.is_harmful else nearest):
            return explain_overlap(evidence.survey, overlap)
    return None


def explain_overlap(survey: Survey, overlap: Overlap) -> Finding:
    pair = (overlap.winner, overlap.overwritten)
    keep = _one_to_keep(survey, *pair)
    names = sorted({distribution.name for distribution in pair})
    files = first_few(overlap.files, 1)
    again = f"{keep.name} alone" if keep else "just one"
    command = shell_line([*pip_command(survey.environment, "uninstall"), *names])
    message = (
        f"{overlap.winner} was installed over {overlap.overwritten}, and replaced its "
        f'{files}. Run "{command}", then install {again}.'
    )
    if keep is None:
        return Finding("shared-files", message)
    uninstall = tuple(name for name in names if name != keep.name)
    return Finding("shared-files", message, reinstall=(keep.name,), uninstall=uninstall)


def _one_to_keep(survey: Survey, one: Distribution, other: Distribution) -> Distribution | None:
    """The one that others require, or that has all the other's parts and more, as a GPU build has.

    None where these disagree or say nothing: which to give up is then the user's choice.
    """

    def parts(distribution: Distribution) -> set[str]:
        return {*survey.outermost_modules(distribution), *map(_stem, distribution.libraries)}

    if one.name == other.name:
        return one
    preferred = set()
    for candidate, rival in ((one, other), (other, one)):
        if candidate.name in survey.environment.required_by or parts(candidate) > parts(rival):
            preferred.add(candidate)
    return preferred.pop() if len(preferred) == 1 else None


def _stem(library: str) -> str:
    """A library's name without its version, or the hash that a repair tool adds."""
    return re.split(r"[.-]", os.path.basename(library))[0]


def _numpy_abi(evidence: Evidence) -> Finding | None:
    is_about_numpy = evidence.failure.died or re.search(r"(?i)numpy|_ARRAY_API", evidence.text)
    for distribution in evidence.involved if is_about_numpy else ():
        if evidence.survey.built_for_numpy_1(distribution):
            numpy = evidence.survey.environment.distributions["numpy"]
            message = (
                f"{distribution} was built for NumPy 1, and {numpy} is installed. "
                f'Install a newer {distribution.name}, or "numpy<2".'
            )
            return Finding("numpy-abi", message, suspects=(distribution.name, "numpy"))
    return None


def _protobuf(evidence: Evidence) -> Finding | None:
    survey = evidence.survey
    protobuf = survey.environment.distributions.get("protobuf")
    generated = [file for file in evidence.failure.files if file.endswith("_pb2.py")]
    if not generated or protobuf not in (evidence.provider, evidence.stack[0]):
        return None
    owner = survey.owner(generated[0]) or evidence.subject
    version = generated_for(Path(generated[0]))
    wanted = f"protobuf {version} or later" if version else "another protobuf"
    message = (
        f"{owner} has code that was generated for {wanted}, and {protobuf} is installed. "
        "Change the version of either."
    )
    return Finding("protobuf", message, suspects=(owner.name, "protobuf"))


def _link(evidence: Evidence) -> Finding | None:
    survey = evidence.survey
    refusal = _root_refusal(evidence)
    if refusal is None:
        return None
    library, message = refusal
    link = parse_link_error(message, str(library or ""))
    user = evidence.subject if library else _owner_of_refused_library(evidence)
    blamed = _blamed_supplier(evidence, user, link) if link else None
    supplier = blamed or (evidence.supplier if user == evidence.subject else None)
    if link and link.kind == "library":
        unmet = _may_have_library(survey, user, link.name)
        if unmet:
            return _unmet_finding(survey, user, unmet)

    if link and blamed:
        # The smaller should follow the larger: NCCL follows torch, and so does torchvision.
        for holder in (user, *evidence.stack):
            pins = [each for each in survey.unmet(holder) if survey.installed_for(each) == blamed]
            if pins and len(blamed.files) < len(holder.files):
                return _unmet_finding(survey, holder, pins)
        lacking = shortened(demangle(link.name), _MAX_QUOTE)
        what = f"a symbol it needs ({lacking})" if link.kind == "symbol" else lacking
        reason = f"{user} was built for another version of {blamed.name}: {blamed} lacks {what}"
        remedy = None
    else:
        reason = f"{user} has a library that does not load: {link_words(library, message, survey)}"
        if supplier and not supplier.is_tensorflow:
            reason += f". It links against {supplier}"
        remedy = link.own_remedy if link else None
    if remedy is None and supplier and supplier.is_tensorflow:
        command = ["tfplug", "compat", user.name]
        if not survey.environment.is_running:
            command += ["--python", str(survey.environment.python)]
        remedy = f'Run "{shell_line(command)}" to see what to install.'
    suspects = _names([user, supplier])
    return Finding("link", f"{reason}. {remedy or _try_another(suspects)}", suspects=suspects)


def _may_have_library(survey: Survey, user: Distribution, library: str) -> list[Requirement]:
    """Its unmet requirements that have another version of a library, or else the absent ones."""
    installed = [(each, survey.installed_for(each)) for each in survey.unmet(user)]
    similar = [
        requirement
        for requirement, found in installed
        if found and not found.is_tensorflow and _stem(library) in map(_stem, found.libraries)
    ]
    return similar or [requirement for requirement, found in installed if found is None]


def _blamed_supplier(
    evidence: Evidence, user: Distribution, link: LinkFailure
) -> Distribution | None:
    """The distribution that should have supplied what the linker missed."""
    survey = evidence.survey
    if link.blames_tensorflow and not user.is_tensorflow:
        return survey.tensorflow
    nearest = survey.libraries.supplier_of(user.name, link.name) if link.kind == "symbol" else None
    if nearest:
        return survey.environment.distributions[nearest]
    return evidence.supplier if user == evidence.subject and _is_suppliers(evidence, link) else None


def _root_refusal(evidence: Evidence) -> tuple[Path | None, str] | None:
    """The library, if it is known, and the linker's message. One on the supplier explains most."""
    failure = evidence.failure
    if failure.died:
        return None
    refusals: list[tuple[Path | None, str]] = list(evidence.refused.items())
    is_link_error = parse_link_error(failure.error) is not None
    if is_link_error:
        refusals.insert(0, (None, failure.error))
    for library, message in refusals:
        if _is_suppliers(evidence, parse_link_error(message)):
            return library, message
    # After another error, a library may only miss what the rest of the import would have opened.
    counts = is_link_error or failure.step.action != "import"
    return refusals[0] if refusals and counts else None


def _owner_of_refused_library(evidence: Evidence) -> Distribution:
    """The traceback may end in the supplier, whose function opened the library.

    Or it may miss the owner, where the linker reached the library from another by a search path.
    """
    for distribution in (evidence.subject, *evidence.involved):
        if any(str(distribution.site / file) in evidence.text for file in distribution.libraries):
            return distribution
    for path in re.findall(r"/[^:\n]+", evidence.failure.error):
        owner = evidence.survey.owner(os.path.normpath(path))
        if owner:
            return owner
    users = [each for each in evidence.involved if each != evidence.supplier]
    return users[0] if users else evidence.subject


def _try_another(names: Sequence[str]) -> str:
    return f"Try another version of {' or '.join(names)}."


def _is_suppliers(evidence: Evidence, link: LinkFailure | None) -> bool:
    if link is None or evidence.supplier is None or evidence.supplier.is_tensorflow:
        return link is not None and link.blames_tensorflow
    return link.kind == "symbol"


def link_words(library: Path | None, message: str, survey: Survey) -> str:
    """A linker's message as a clause about the library or its package."""
    name = str(library or "one of its libraries")
    link = parse_link_error(message, name)
    if link is None:
        return f"{name} cannot be loaded ({shortened(message, _MAX_QUOTE)})"
    return link.cause(name, survey.tensorflow.version if survey.tensorflow else "")


def _unmet_requirement(evidence: Evidence) -> Finding | None:
    """An unmet requirement counts if the failure leads to both ends of it."""
    survey = evidence.survey
    missing_module = evidence.failure.missing_module
    for holder in evidence.stack:
        unmet = survey.unmet(holder)
        related = [
            requirement
            for requirement in unmet
            if survey.installed_for(requirement) in evidence.involved
            or normalize(requirement.name) in evidence.words
        ]
        # A requirement may put its module into the holder's own package, as with PyQt6.sip.
        lacks_module = missing_module and evidence.provider in (None, holder)
        if not related and lacks_module and holder == evidence.stack[0]:
            related = [each for each in unmet if survey.installed_for(each) is None]
        if related:
            return _unmet_finding(survey, holder, related)
    return None


def _unmet_finding(survey: Survey, holder: Distribution, unmet: list[Requirement]) -> Finding:
    wanted = tuple(map(_without_marker, unmet))
    present = [survey.installed_for(requirement) for requirement in unmet]
    found = first_few([str(distribution) for distribution in present if distribution])
    state = f"and {found} is installed" if found else "which is not installed"
    install = " ".join(f'"{requirement}"' for requirement in wanted)
    message = f"{holder} requires {first_few(wanted)}, {state}. Install {install}."
    suspects = _names([*present, holder])
    return Finding("requirement", message, suspects=suspects, requirements=wanted)


def _missing_module(evidence: Evidence) -> Finding | None:
    """A whole package is missing. Its name is taken from metadata or TensorFlow, never guessed."""
    survey, user = evidence.survey, evidence.stack[0]
    module = evidence.failure.missing_module
    advised = re.search(r"pip install ([A-Za-z0-9][\w.-]*\w)", evidence.failure.text)
    if advised and user.is_tensorflow:
        name = normalize(advised[1])
        message = f"{user} needs {name}, and its message says to install that."
        return Finding("missing-module", message, requirements=(name,))
    if module is None or evidence.provider:
        return None

    start = f"{user} imports {module}"
    setuptools = survey.environment.distributions.get("setuptools")
    top = module.partition(".")[0]
    is_of_setuptools = top in _MODULES_OF_SETUPTOOLS
    if is_of_setuptools and setuptools:
        message = f"{start}, which {setuptools} no longer has. Install an older setuptools."
        return Finding("missing-module", message, suspects=("setuptools", user.name))
    if not is_of_setuptools and top in sys.stdlib_module_names:
        message = (
            f"{start}, a standard module that this Python lacks. It may be for another system or "
            "Python version, or this Python was built without it."
        )
        return Finding("missing-module", message, suspects=(user.name,))

    holder, wanted = _declared(evidence, "setuptools" if is_of_setuptools else normalize(top))
    if wanted:
        remedy = f'Install "{wanted}", as {holder} names it.'
    else:
        source = "setuptools" if is_of_setuptools else "the package that provides it"
        remedy = f"Install {source}, or another version of {user.name}."
    return Finding(
        "missing-module",
        f"{start}, which is not installed. {remedy}",
        suspects=(user.name,),
        requirements=(wanted,) if wanted else (),
    )


def _declared(evidence: Evidence, name: str) -> tuple[Distribution, str] | tuple[None, None]:
    """A distribution that requires an absent one under any marker, and that requirement."""
    survey = evidence.survey
    for holder in (*evidence.stack, *survey.environment.distributions.values()):
        for requirement in holder.requirements:
            if normalize(requirement.name) == name and not survey.installed_for(requirement):
                return holder, _without_marker(requirement)
    return None, None


def _from_traceback(evidence: Evidence) -> Finding:
    """With no sign in the files, the traceback tells which two do not fit."""
    survey, failure, innermost = evidence.survey, evidence.failure, evidence.stack[0]
    importer = survey.owner(failure.importer) if failure.importer else None
    if failure.provider and not evidence.provider:
        python = f"Python {survey.environment.python_version}"
        source = python if failure.provider == STANDARD_LIBRARY else failure.provider
        pair = [innermost]
        message = f"{innermost} asks for something that {source} does not have."
    elif evidence.provider and evidence.provider != innermost:
        pair = [innermost, evidence.provider]
        message = f"{innermost} asks for something that {evidence.provider} does not have."
    elif importer and importer != innermost:
        pair = [importer, innermost]
        message = f"{importer} asks {innermost} for something that it refuses."
    else:
        return _alone_in_traceback(evidence)
    suspects = _names([*reversed(pair), *evidence.stack])
    message = f"{message} {_try_another(_names(pair))}"
    return Finding("import", message, suspects=suspects)


def _alone_in_traceback(evidence: Evidence) -> Finding:
    """The error names no second party, so what the failing file uses is suspected."""
    failure, user = evidence.failure, evidence.stack[0]
    used = _used_at_failure(evidence, user)
    if failure.died:
        loading = f" while loading {failure.busy}" if failure.busy else ""
        message = f"a process that imports {user} {failure.error}{loading}."
    elif failure.error.startswith("SystemExit"):
        message = f"{user} ends the program that imports it."
    else:
        message = f"{user} raises an error as it is imported."
    if used:
        message += f" It uses {first_few([str(each) for each in used])}."
    if used or failure.died:
        message += f" {_try_another(_names([user, *used[:1]]))}"
    cause: Cause = "crash" if failure.died else "import"
    return Finding(cause, message, suspects=_names([user, *used, *evidence.stack]))


def _used_at_failure(evidence: Evidence, user: Distribution) -> list[Distribution]:
    """What `user` links against, and those of its requirements that the failing file imports."""
    survey = evidence.survey
    source = ""
    for file in evidence.failure.files:
        if survey.owner(file) == user:
            with suppress(OSError):
                source = Path(file).read_text(errors="replace")
            break
    imported = set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", source))
    used = [evidence.supplier] if evidence.supplier else []
    for requirement in survey.environment.requirements_of(user):
        installed = survey.installed_for(requirement)
        module = survey.main_module(installed) if installed else None
        if installed and module and module.partition(".")[0] in imported:
            used.append(installed)
    return [distribution for distribution in dict.fromkeys(used) if distribution != user]


def _without_marker(requirement: Requirement) -> str:
    name = normalize(requirement.name)
    return format_requirement(name, requirement.extras, str(requirement.specifier), marker="")


def _names(distributions: Iterable[Distribution | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.name for each in distributions if each))


_RULES: tuple[Callable[[Evidence], Finding | None], ...] = (
    _lost_project,
    _damaged_files,
    _another_python,
    _shared_files,
    _changed_file,
    _numpy_abi,
    _protobuf,
    _link,
    _unmet_requirement,
    _missing_module,
)
