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
    assert sorted({case.rule for case in CASES}) == sorted(rule.name for rule in RULES)


def test_every_rule_has_a_row_in_the_docs_with_its_reason():
    page = (ROOT / "docs" / "reference" / "verify.md").read_text().replace("`", "")
    rows = re.findall(r"^\| ([a-z-]+) \| (error|warning)(, PyPI)? \|.*\| (.*) \|$", page, re.M)

    expected = [(r.name, r.severity, ", PyPI" * r.pypi_only, r.reason) for r in RULES]
    assert sorted(rows) == sorted(expected)
