"""`stamp()`: names, settings, batches, and what it refuses."""

import sys
import zipfile

import pytest

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.stamp import MemberChange, package, stamp
from tensorflow_plugins_release.versions import Scheme
from tests.stamp.archives import NIGHTLY, assert_sound, contents, patch, repack, stamped
from tests.support.processes import run
from tests.support.wheels import make_wheel

DEV = "1.0.dev20250131"


def metadata(result):
    return next(d for n, d in contents(result.output).items() if n.endswith("/METADATA")).decode()


def test_everything_that_carries_the_name_or_version_changes(tmp_path):
    files = {"acme.py": "__version__ = '1.0'", "Acme.Tools-1.0.data/scripts/run": ""}
    wheel = make_wheel(tmp_path, "Acme.Tools", files=files)
    wheel = wheel.rename(tmp_path / "Acme.Tools-1.0-2b-py3.py2-none-any.whl")
    result = stamped(wheel, Scheme.explicit("2.0-RC1+Cpu"), name="New.Name")
    stem = "new_name-2.0rc1+cpu"
    assert result.output.name == f"{stem}-2b-py3.py2-none-any.whl"
    assert (result.name, result.version, result.status) == ("New.Name", "2.0rc1+cpu", "written")
    assert {name.split("/")[0] for name in contents(result.output)} == {
        *("acme.py", f"{stem}.data", f"{stem}.dist-info")
    }
    assert "Name: New.Name\nVersion: 2.0rc1+cpu\n" in metadata(result)
    assert (
        MemberChange("acme.py", "__version__ = '1.0'", "__version__ = '2.0rc1+cpu'")
        in result.changes
    )


def test_vendored_code_stays(tmp_path):
    vendored = {
        "acme/_vendor/six/__init__.py": b"__version__ = '1.0'",
        "acme/_vendor/six-1.0.dist-info/METADATA": b"Name: six\nVersion: 1.0\n",
    }
    output = stamped(make_wheel(tmp_path, files={"acme/__init__.py": "", **vendored})).output
    assert vendored.items() <= contents(output).items()


def test_one_module_may_compute_with_what_another_states(tmp_path):
    files = {
        "acme/__init__.py": "from .version import *\n__version__ = '%d.%d' % VERSION",
        "acme/version.py": "VERSION = (1, 0)",
    }
    output = stamped(make_wheel(tmp_path, files=files)).output
    assert contents(output)["acme/__init__.py"].decode().endswith(f'__version__ = "{DEV}"')


@pytest.mark.parametrize(
    "code",
    [
        "from . import consts\n__version__ = consts.RELEASE",
        "import acme.consts as c\n__version__ = c.RELEASE",
        "from acme.consts import RELEASE as __version__",
        "from .consts import TEXT as __version__",
        "from .consts import *\n__version__ = RELEASE",
        "from . import consts\n__version__ = '.'.join(map(str, consts.PARTS))",
    ],
)
@pytest.mark.parametrize("new", [DEV, "1.1"])
def test_a_version_that_comes_from_any_constant_of_the_package(tmp_path, code, new):
    consts = "RELEASE = '1.0'\nPARTS = 1, 0\nVERSION = 1, 0\nTEXT = '%d.%d' % VERSION\nAPI = '1.0'"
    wheel = make_wheel(tmp_path, files={"acme/__init__.py": code, "acme/consts.py": consts})
    output = stamped(wheel, Scheme.explicit(new)).output
    report = "import acme.consts; print(acme.__version__, acme.consts.API)"
    printed = run(sys.executable, "-S", "-c", report, env={"PYTHONPATH": output}, cwd=tmp_path)
    assert printed.stdout.split() == [new, "1.0"]


@pytest.mark.parametrize("stem", ["acme-2.0", "acme-latest"])
def test_an_explicit_version_repairs_a_wheel_that_was_renamed_by_hand(tmp_path, stem):
    wheel = make_wheel(tmp_path, files={"acme.py": "__version__ = '1.0'"})
    wheel = wheel.rename(tmp_path / f"{stem}-py3-none-any.whl")
    user = make_wheel(tmp_path, "aaa", headers=["Requires-Dist: acme==1.0"])
    other, result = stamp([user, wheel], Scheme.explicit("2.0"), output=tmp_path / "out")
    assert_sound(result.output)
    assert result.output.name == "acme-2.0-py3-none-any.whl"
    assert "Version: 2.0\n" in metadata(result)
    assert contents(result.output)["acme.py"] == b"__version__ = '2.0'"
    assert "Requires-Dist: acme==2.0\n" in metadata(other)
    assert set(result.output.parent.iterdir()) == {other.output, result.output}


