"""Each rule fires on a wheel that breaks it, says what is wrong, and nothing else fires."""

import re

import pytest

from tensorflow_plugins_release.verify import VerifyOptions, verify
from tensorflow_plugins_release.verify.rules import RULES
from tests.support.paths import ROOT

from .breaking import CASES
from .builders import PRIVATE, rules

BY_NAME = {rule.name: rule for rule in RULES}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.rule)
def test_a_wheel_that_breaks_the_rule(case, tmp_path):
    wheels, rule = case.build(tmp_path), BY_NAME[case.rule]

    report = verify(wheels)

    assert {finding.rule for finding in report.findings} == {case.rule, *case.also}
    assert case.says in " ".join(f.message for f in report.findings if f.rule == case.rule)
    assert report.ok == (rule.severity == "warning")
    assert (case.rule in rules(wheels, PRIVATE)) != (rule.pypi_only or case.rule == "size-limit")
    if case.rule != "unreadable-archive":
        assert rules(wheels, VerifyOptions(ignore=(case.rule,))) == sorted(case.also)


def test_every_rule_has_a_wheel_that_breaks_it():
    elsewhere = {"manylinux-unchecked"}  # It takes a machine without auditwheel.
    assert sorted({case.rule for case in CASES} | elsewhere) == sorted(rule.name for rule in RULES)


def test_the_docs_name_every_rule_with_its_severity():
    page = (ROOT / "docs" / "reference" / "verify.md").read_text()
    table = page.partition("## Rules")[2].partition("\n## ")[0]
    named = []
    for row in re.findall(r"^\| ([^|]*) \| ([^|]*) \|([^|]*)\|([^|]*)\|$", table, re.M):
        kinds = [("error", False), ("error", True), ("warning", False)]
        for kind, cell in zip(kinds, row[1:], strict=True):
            named += [(name, *kind) for name in re.findall(r"`([a-z-]+)`", cell)]

    assert sorted(named) == sorted((rule.name, rule.severity, rule.pypi_only) for rule in RULES)
