"""Turning what happened into the findings and notes of a report."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from tensorflow_plugins_loader.plugin import Outcome
from tensorflow_plugins_loader.support.text import first_few, shortened
from tensorflow_plugins_release.environment import Distribution

from .causes import Evidence, excuse, explain, explain_overlap, link_words
from .findings import Finding, PackageFault, PackageHealth, PackageStatus
from .jobs import Job, Result
from .plugins import TensorFlowRun
from .processes import Failure, Step
from .survey import Survey

_MAX_QUOTE = 400
_CAUSES_OF_SUSPICION = ("damaged-files", "wrong-python", "numpy-abi", "protobuf")
"""Why a module is in `Job.suspected`. If it fails for another reason, it is an optional part."""
_CUDA_FAILURE = re.compile(r"Could not load dynamic library '(.+?)'; dlerror: ([^;\n]*)")


@dataclass(frozen=True)
class Verdict:
    """What is wrong with one distribution, if anything."""

    distribution: Distribution
    findings: Sequence[Finding] = ()
    """Their messages are only the reasons: `merged` adds what fails."""
    notes: Sequence[str] = ()
    health: PackageHealth | None = None
    """Of an op package."""
    is_checked: bool = True

    @property
    def works(self) -> bool:
        return self.is_checked and not self.findings


def judge(survey: Survey, result: Result) -> Verdict:
    """The first failure that counts decides. Failing that, a refused library does."""
    job, distribution = result.job, result.job.distribution
    if result.unchecked:
        return _unchecked(job, result.unchecked)
    refused = {path: text for path, text in result.refused.items() if path not in result.excused}
    failures = list(result.failures)
    if refused:
        failures.append(Failure(job.steps[-1], ""))

    failed = {failure.step.argument for failure in failures}
    for failure in failures:
        is_required = failure.step.action != "import" or failure.step.argument in job.modules
        lacking = excuse(failure)
        if lacking and is_required:
            return _unchecked(job, f"{lacking}.")
        finding = explain(Evidence(survey, distribution, failure, refused, job.supplier))
        fails_again = failure.step in job.repeated and not lacking
        if failure.step.argument in job.extensions:
            is_explained = fails_again or finding.cause == "requirement"
            counts = is_explained and failed.issuperset(job.extensions)
        else:
            counts = is_required or fails_again or finding.cause in _CAUSES_OF_SUSPICION
        if not counts:
            continue
        if result.only_after_tensorflow:
            finding = _after_tensorflow(survey, result, finding)
        if finding.cause == "import-order":
            health = _health(job, "works", reason="it must be imported before TensorFlow.")
        else:
            cause = _kind_of_fault(finding, failure, bool(refused))
            health = _health(job, "broken", cause, finding.message)
        return Verdict(distribution, [_with_failure(finding, distribution, failure)], health=health)

    remark = _remark(survey, result)
    notes = [f"{distribution} works, but {remark}"] if remark else []
    return Verdict(distribution, notes=notes, health=_health(job, "works", reason=remark))


def _unchecked(job: Job, reason: str) -> Verdict:
    note = f"{job.distribution} was not checked: {reason}"
    health = _health(job, "unknown", reason=reason)
    return Verdict(job.distribution, notes=[note], health=health, is_checked=False)


def _health(
    job: Job, status: PackageStatus, cause: PackageFault | None = None, reason: str | None = None
) -> PackageHealth | None:
    if not job.is_op_package:
        return None
    name, version = job.distribution.name, job.distribution.version
    return PackageHealth(name, version, job.libraries, status, cause, reason)


def _kind_of_fault(finding: Finding, failure: Failure, has_refused: bool) -> PackageFault:
    if finding.cause == "link" or (finding.cause == "damaged-files" and has_refused):
        return "link"
    return "crash" if failure.died else "import"


def _with_failure(finding: Finding, distribution: Distribution, failure: Failure) -> Finding:
    error = f"the process {failure.error}" if failure.died else failure.error
    if failure.died and failure.text and not failure.files:
        error += f", after printing: {failure.text}"
    return replace(
        finding,
        distributions=(distribution.name, *finding.distributions),
        checks=finding.checks or (str(failure.step),),
        error=shortened(" ".join(error.split()), _MAX_QUOTE),
    )


def _after_tensorflow(survey: Survey, result: Result, finding: Finding) -> Finding:
    """The finding for an import that fails only after TensorFlow's."""
    distribution, module = result.job.distribution, result.failures[0].step.argument
    tensorflow = survey.tensorflow.name if survey.tensorflow else "tensorflow"
    # Some packages import more once TensorFlow is there. What they then lack is the cause.
    if finding.cause in ("import", "crash", "link"):
        if result.works_before_tensorflow:
            remedy = f"Import {module} before tensorflow, or try another version of either."
        else:
            remedy = "They fail in the other order too. Try another version of either."
        after = survey.tensorflow or "TensorFlow"
        message = (
            f"{distribution} imports alone, but not after {after}: the order matters. {remedy}"
        )
        finding = Finding("import-order", message, suspects=(distribution.name, tensorflow))
    return replace(finding, distributions=(tensorflow,), checks=(f"import tensorflow, {module}",))


def _remark(survey: Survey, result: Result) -> str | None:
    """Words on the libraries that do not link, and that a user may yet miss."""
    missed = [library for library, why in result.excused.items() if why != "unused"]
    if not missed:
        return None
    first, *others = missed
    is_variant = result.excused[first] == "variant"
    name = f"{first.parent.name}/{first.name}" if is_variant else first.name
    more = f", nor do {len(others)} more of its libraries" if others else ""
    return f"its {name} does not load ({link_words(first, result.refused[first], survey)}){more}."


