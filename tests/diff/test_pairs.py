"""Which wheels are compared, what stamping does not count for, and the command."""

import json
import re
import shutil

import pytest
from packaging import tags

from tensorflow_plugins import InputError
from tensorflow_plugins.release import DiffOptions, Scheme, add_to_channel, diff, stamp, yank
from tensorflow_plugins_release.diff.pairing import Interpreter, interpreters
from tensorflow_plugins_release.wheels.names import FileName
from tests.channel.support import drop_packages, publish
from tests.diff.support import changes_of, files
from tests.support.processes import tfplug
from tests.support.wheels import make_wheel

X86, X86_2_28 = "manylinux_2_17_x86_64", "manylinux_2_28_x86_64"


def pairs(result):
    return [[name and name.split("-")[1] for name in wheel[:2]] for wheel in result.wheels]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"cp310-cp310-{X86} cp311-cp311-{X86}", f"cp311-cp311-{X86}", ["! lost"]),
        (f"cp311-cp311-{X86}", f"cp311-cp311-{X86} cp311-cp311-win_amd64", ["gained"]),
        (f"cp311-cp311-{X86}", "cp311-cp311-musllinux_1_2_x86_64", ["! lost", "gained"]),
        (f"cp311-cp311-{X86}", f"cp311-cp311-{X86_2_28}", ["! narrowed"]),
        (f"cp311-cp311-{X86_2_28}", f"cp311-cp311-{X86}", ["changed"]),
        ("py3-none-manylinux2014_x86_64", f"py3-none-{X86}.{X86_2_28}", ["changed"]),
        (f"cp310-cp310-{X86} cp311-cp311-{X86}", f"cp310-abi3-{X86}", ["changed"] * 2),
        (f"cp313-cp313t-{X86}", f"cp310-abi3-{X86}", ["! lost", "gained"]),
        (f"cp310-abi3-{X86}", f"cp311-abi3-{X86}", ["! narrowed"]),
        (f"cp38-abi3-{X86}", f"cp310-abi3-{X86}", ["changed"]),
        ("py2.py3-none-any", "py3-none-any", ["changed"]),
        ("py3-none-any", f"py3-none-{X86}", ["! narrowed"]),
        (f"pp311-pypy311_pp73-{X86}", "py3-none-any", ["changed"]),
        ("py3-none-macosx_11_0_arm64", "py3-none-macosx_14_0_arm64", ["! narrowed"]),
        ("py3-none-macosx_10_9_universal2", "py3-none-macosx_11_0_arm64", ["! narrowed"]),
        (
            "py3-none-macosx_10_9_universal2",
            "py3-none-macosx_11_0_arm64 py3-none-macosx_10_9_x86_64",
            ["gained", "changed"],
        ),
        ("py3-none-freebsd_14_riscv", "py3-none-freebsd_14_riscv", []),
    ],
)
def test_tags(tmp_path, old, new, expected):
    for side, listed in (("old", old), ("new", new)):
        for tag in listed.split():
            make_wheel(tmp_path / side, tag=tag, headers=["Requires-Python: >=3.10"])
    found = changes_of(diff(tmp_path / "old", tmp_path / "new"))
    assert [it.partition(":")[0].replace("wheel ", "") for it in found if "wheel" in it] == expected


@pytest.mark.parametrize(("minor", "kind"), [(9, "cp"), (11, "cp"), (13, "cp"), (13, "cpt")])
def test_interpreters_agree_with_packaging(minor, kind):
    abi = f"cp3{minor}{'t' * (kind == 'cpt')}"
    supported = {
        *map(str, tags.cpython_tags((3, minor), [abi], ["p"])),
        *map(str, tags.compatible_tags((3, minor), f"cp3{minor}", ["p"])),
    }
    usual = "py2-none py3-none py310-none cp311-none cp313-none cp311-cp311 cp313-cp313 "
    for tag in (f"{it}-p" for it in f"{usual} cp313-cp313t cp310-abi3 pp311-pypy311_pp73".split()):
        found = interpreters(FileName("acme", "1.0", None, tag))
        assert (Interpreter(kind, (3, minor)) in found) == (tag in supported), tag