def test_a_wheel_that_was_given_another_name_by_hand_needs_the_name_too(tmp_path):
    wheel = make_wheel(tmp_path).rename(tmp_path / "other-2.0-py3-none-any.whl")
    with pytest.raises(InputError, match=r"says 'acme 1\.0'.* with --version and --name"):
        stamped(wheel, Scheme.explicit("2.0"))
    assert stamped(wheel, Scheme.explicit("2.0"), name="other").output.name == wheel.name


def test_several_projects_take_their_new_names_from_a_mapping(tmp_path):
    wheels = [make_wheel(tmp_path, name) for name in ("acme-dev", "core")]
    results = stamp(wheels, NIGHTLY, name={"Acme.Dev": "acme"})
    assert [result.name for result in results] == ["acme", "core"]


def test_a_check_against_the_compiled_version_still_passes(tmp_path):
    check = "from . import _core as c\nif {} != c.built():\n    raise ImportError\n"
    sibling = "if __version__ != helper.__version__:\n    raise ImportError\n"
    files = {
        "acme/__init__.py": "__version__ = '1.0'",
        "acme/image.py": check.format("__version__") + sibling,
        "acme/_core.abi3.so": "",
    }
    result = stamped(make_wheel(tmp_path, files=files))
    assert contents(result.output)["acme/image.py"].decode() == check.format('"1.0"') + sibling
    assert result.notes == ("Any version that is compiled into its binaries stays as it was.",)


CHECKS = [
    "def load():\n    from . import __version__, _core\n    if _core.built != __version__:\n"
    "        if True:\n            raise ImportError\n",
    "import acme\ndef check(given):\n    if given.encode() != lib.built():\n        raise OSError\n"
    "check(acme.__version__)\n",
    "from acme import __version__ as ours\nassert lib.built() == ours\n",
]


@pytest.mark.parametrize("check", CHECKS)
def test_a_check_against_the_compiled_version_that_would_fail_is_refused(tmp_path, check):
    files = {"acme/__init__.py": "__version__ = '1.0'", "acme/a/b.py": check, "_core.so": "v1.0"}
    wheel = make_wheel(tmp_path, files=files)
    with pytest.raises(
        InputError, match=rf'acme/a/b\.py:\d.* _core\.so.*version set {DEV}" before'
    ):
        stamped(wheel)
    assert stamped(wheel, Scheme.release(), name="other").name == "other"
    assert stamped(make_wheel(tmp_path, files=files | {"_core.so": "no version"})).version == DEV


@pytest.mark.parametrize(
    "code",
    [
        "if numpy.__version__ != lib.built():\n    raise OSError",
        "if __version__ == 'unknown':\n    raise OSError",
        "if __version__ != saved:\n    warn()\nassert saved",
    ],
)
def test_other_comparisons_are_no_reason_to_refuse(tmp_path, code):
    files = {"acme/__init__.py": "__version__ = '1.0'", "acme/a/b.py": code, "_core.so": "1.0"}
    assert stamped(make_wheel(tmp_path, files=files)).version == DEV


def test_any_module_that_looks_up_the_old_name_follows_a_rename(tmp_path):
    code = "import importlib.metadata as m\nm.version('{}')"
    wheel = make_wheel(tmp_path, files={"acme/__init__.py": "", "acme/a/b.py": code.format("acme")})
    assert contents(stamped(wheel, name="new").output)["acme/a/b.py"].decode() == code.format("new")


def test_a_lookup_of_a_sibling_follows_its_rename(tmp_path):
    code = "from importlib.metadata import version\nversion('{}'), version('numpy')"
    wheels = [
        make_wheel(tmp_path, files={"acme/a/b.py": code.format("core")}),
        make_wheel(tmp_path, "core"),
    ]
    result, _ = stamp(wheels, NIGHTLY, name="{name}-nightly")
    assert contents(result.output)["acme/a/b.py"].decode() == code.format("core-nightly")


def test_a_version_that_was_already_wrong_is_pointed_out(tmp_path):
    result = stamped(make_wheel(tmp_path, files={"acme.py": "__version__ = '0.9'"}))
    assert result.notes == ("acme.py keeps the version '0.9', which was not the wheel's.",)


def test_wheels_stamped_together_keep_their_pins(tmp_path):
    make_wheel(tmp_path, "acme", headers=["Requires-Dist: acme-core==2.0"])
    for tag in ("cp311-cp311-linux_x86_64", "cp312-cp312-linux_x86_64"):
        make_wheel(tmp_path, "acme-core", "2.0", tag=tag)
    results = stamp(str(tmp_path), NIGHTLY, name="{name}-nightly", output=tmp_path / "out")
    assert [result.name for result in results] == ["acme-nightly", *["acme-core-nightly"] * 2]
    assert "Requires-Dist: acme-core-nightly==2.0.dev20250131\n" in metadata(results[0])


