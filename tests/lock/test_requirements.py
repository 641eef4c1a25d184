"""The shared parsers of requirements, markers and platform tags, held to `packaging`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.tags import mac_platforms
from packaging.utils import canonicalize_name

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.platforms import parse_platform, platforms_of_tag
from tensorflow_plugins_release.requirements import (
    all_of,
    any_of,
    marker_holds,
    parse_requirement,
    required_name,
    simplify_marker,
    split_requirement,
)

_PIECES = ["[x]", "[X_y]", "[", "]", ">=1", "==1.*", "<2.0+a", "~=1", "~=1.2", "===x", "== 1"]
_PIECES += [",", ", ", " ", "\t", "\n", "=", "_", "1", "\u0661", "(", ")", ";os_name=='nt'", "@a:b"]
_COMPARISONS = [
    "os_name == 'nt'",
    "'arm' in platform_machine",
    "sys_platform not in 'linux or (so'",
    "python_version ~= '3.11'",
]
_MARKERS = st.recursive(
    st.sampled_from(_COMPARISONS),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} and {}", "{} or {}", "({} or {})"]), inner, inner
    ),
    max_leaves=6,
).map(lambda text: str(Marker(text)))
_PLACES = st.tuples(
    st.sampled_from(["linux", "macos", "windows"]).map(parse_platform),
    st.sampled_from(["3.10", "3.12.4"]),
)


@given(st.sampled_from(["", " ", "\n"]), st.lists(st.sampled_from(_PIECES), max_size=5))
def test_splitting_a_requirement_agrees_with_packaging(start, pieces):
    text = f"{start}A.b{''.join(pieces)}"
    try:
        full = Requirement(text)
    except ValueError:
        with pytest.raises(ValueError, match=r"\w"):
            parse_requirement(text)
        return
    name, extras = canonicalize_name(full.name), set(map(canonicalize_name, full.extras))
    marker = str(full.marker or "")
    assert parse_requirement(text) == (name, extras, full.specifier, full.url or "", marker)
    assert required_name(text) == name.rstrip("-")  # packaging lets a name end in "_".
    assert "".join(split_requirement(text)) == text.lstrip()


@given(_MARKERS, _MARKERS, _PLACES)
def test_combined_markers(first, second, place):
    each = marker_holds(first, *place), marker_holds(second, *place)
    assert marker_holds(all_of(first, "", second), *place) == all(each)
    assert marker_holds(any_of(first, second), *place) == any(each)
    assert any_of(first, "") == ""


def test_joining_keeps_the_quotes_that_locks_have():
    either = any_of("os_name == 'nt'", "sys_platform == 'linux'")
    assert all_of(either, "python_version < '3.12'") == (
        "(os_name == 'nt' or sys_platform == 'linux') and python_version < '3.12'"
    )


@given(_MARKERS, _PLACES, st.sampled_from(["os_name", "platform", "python", ""]))
def test_a_simplified_marker_holds_where_the_whole_one_does(marker, place, word):
    rest = simplify_marker(marker, lambda it: marker_holds(it, *place) if word in it else None)
    assert (rest is not None and marker_holds(rest, *place)) == marker_holds(marker, *place)
    assert not rest or word not in rest


def test_a_marker_that_cannot_be_evaluated():
    with pytest.raises(InputError, match="cannot be evaluated"):
        marker_holds("os_name ==", parse_platform("linux"), "3.12")


@given(
    st.sampled_from([(10, 9), (10, 15), (11, 0), (14, 0)]),
    st.sampled_from(["10_4", "10_9", "11_0", "15_0"]),
    st.sampled_from(["x86_64", "arm64"]),
    st.sampled_from(["x86_64", "arm64", "universal", "universal2", "intel", "fat", "fat64", "ppc"]),
)
def test_macos_tags_agree_with_packaging(release, built_for, machine, bundle):
    tag = f"macosx_{built_for}_{bundle}"
    platform = parse_platform(f"macosx_{release[0]}_{release[1]}_{machine}")
    assert platform.runs(tag) == (tag in mac_platforms(release, machine))
    if platform.runs(tag):
        assert platform.family in [it.family for it in platforms_of_tag(tag)]


@pytest.mark.parametrize(
    ("tag", "labels"),
    [
        ("macosx_10_9_universal", ["macos-x86_64"]),
        ("macosx_10_9_universal2", ["macos-arm64", "macos-x86_64"]),
        ("manylinux2014_ppc64le", ["linux-ppc64le"]),
        ("win32", ["windows-x86"]),
        ("win_amd64", ["windows-x86_64"]),
        ("android_24_arm64_v8a", ["android-aarch64"]),
        ("cygwin_3_x86_64", []),
        ("any", []),
    ],
)
def test_the_platforms_of_a_tag(tag, labels):
    assert [platform.label for platform in platforms_of_tag(tag)] == labels
