"""Which files of one run are compared with each other."""

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins_release.verify import VerifyOptions, verify
from tests.support.wheels import make_wheel

from .builders import LINUX, PRIVATE, acme, rules, sdist

OURS, THEIRS = "Author-email: a@example.org", "Author-email: b@example.com"


def needing(folder, requirement, *, ours=(), theirs=(), version="3.0", given="core-2.0"):
    make_wheel(folder, "app", version, headers=[f"Requires-Dist: {requirement}", *ours])
    make_wheel(folder, *given.rsplit("-", 1), headers=theirs)
    return folder


@pytest.mark.parametrize(
    ("requirement", "options"),
    [
        ("core<2", {}),
        ("core==1.0; extra == 'dev'", {"ours": ["Provides-Extra: dev"]}),
        ("core==1.0", {"ours": [OURS], "theirs": [THEIRS]}),
        ("app-lint<2", {"ours": [OURS], "theirs": [THEIRS], "given": "app-lint-2.0"}),
        ("core<2", {"ours": ["Home-page: UNKNOWN"], "theirs": ["Home-page: UNKNOWN"]}),
    ],
)
def test_unrelated_projects_need_not_fit_each_other(requirement, options, tmp_path):
    folder = needing(tmp_path, requirement, **options)

    assert rules(folder) == []
    assert rules(folder, VerifyOptions(one_release=True)) == ["broken-pin"]


@pytest.mark.parametrize(
    ("requirement", "options"),
    [
        ("core==1.0", {}),
        ("core>=1.5,<2", {"given": "core-1.4"}),
        ("core~=1.5", {}),
        ("app-core<2", {"given": "app-core-2.0"}),
        ("core<2", {"ours": [OURS], "theirs": [OURS]}),
        (
            "core<2",
            {
                "ours": ["Project-URL: Source, https://example.org/Repo/"],
                "theirs": ["Home-page: https://example.org/repo"],
            },
        ),
        ("core>=2.0", {"ours": [OURS], "theirs": [THEIRS], "given": "core-2.0.dev1"}),
        ("core<1", {"version": "3.0.dev20270102", "given": "core-2.0.dev20270102"}),
    ],
)
def test_projects_that_are_released_together_must_fit(requirement, options, tmp_path):
    assert rules(needing(tmp_path, requirement, **options)) == ["broken-pin"]


def test_the_command_can_be_told_that_the_files_are_one_release(tmp_path, capsys):
    assert main(["verify", "--one-release", str(needing(tmp_path, "core<2"))]) == 1
    assert "[broken-pin]" in capsys.readouterr().out


def test_a_pin_is_reported_once_for_all_its_extras_and_files(tmp_path):
    extras = [f"Provides-Extra: {extra}" for extra in "abc"]
    lines = [*extras, *(f"Requires-Dist: acme-core==1.0; extra == '{extra}'" for extra in "abc")]
    first = acme(tmp_path, {}, *lines, tag=LINUX)
    acme(tmp_path, {}, *lines, tag="cp311-cp311-win_amd64")
    sdist(tmp_path, {}, *lines)
    make_wheel(tmp_path, "acme-core", "1.1")

    (finding,) = verify(tmp_path).findings

    assert (finding.wheel, finding.rule) == (first, "broken-pin")


def test_variants_of_one_version_may_differ(tmp_path):
    for label, needs in {"cpu": [], "cu124": ["Requires-Dist: cuda"]}.items():
        pin = f"Requires-Dist: acme-core==1.0+{label}"
        acme(tmp_path, {}, pin, f"Summary: for {label}", *needs, version=f"1.0+{label}")
        make_wheel(tmp_path, "acme-core", f"1.0+{label}")

    assert rules(tmp_path, PRIVATE) == []


@pytest.mark.parametrize(
    ("metadata", "lines"),
    [
        ("2.1", []),
        ("2.4", ["Dynamic: requires-dist", "Dynamic: Classifier"]),
        ("2.2", ["Requires-Dist: NumPy >=1", "Classifier: Typing :: Typed"]),
    ],
)
def test_an_sdist_is_held_only_to_the_fields_that_it_fixes(metadata, lines, tmp_path):
    acme(tmp_path, {}, "Requires-Dist: numpy>=1", "Classifier: Typing :: Typed")
    sdist(tmp_path, {}, *lines, metadata=metadata)

    assert rules(tmp_path) == []