SETTINGS = """
[project]
name = "Acme"

[tool.tfplug.stamp]
nightly-name = "acme-nightly"
nightly-dependencies = { tensorflow = "tf-nightly" }
version-files = ["acme/*/build.py", "acme/gone.py"]
"""


def test_settings(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    files = {"acme/__init__.py": "", "acme/deep/build.py": "VERSION = '1.0'"}
    wheel = make_wheel(tmp_path, files=files, headers=["Requires-Dist: tensorflow"])
    nightly = stamped(wheel, project=tmp_path)
    assert nightly.name == "acme-nightly"
    assert "Requires-Dist: tf-nightly\n" in metadata(nightly)
    assert DEV in contents(nightly.output)["acme/deep/build.py"].decode()
    assert nightly.notes == ("The version file 'acme/gone.py' is not in this wheel.",)

    release = stamped(wheel, Scheme.release("rc1"), project=tmp_path)
    assert release.name == "acme"
    assert "Requires-Dist: tensorflow\n" in metadata(release)
    assert stamped(wheel, project=tmp_path, name="flag").name == "flag"
    assert stamped(make_wheel(tmp_path, "other"), project=tmp_path).name == "other"


def test_a_nightly_that_is_stamped_again_keeps_its_name(tmp_path):
    (tmp_path / "pyproject.toml").write_text('tool.tfplug.stamp.nightly-name = "{name}_nightly"')
    first = stamped(make_wheel(tmp_path), project=tmp_path)
    second = stamped(first.output, Scheme.nightly("20250201"), project=tmp_path)
    assert first.name == second.name == "acme_nightly"


@pytest.mark.parametrize("name", ["a\nRequires-Dist: b", "a\n", "../a", "a/b", "", "é", "a" * 101])
def test_a_name_cannot_inject_a_header_or_a_path(tmp_path, name):
    for options in ({"name": name}, {"rename_dependencies": {"numpy": name}}):
        with pytest.raises(InputError, match=r"not a valid project name|over the limit"):
            stamp(make_wheel(tmp_path), NIGHTLY, **options)


def without(wheel, file):
    return patch(wheel, file.encode(), file.lower().encode(), -1)


def bzip2(entry, data):
    entry.compress_type = zipfile.ZIP_BZIP2


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda w: w.write_bytes(w.read_bytes()[:-30]), "is truncated"),
        (lambda w: repack(w, more=[("acme/__init__.py", b"")]), "in the archive 2 times"),
        (lambda w: repack(w, more=[("../x", b"")]), "not a plain relative path"),
        (lambda w: repack(w, more=[("b-1.dist-info/METADATA", b"")]), "is ambiguous"),
        (lambda w: repack(w, bzip2), "compressed with bzip2"),
        (lambda w: patch(w, b"acme/__init__", b"evil/__init__"), "one name in its local header"),
        (lambda w: without(w, "RECORD"), r"has no acme-1\.0\.dist-info/RECORD"),
        (lambda w: patch(w, b".dist-info", b".dist-junk", -1), r"no \.dist-info folder"),
        (lambda w: w.rename(w.with_name("acme-2-py3-none-any.whl")), "says 'acme 1.0'.*--version"),
        (lambda w: w.rename(w.with_name("acme-x-py3-none-any.whl")), "not a valid version"),
        (lambda w: w.rename(w.with_name("acme.whl")), "not named as a wheel"),
        (lambda w: make_wheel(w.parent, headers=["Version: 2"]), "exactly one Name and one"),
        (
            lambda w: repack(w, more=[("acme-1.0.data/a", b""), ("Acme-1.data/a", b"")]),
            r"two \.data folders",
        ),
    ],
)
def test_one_bad_wheel_is_refused_by_cause_and_nothing_is_written(tmp_path, spoil, cause):
    make_wheel(tmp_path, "aaa")
    spoil(make_wheel(tmp_path))
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=f"acme.*{cause}"):
        stamp(tmp_path, NIGHTLY)
    assert set(tmp_path.iterdir()) == before


def test_too_much_source_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(package, "MAX_SOURCE_BYTES", 1 << 20)
    wheel = make_wheel(tmp_path, files={f"m{n}.py": "#" * 400_000 for n in range(3)})
    with pytest.raises(InputError, match=r"\.whl: The files .* are over 1 MiB in all"):
        stamp(wheel, NIGHTLY)