def test_wheels_pair_by_project_and_label(tmp_path):
    for name, version in [("a", "1+cpu"), ("a", "1+cu124"), ("b", "2+1a2b3c4d5"), ("c", "3")]:
        make_wheel(tmp_path / "old", name, version)
    for name, version in [("a", "1.1+cpu"), ("a", "1.1+cu130"), ("b-nightly", "2+fedcba987")]:
        make_wheel(tmp_path / "new", name, version, **files(f"{name[0]}/__init__.py"))
    result = diff(tmp_path / "old", tmp_path / "new")
    assert pairs(result) == [
        *(["1+cu124", None], ["3", None], [None, "1.1+cu130"]),
        *(["1+cpu", "1.1+cpu"], ["2+1a2b3c4d5", "2+fedcba987"]),
    ]
    assert len(result.breaking) == 2


@pytest.fixture
def built(tmp_path):
    sources = {
        "app/__init__.py": '__version__ = "1.2.0"\nVERSION = (1, 2, 0)\n',
        "app/about.py": 'from importlib.metadata import version\nversion("app")\n',
        "app/include/app.h": '#define APP_VERSION "1.2.0"\n',
        "app-1.2.0.data/scripts/run": "#!python\n",
        "{dist_info}/RECORD.jws": "",
    }
    needs = ["core==0.3.0", "core[x]>=0.3,<0.4; extra == 'x'", "keras>=3", "app[x]; extra == 'all'"]
    headers = [f"Requires-Dist: {it}" for it in needs]
    make_wheel(tmp_path / "built", "app", "1.2.0", sources, headers=headers)
    make_wheel(tmp_path / "built", "core", "0.3.0")
    return tmp_path / "built"


def test_what_stamping_changes_is_left_out(built, tmp_path):
    nightly = {"name": "{name}-nightly", "rename_dependencies": {"keras": "keras-nightly"}}
    stamps = {
        "first": (Scheme.nightly("20270101"), {}),
        "second": (Scheme.nightly("20270102"), {}),
        "renamed": (Scheme.nightly("20270103"), nightly),
        "candidate": (Scheme.release("rc1"), {}),
        "explicit": (Scheme.explicit("7.0"), {}),
    }
    for name, (scheme, options) in stamps.items():
        stamp(built, scheme, output=tmp_path / name, version_files=["*.h"], **options)
        for sides in ((built, tmp_path / name), (tmp_path / name, built)):
            assert changes_of(diff(*sides)) == [], sides
    assert changes_of(diff(tmp_path / "first", tmp_path / "second")) == []
    for name in ("second", "renamed"):
        alone = (next(tmp_path.glob(f"{it}/app*")) for it in ("first", name))
        assert changes_of(diff(*alone)) == []
    add_to_channel(tmp_path / "site", tmp_path / "first")
    drop_packages(tmp_path / "site")
    result = diff(tmp_path / "site", tmp_path / "second")
    assert (len(result.wheels), changes_of(result)) == (2, [])


def test_a_bound_that_only_looks_like_the_project_s_version_counts(tmp_path):
    wheels = (
        make_wheel(tmp_path, version=it, headers=[f"Requires-Dist: tensorflow=={it}"])
        for it in ("2.20.0", "2.21.0")
    )
    assert changes_of(diff(*wheels)) == ["! dependency narrowed: tensorflow"]