def judge_tensorflow(survey: Survey, tensorflow: Distribution, started: TensorFlowRun) -> Verdict:
    findings = []
    failure = started.failure or started.run.failures.get(Step("keras"))
    if failure:
        # TensorFlow logs what to install, and then raises a vaguer error.
        logged = re.findall(r"(?m)^WARNING:tensorflow:.*pip install.*", started.run.output)
        failure = replace(failure, text="\n".join([failure.text, *logged]))
        evidence = Evidence(survey, tensorflow, failure)
        findings.append(_with_failure(explain(evidence), tensorflow, failure))

    not_installed = []
    unopened = _CUDA_FAILURE.findall(started.run.output) if started.opened_cuda_libraries else []
    for library, message in dict(unopened).items():
        failure = Failure(Step("cuda"), message)
        finding = _cuda_finding(survey, tensorflow, library, failure)
        if finding:
            findings.append(_with_failure(finding, tensorflow, failure))
        elif not excuse(failure):
            not_installed.append(library)
    notes = (
        [f"TensorFlow will use no GPU without {first_few(not_installed)}."] if not_installed else []
    )
    return Verdict(tensorflow, findings, notes)


def _cuda_finding(
    survey: Survey, tensorflow: Distribution, library: str, failure: Failure
) -> Finding | None:
    """A library that TensorFlow cannot open is a problem if a wheel has installed it."""
    for name, wheel in survey.environment.distributions.items():
        for file in wheel.libraries if name.startswith("nvidia-") else ():
            if not file.endswith(f"/{library}"):
                continue
            if file in survey.damaged(wheel):
                return explain(Evidence(survey, wheel, failure))
            message = (
                f"{tensorflow} cannot open {library}, which {wheel} has installed, so it will use "
                f"no GPU. Add {(wheel.site / file).parent} to LD_LIBRARY_PATH, "
                "or try another version of TensorFlow."
            )
            return Finding("cuda-library", message, suspects=(tensorflow.name, name))
    return None


def merged(survey: Survey, verdicts: Sequence[Verdict]) -> list[Finding]:
    """One finding for each fault, however many packages it breaks."""
    groups: dict[str, list[Finding]] = {}
    for verdict in verdicts:
        for finding in verdict.findings:
            groups.setdefault(finding.message, []).append(finding)
    findings = []
    for reason, group in groups.items():
        # The package that is nearest to the fault speaks for the rest.
        at_fault = {*group[0].reinstall, *group[0].suspects[:2]}
        group.sort(key=lambda finding: finding.distributions[0] not in at_fault)
        first = group[0]
        names = dict.fromkeys(name for finding in group for name in finding.distributions)
        others = [finding.distributions[0] for finding in group[1:]]
        subject = survey.environment.distributions.get(first.distributions[0], "TensorFlow")
        lines = [f"{subject} does not work: {reason}"]
        if reason.startswith(f"{subject} "):
            lines = [f"{subject} does not work: it {reason.removeprefix(f'{subject} ')}"]
        if first.error:
            lines.append(f"  {first.checks[0]}: {first.error}")
        if others:
            lines.append(f"  This also breaks {first_few(others)}.")
        checks = tuple(dict.fromkeys(check for finding in group for check in finding.checks))
        requirements = dict.fromkeys(line for finding in group for line in finding.requirements)
        whole = replace(first, message="\n".join(lines), distributions=tuple(names), checks=checks)
        findings.append(replace(whole, requirements=tuple(requirements)))
    return findings


def plugin_findings(survey: Survey, outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    tensorflow = (survey.tensorflow.name,) if survey.tensorflow else ()
    for outcome in outcomes:
        if outcome.status == "failed":
            owner = outcome.plugin.distribution
            both = (owner, *tensorflow) if owner else tensorflow
            suspects = both if owner else ()
            yield Finding("plugin", str(outcome), both, ("import tensorflow",), suspects=suspects)


def overlap_findings(
    survey: Survey, names: Collection[str], ignored: set[str], known: Sequence[Finding]
) -> list[Finding]:
    """Overwritten libraries are the one problem that needs no failed import.

    The import succeeds, but runs the other distribution's code, which may lack the GPU.
    """
    findings = []
    for overlap in survey.overlaps:
        pair = (overlap.overwritten.name, overlap.winner.name)
        is_wanted = any(name in names for name in pair) and ignored.isdisjoint(pair)
        if not (overlap.is_harmful and is_wanted):
            continue
        finding = explain_overlap(survey, overlap)
        reason = finding.message.removeprefix(str(overlap.winner))
        if not any(reason in other.message for other in known):
            findings.append(replace(finding, distributions=pair, checks=("compare the RECORDs",)))
    return findings


def static_notes(
    survey: Survey, names: Collection[str], findings: Sequence[Finding]
) -> Iterator[str]:
    """What looks wrong in distributions that have no problem."""
    troubled: set[str] = set()
    for finding in findings:
        troubled.update(finding.distributions, finding.reinstall, finding.uninstall)
    distributions = [survey.environment.distributions[n] for n in names if n not in troubled]
    stripped = [each.name for each in distributions if survey.has_lost_code(each)]
    if stripped:
        yield f"Files are missing from {first_few(stripped)}, and no import has missed them."
    for overlap in survey.overlaps:
        if overlap.overwritten in distributions and not overlap.is_harmful:
            files = first_few(overlap.files, 1)
            yield f"{overlap.winner} has replaced {files} of {overlap.overwritten}."
    for distribution in distributions:
        for requirement in survey.unmet(distribution):
            installed = survey.installed_for(requirement)
            state = f"and {installed} is installed" if installed else "which is not installed"
            yield f"{distribution} requires {requirement.name}{requirement.specifier}, {state}."