def test_two_wheels_cannot_share_an_output_or_two_projects_a_name(tmp_path):
    wheel = make_wheel(tmp_path)
    with pytest.raises(InputError, match="would both become"):
        stamp([wheel, make_wheel(tmp_path, version="1.0rc1")], NIGHTLY, force=True)
    with pytest.raises(InputError, match="cannot both be named"):
        stamp([wheel, make_wheel(tmp_path, "other")], NIGHTLY, name="one")


def test_a_wheel_named_twice_is_stamped_once(tmp_path):
    wheel = make_wheel(tmp_path)
    assert len(stamp([wheel, tmp_path, tmp_path / ".." / tmp_path.name], NIGHTLY)) == 1


def test_the_same_input_gives_the_same_bytes_and_an_equal_output_is_left_alone(tmp_path):
    wheel = make_wheel(tmp_path)
    first = stamped(wheel).output
    assert stamped(wheel, output=tmp_path / "again").output.read_bytes() == first.read_bytes()
    inode = first.stat().st_ino
    assert stamped(wheel).status == "unchanged"
    assert first.stat().st_ino == inode


def test_a_different_output_is_replaced_only_when_asked(tmp_path):
    wheel = make_wheel(tmp_path)
    output = stamped(wheel).output
    other = output.read_bytes()[:-1] + b"!"
    output.write_bytes(other)
    with pytest.raises(Error, match="exists and differs"):
        stamped(wheel)
    assert output.read_bytes() == other
    assert stamped(wheel, force=True).status == "written"


def test_an_output_that_appears_meanwhile_is_kept_and_the_others_are_withdrawn(tmp_path):
    wheels = [make_wheel(tmp_path, name) for name in ("acme", "other", "third")]
    rival = tmp_path / "out" / f"other-{DEV}-py3-none-any.whl"

    def interfere(label, done, total):
        if (label, done) == ("Stamping 3 wheels", total):
            rival.write_text("theirs")

    with pytest.raises(Error, match="exists and differs"):
        stamp(wheels, NIGHTLY, output=rival.parent, progress=interfere)
    assert [path.read_text() for path in rival.parent.iterdir()] == ["theirs"]


def test_an_input_is_never_altered(tmp_path):
    wheel = make_wheel(tmp_path, headers=["Requires-Dist: a"])
    before = wheel.read_bytes()
    assert stamp(wheel, Scheme.release())[0].status == "unchanged"
    with pytest.raises(InputError, match="it is an input"):
        stamp(wheel, Scheme.release(), rename_dependencies={"a": "b"}, force=True)
    (tmp_path / f"acme-{DEV}-py3-none-any.whl").symlink_to(wheel)
    with pytest.raises(InputError, match="it is an input"):
        stamp(wheel, NIGHTLY, force=True)
    assert wheel.read_bytes() == before


def test_a_dry_run_tells_the_same_and_writes_nothing(tmp_path):
    wheel = make_wheel(tmp_path)
    (planned,) = stamp(wheel, NIGHTLY, output=tmp_path / "out", dry_run=True)
    assert list(tmp_path.iterdir()) == [wheel]
    assert planned == stamped(wheel)._replace(status="planned")


def test_a_version_object_that_cannot_be_restated_is_pointed_out(tmp_path):
    files = {
        "acme/__init__.py": "from acme._version import __version__",
        "acme/_version.py": "from lib import Version\n__version__ = Version('Acme', 1, 0, 0)",
    }
    (note,) = stamped(make_wheel(tmp_path, files=files)).notes
    assert note.startswith("acme/_version.py keeps its __version__")


@pytest.mark.parametrize(
    "code",
    [
        "from importlib.metadata import version\n__version__ = version('acme')",
        "__version__ = open(__path__[0] + '/VERSION').read()",
        "from other import __version__",
    ],
)
def test_a_version_that_follows_by_itself_gets_no_note(tmp_path, code):
    files = {"acme/__init__.py": code, **({"acme/VERSION": "1.0"} if "VERSION" in code else {})}
    assert stamped(make_wheel(tmp_path, files=files)).notes == ()


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("PROTOCOL = (3, 4)\n__version__ = '%d.%d' % PROTOCOL", "3.4"),
        ("VERSION = (1, 0)\nAPI = 7\n__version__ = str(API)", "7"),
        ("VERSION = (1, 0)\n__version__ = 'api/v%d' % VERSION[0]", "api/v1"),
    ],
)
def test_a_dunder_version_that_is_something_else_keeps_its_value(tmp_path, code, value):
    result = stamped(make_wheel(tmp_path, files={"acme.py": code}))
    namespace = {}
    exec(contents(result.output)["acme.py"], namespace)
    assert namespace["__version__"] == value
