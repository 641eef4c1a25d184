"""METADATA: the name, the version and the requirements change, and no other byte."""

import email

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tensorflow_plugins_release.bounds import following, for_nightlies
from tensorflow_plugins_release.stamp.plan import make_plan, restamp_metadata, restamp_requirement
from tensorflow_plugins_release.versions import Scheme
from tensorflow_plugins_release.wheels.metadata import edit_headers, header_values
from tests.stamp.archives import NIGHTLY

DEV = "1.0.dev20250131"


def planned(scheme=NIGHTLY, **options):
    releases = [("acme", Version("1.0")), ("acme-core", Version("1.0"))]
    plan = make_plan(releases, scheme, **options)
    return plan.moves[releases[0]], plan


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_bytes_stay(newline):
    template = (
        "Metadata-Version: 2.1\nname:  {0}\nVersion: {1}\nAuthor: S\xe9b\n"
        "License: BSD\n        \n        Version: 1.0\n"
        f"Requires-Dist: numpy>=1; {'extra == 1 or ' * 20}\n  extra == 'x'\n"
        "Requires-Dist: {0}[all]\n\nFrom here\nName: Acme\nVersion: 1.0\n"
    ).replace("\n", newline)
    before = template.format("Acme", "1.0").encode("latin-1")
    after = restamp_metadata(before, *planned(name="{name}-n"))
    assert after == template.format("acme-n", DEV).encode("latin-1")


@given(st.lists(st.sampled_from(["Name: a", "name:b", "Other: c", " Name: d", "", "junk", "\te"])))
def test_headers_are_those_that_installers_see(lines):
    data = "\n".join(["Metadata-Version: 2.1", *lines]).encode()
    expected = email.message_from_bytes(data).get_all("Name", [])
    assert header_values(data, "Name") == [value.replace("\n", "").strip() for value in expected]


def test_a_value_cannot_add_a_header():
    with pytest.raises(ValueError, match="line break"):
        edit_headers(b"Name: a\n", "Name", lambda _: "b\nRequires-Dist: evil")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Acme[tests] ; extra == 'dev'", "acme-n[tests] ; extra == 'dev'"),
        ("acme_core (==1.0)", f"acme-core-n (=={DEV})"),
        ("acme.core == 1.0.0; os_name == 'nt'", f"acme-core-n == {DEV}; os_name == 'nt'"),
        ("acme-core>=1.0,<2", f"acme-core-n>={DEV},<2"),
        ("acme-core~=1.0", f"acme-core-n~={DEV}"),
        ("acme-core~=1.0.0", f"acme-core-n>={DEV},==1.0.*"),
        ("acme-core>=0.5", "acme-core-n>=0.5"),
        ("acme-core==0.5", "acme-core==0.5"),
        ("acme-core-tools==1.0", "acme-core-tools==1.0"),
        ("numpy==1.0; extra == 'acme'", "numpy==1.0; extra == 'acme'"),
        ("acme-core @ https://example.org/a.whl", "acme-core @ https://example.org/a.whl"),
    ],
)
def test_requirements_on_what_is_stamped_follow_it(before, after):
    assert restamp_requirement(before, *planned(name="{name}-n")) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("TensorFlow", "tf-nightly"),
        ("tensorflow[cuda]>=2.18,<2.19; a", "tf-nightly[cuda]>=2.18.dev0,<2.19; a"),
        ("tensorflow (~=2.18.0)", "tf-nightly (~=2.18.0.dev0)"),
        ("tensorflow==2.18.0", "tf-nightly>=2.18.0.dev0,<=2.18.0"),
        ("tensorflow>=2.18.0rc1", "tf-nightly>=2.18.0.dev0"),
        ("tensorflow==2.18.*", "tf-nightly==2.18.*"),
    ],
)
def test_a_renamed_dependency_admits_the_matching_nightly(before, after):
    plan = planned(rename_dependencies={"tensorflow": "tf-nightly"})
    assert restamp_requirement(before, *plan) == after
    specifier = Requirement(after.partition(";")[0]).specifier
    assert specifier.contains("2.18.0.dev20240901", prereleases=True)


def test_a_release_keeps_its_bounds_and_leaves_nightlies_behind():
    renames = {"tensorflow": "tensorflow-cpu", "tb-nightly": "tensorboard"}
    plan = planned(Scheme.release(), rename_dependencies=renames)
    assert restamp_requirement("tensorflow==2.18.0", *plan) == "tensorflow-cpu==2.18.0"
    assert restamp_requirement("tb-nightly~=2.18.0.dev0", *plan) == "tensorboard~=2.18.0"


releases = st.from_regex(r"[12]\.[01](\.[01])?", fullmatch=True)
endings = st.sampled_from(["", "rc1", ".dev5", ".post1", "+cpu", ".dev0+selfbuilt"])
clauses = st.builds(
    str.__add__, st.sampled_from(["==", ">=", "<=", "<", ">", "~=", "!="]), releases
)


@given(st.lists(clauses, min_size=1, max_size=2), releases, releases, endings)
def test_a_pin_that_held_still_holds(specifier, old, release, ending):
    specifier = [clause for clause in specifier if old in SpecifierSet(clause)]
    new = Version(release + ending)
    moved = following(",".join(specifier), Version(old), new)
    assert SpecifierSet(moved).contains(new, prereleases=True)


@given(clauses, releases)
def test_bounds_admit_a_nightly_exactly_if_they_admitted_its_release(clause, release):
    assume(not clause.startswith("!="))
    admitted = SpecifierSet(for_nightlies(clause)).contains(f"{release}.dev9", prereleases=True)
    assert admitted == (release in SpecifierSet(clause))