def test_a_channel_stands_for_the_version_before(tmp_path):
    site = tmp_path / "site"
    publish(site, "acme", "0.9", "1.dev1+cpu", "1.dev1+cu124", "1.dev2+cpu", "1.dev3+cpu")
    publish(site, "other", "1.0")
    yank(site, "acme==1.dev3")
    earlier = shutil.copytree(site, tmp_path / "earlier")
    wheel = make_wheel(tmp_path / "dist", version="1.dev4+cpu")
    assert pairs(diff(site, wheel)) == [["1.dev2+cpu", "1.dev4+cpu"]]
    add_to_channel(site, wheel)
    assert pairs(diff(site, [wheel])) == [["1.dev2+cpu", "1.dev4+cpu"]]
    assert pairs(diff(tmp_path / "built" / "acme-1.dev1+cpu-py3-none-any.whl", site)) == [
        ["1.dev1+cpu", "1.dev4+cpu"]
    ]
    assert diff(site, tmp_path / "built" / "acme-1.dev2+cpu-py3-none-any.whl").notes == (
        "No new wheel has the label of acme 1.dev1+cu124.",
    )
    last = diff(site, site)
    assert [pair for pair in pairs(last) if all(pair)] == [["1.dev2+cpu", "1.dev4+cpu"]]
    assert last.ok
    assert last.notes[-1] == "The channel has nothing earlier to compare other 1.0 with."
    assert [it for it in pairs(diff(earlier, site)) if it[0] != it[1]] == [
        ["1.dev2+cpu", "1.dev4+cpu"]
    ]


def test_sides_that_cannot_be_compared(tmp_path):
    site, wheel = tmp_path / "site", make_wheel(tmp_path / "dist", version="2")
    publish(site, "acme", "0.9", "1.0")
    with pytest.raises(InputError, match="two versions of one project"):
        diff(tmp_path / "built", wheel)
    drop_packages(site)
    stored = site / "simple/acme/acme-1.0-py3-none-any.whl.inventory"
    for text, cause in [('{"schema": 2}', "a later tfplug"), ("[]", "not a wheel's inventory")]:
        stored.write_text(text)
        with pytest.raises(InputError, match=cause):
            diff(site, wheel)
    stored.unlink()
    with pytest.raises(InputError, match=r"Neither .*acme-1\.0.* is on disk"):
        diff(site, wheel)


def test_the_command_and_its_settings(tmp_path):
    modules = [f"acme/old/m{number:02}.py" for number in range(20)]
    for python in ("cp311", "cp312"):
        tag = f"{python}-none-any"
        make_wheel(tmp_path / "old", "acme", "1", **files("acme/a\x1b.py", *modules), tag=tag)
        make_wheel(tmp_path / "new", "acme", "2", **files("acme/b.py"), tag=tag)
    printed = tfplug("diff", "old", "new", cwd=tmp_path, status=1).stdout
    assert re.sub(r"download .*", "download", printed).splitlines() == [
        "acme-1-cp311-none-any.whl -> acme-2-cp311-none-any.whl",
        r"  ! file lost: acme/a\x1b.py",
        *(f"  ! file lost: {module}" for module in modules[:9]),
        "  !   ... and 11 more",
        "    size changed: download",
        "    file gained: acme/b.py",
        "acme-1-cp312-none-any.whl -> acme-2-cp312-none-any.whl",
        "  ! 23 changes as in a wheel above",
        "Compared 2 pairs of wheels: 21 breaking changes (!).",
    ]
    (tmp_path / "pyproject.toml").write_text('[tool.tfplug.diff]\naccept = ["file:acme/old/*"]\n')
    result = json.loads(tfplug("diff", "old", "new", "--json", cwd=tmp_path, status=1).stdout)
    changes = [it for it in result["wheels"][0]["changes"] if it["action"] == "lost"]
    assert [(it["breaking"], it["accepted"]) for it in changes] == [(1, 0), *[(0, 1)] * 20]
    accepted = tfplug("diff", "old", "new", "--accept", "file", "--all", cwd=tmp_path).stdout
    assert accepted.count("(accepted)") == 42


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('accept = ["files:a"]', 'Did you mean "file"'),
        ("max-size-change = -1", "negative"),
        ('gate = "yes"', "true or false"),
    ],
)
def test_bad_settings(tmp_path, setting, cause):
    (tmp_path / "pyproject.toml").write_text(f"[tool.tfplug.diff]\n{setting}\n")
    with pytest.raises(InputError, match=rf"pyproject\.toml.*{cause}"):
        DiffOptions.of_project(tmp_path)
