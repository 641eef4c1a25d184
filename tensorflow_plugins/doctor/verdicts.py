"""Turning what happened into the findings and notes of a report."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tensorflow_plugins_loader.plugin import Outcome
from tensorflow_plugins_loader.support.text import shortened
from tensorflow_plugins_release.environment import Distribution

from .causes import Evidence, excuse, explain, explain_overlap, link_words
from .findings import Finding, PackageHealth
from .inventory import Inventory, is_code, some
from .jobs import Result
from .plugins import TensorFlowRun
from .processes import Failure, Step

_MAX_QUOTE = 400
_CAUSES_OF_SUSPICION = ("damaged-files", "wrong-python", "numpy-abi", "protobuf")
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


def judge(inventory: Inventory, result: Result) -> Verdict:
    """The first failure that counts decides. Failing that, a refused library does."""
    job = result.job
    distribution = job.distribution
    refused = {path: text for path, text in result.refused.items() if path not in result.excused}
    failures = list(result.failures)
    if refused:
        failures.append(Failure(job.steps[-1], ""))

    findings, notes = [], []
    for failure in failures:
        lacking = excuse(failure)
        if lacking:
            notes.append(f"{distribution} was not checked: {lacking}.")
            break
        finding = explain(Evidence(inventory, distribution, failure, refused, job.supplier))
        if result.only_after_tensorflow:
            finding = _after_tensorflow(inventory, result, finding)
        is_required = failure.step.action != "import" or failure.step.argument in job.modules
        if is_required or finding.cause in _CAUSES_OF_SUSPICION:
            findings.append(_with_check(finding, distribution, failure))
            break

    remark = None if findings else _remark(inventory, result)
    if remark:
        notes.append(f"{distribution} works, but {remark}")
    if not job.is_op_package:
        return Verdict(distribution, findings, notes)
    health = PackageHealth(distribution.name, distribution.version, job.libraries, "works")
    if findings and not result.only_after_tensorflow:
        cause = _kind_of_fault(findings[0], failures[0], bool(refused))
        health = replace(health, status="broken", cause=cause, reason=findings[0].message)
    else:
        health = replace(health, reason=remark)
    return Verdict(distribution, findings, notes, health)


def _kind_of_fault(
    finding: Finding, failure: Failure, has_refused: bool
) -> Literal["link", "import", "crash"]:
    if finding.cause == "link" or (finding.cause == "damaged-files" and has_refused):
        return "link"
    return "crash" if failure.died else "import"


def _with_check(finding: Finding, distribution: Distribution, failure: Failure) -> Finding:
    error = f"the process {failure.error}" if failure.died else failure.error
    if failure.died and failure.text and not failure.files:
        error += f", after printing: {failure.text}"
    return replace(
        finding,
        distributions=(distribution.name, *finding.distributions),
        checks=finding.checks or (str(failure.step),),
        error=shortened(" ".join(error.split()), _MAX_QUOTE),
    )


def _after_tensorflow(inventory: Inventory, result: Result, finding: Finding) -> Finding:
    """The finding for an import that fails only after TensorFlow's."""
    distribution, module = result.job.distribution, result.failures[0].step.argument
    tensorflow = inventory.tensorflow.name if inventory.tensorflow else "tensorflow"
    # Some packages import more once TensorFlow is there. What they then lack is the cause.
    if finding.cause in ("import", "crash", "link"):
        if result.works_before_tensorflow:
            remedy = f"Import {module} before tensorflow, or try another version of either."
        else:
            remedy = "They fail in the other order too. Try another version of either."
        after = inventory.tensorflow or "TensorFlow"
        message = (
            f"{distribution} imports alone, but not after {after}: the order matters. {remedy}"
        )
        finding = Finding("import-order", message, suspects=(distribution.name, tensorflow))
    return replace(finding, distributions=(tensorflow,), checks=(f"import tensorflow, {module}",))


def _remark(inventory: Inventory, result: Result) -> str | None:
    """Words on the libraries that do not link, and that a user may yet miss."""
    missed = [library for library, why in result.excused.items() if why != "unused"]
    if not missed:
        return None
    first, *others = missed
    is_variant = result.excused[first] == "variant"
    name = f"{first.parent.name}/{first.name}" if is_variant else first.name
    more = f", nor do {len(others)} more of its libraries" if others else ""
    return (
        f"its {name} does not load ({link_words(first, result.refused[first], inventory)}){more}."
    )


def judge_tensorflow(
    inventory: Inventory, tensorflow: Distribution, started: TensorFlowRun
) -> Verdict:
    findings, notes = [], []
    failure = started.failure or started.run.failures.get(Step("keras"))
    if failure:
        finding = explain(Evidence(inventory, tensorflow, failure))
        findings.append(_with_check(finding, tensorflow, failure))

    for step in started.run.failures:
        if step.action == "cuda" and not started.failure:
            notes.append("TensorFlow's CUDA libraries could not be checked.")
    absent = []
    for library, message in dict(_CUDA_FAILURE.findall(started.run.output)).items():
        holders = [
            (distribution, distribution.site / file)
            for distribution in inventory.environment.distributions.values()
            for file in distribution.libraries
            if file.endswith(f"/{library}") and distribution.name.startswith("nvidia-")
        ]
        if not holders:
            absent.append(library)
            continue
        holder, path = holders[0]
        finding = Finding(
            "cuda-library",
            f"{tensorflow} cannot open {library}, which {holder} has installed, so it will use no "
            f"GPU. Add {path.parent} to LD_LIBRARY_PATH, or try another version of TensorFlow.",
            suspects=(tensorflow.name, holder.name),
        )
        if not path.exists():
            finding = explain(Evidence(inventory, holder, Failure(Step("cuda"), message)))
        findings.append(_with_check(finding, tensorflow, Failure(Step("cuda"), message)))
    absent = [library for library in absent if not excuse(Failure(Step("cuda"), library))]
    if absent and any(step.action == "cuda" for step in started.run.values):
        notes.append(f"TensorFlow will use no GPU without {some(absent)}.")
    return Verdict(tensorflow, findings, notes)


def merged(inventory: Inventory, verdicts: Sequence[Verdict]) -> list[Finding]:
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
        subject = inventory.environment.distributions.get(first.distributions[0], "TensorFlow")
        lines = [f"{subject} does not work: {reason}"]
        if reason.startswith(f"{subject} "):
            lines = [f"{subject} does not work: it {reason.removeprefix(f'{subject} ')}"]
        if first.error:
            lines.append(f"  {first.checks[0]}: {first.error}")
        if others:
            lines.append(f"  This also breaks {some(others, 5)}.")
        checks = tuple(dict.fromkeys(check for finding in group for check in finding.checks))
        findings.append(
            replace(first, message="\n".join(lines), distributions=tuple(names), checks=checks)
        )
    return findings


def plugin_finding(inventory: Inventory, outcome: Outcome) -> Finding:
    owners = (outcome.plugin.distribution,) if outcome.plugin.distribution else ()
    tensorflow = (inventory.tensorflow.name,) if inventory.tensorflow else ()
    return Finding(
        "plugin",
        str(outcome),
        distributions=(*owners, *tensorflow),
        checks=("import tensorflow",),
        suspects=(*owners, *tensorflow) if owners else (),
    )


def overlap_findings(
    inventory: Inventory, names: Collection[str], ignored: Collection[str], known: Sequence[Finding]
) -> Iterator[Finding]:
    """Overwritten libraries are the one problem that needs no failed import.

    The import succeeds, but runs the other distribution's code, which may lack the GPU.
    """
    for overlap in inventory.overlaps:
        pair = (overlap.overwritten.name, overlap.winner.name)
        is_wanted = any(name in names for name in pair) and not any(n in ignored for n in pair)
        if overlap.is_harmful and is_wanted:
            finding = explain_overlap(inventory, overlap)
            if not any(finding.message in other.message for other in known):
                yield replace(finding, distributions=pair, checks=("compare the RECORD files",))


def static_notes(
    inventory: Inventory, names: Collection[str], findings: Sequence[Finding]
) -> Iterator[str]:
    """What looks wrong in distributions that have no problem."""
    troubled = {
        name
        for each in findings
        for name in (*each.distributions, *each.reinstall, *each.uninstall)
    }
    reported = {requirement for finding in findings for requirement in finding.requirements}
    distributions = [inventory.environment.distributions[n] for n in names if n not in troubled]
    stripped = [each.name for each in distributions if any(map(is_code, inventory.damaged(each)))]
    if stripped:
        yield f"Files are missing from {some(stripped, 5)}, and no import has missed them."
    for overlap in inventory.overlaps:
        if overlap.overwritten in distributions and not overlap.is_harmful:
            yield (
                f"{overlap.winner} has replaced {some(overlap.files, 1)} of {overlap.overwritten}."
            )
    for distribution in distributions:
        for requirement in inventory.unmet(distribution):
            installed = inventory.installed_for(requirement)
            state = f"{installed} is installed" if installed else "that is not installed"
            wanted = f"{requirement.name}{requirement.specifier}"
            if wanted not in reported:
                yield f"{distribution} requires {wanted}, and {state}."
