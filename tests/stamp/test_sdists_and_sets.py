"""`stamp()` with sdists, with several variants, and with several projects."""

import re
import tarfile
import time

import pytest
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.sdists import read_pkg_info, unpack
from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.stamp.plan import make_plan, release_of
from tensorflow_plugins_release.stamp.sdist import stamp_sdist
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import member, write
from tests.stamp.archives import NIGHTLY
from tests.support.corpus import download_sdist
from tests.support.processes import uv
from tests.support.wheels import make_wheel

DEV = "1.0.dev20250131"
STATIC = '[project]\nname = "acme"\nversion = "1.0"\n'


def make_sdist(folder, files, name="acme", version="1.0", requires=()):
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    tree = write(folder.parent / f"tree-{name}", {"PKG-INFO": "\n".join([*headers, ""]), **files})
    folder.mkdir(exist_ok=True)
    with tarfile.open(sdist := folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        archive.add(tree, f"{name}-{version}")
    return sdist


def files_of(sdist):
    with tarfile.open(sdist) as archive:
        files = (entry for entry in archive if entry.isfile())
        return {e.name.partition("/")[2]: archive.extractfile(e).read().decode() for e in files}


def requirements(result):
    lines = member(result.output, "/METADATA").splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith("Requires-Dist")]


@pytest.mark.parametrize("with_wheel", [False, True])
def test_an_sdist_gets_what_its_wheel_gets(tmp_path, with_wheel):
    code = {
        "acme/__init__.py": "from .numbers import *\n__version__ = '%d.%d' % VERSION\n",
        "acme/version.py": "VERSION = (1, 0)\n",
        "acme/cli.py": "from importlib.metadata import version\nversion('acme')\n",
    }
    files = {f"src/{name}": text for name, text in code.items()}
    files |= {"pyproject.toml": STATIC, "tests/old/__init__.py": "__version__ = '1.0'"}
    make_sdist(tmp_path / "dist", files)
    if with_wheel:
        make_wheel(tmp_path / "dist", files=code)
    *_, result = stamp(tmp_path / "dist", NIGHTLY, name="acme-nightly", output=tmp_path / "out")
    assert result.output.name == f"acme_nightly-{DEV}.tar.gz"
    assert read_pkg_info(result.output).decode() == f"Name: acme-nightly\nVersion: {DEV}\n"
    stamped = files_of(result.output)
    assert stamped["pyproject.toml"] == f'[project]\nname = "acme-nightly"\nversion = "{DEV}"\n'
    assert stamped["src/acme/__init__.py"].endswith(f'__version__ = "{DEV}"\n')
    assert stamped["src/acme/cli.py"].endswith("version('acme-nightly')\n")
    assert stamped["tests/old/__init__.py"] == files["tests/old/__init__.py"]
    assert {change.member for change in result.changes} == {
        *("PKG-INFO", "pyproject.toml", "src/acme/__init__.py", "src/acme/cli.py")
    }


def test_lines_that_only_shift_are_no_changes(tmp_path):
    pyproject = '[project]\ndynamic = ["version"]\nname = "acme"\nreadme = "a"\n'
    (result,) = stamp(make_sdist(tmp_path / "dist", {"pyproject.toml": pyproject}), NIGHTLY)
    assert result.changes[1:] == (
        ("pyproject.toml", 'dynamic = ["version"]', f'version = "{DEV}"'),
    )


def test_files_are_never_too_old_for_a_wheel(tmp_path):
    sdist = make_sdist(tmp_path / "dist", {"pyproject.toml": STATIC})
    made = stamp_sdist(sdist, make_plan([release_of(sdist)], NIGHTLY), [], tmp_path, epoch=1)
    with tarfile.open(made.output) as archive:
        assert {time.gmtime(entry.mtime).tm_year for entry in archive} == {1980}


def test_an_sdist_is_stamped_to_the_same_bytes_and_never_in_a_dry_run(tmp_path):
    sdist = make_sdist(tmp_path / "dist", {"pyproject.toml": STATIC})
    statuses = [stamp(sdist, NIGHTLY, dry_run=dry)[0].status for dry in (True, False, False)]
    assert statuses == ["planned", "written", "unchanged"]
    assert stamp(sdist, Scheme.release())[0].status == "unchanged"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"setup.py": "setup(name='acme', version=compute())"}, "computes the version"),
        ({"setup.py": "setup(name=NAME, version='1.0')"}, "computes its name"),
        (
            {"pyproject.toml": "build-system.build-backend = 'x'\nproject.dynamic = ['version']"},
            "a build back end of its own",
        ),
        ({"PKG-INFO": "Name: other\nVersion: 1.0\n"}, "disagrees with its file name"),
    ],
)
def test_an_sdist_that_might_rebuild_as_something_else_is_refused(tmp_path, files, cause):
    make_sdist(tmp_path / "dist", files)
    make_wheel(tmp_path / "dist")
    with pytest.raises(InputError, match=rf"acme-1\.0\.tar\.gz.*{cause}"):
        stamp(tmp_path / "dist", NIGHTLY, name="acme-nightly", output=tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_a_setting_in_an_sdist_cannot_reach_outside_it(tmp_path):
    outside = write(tmp_path, {"VERSION": "1.0"}) / "VERSION"
    settings = f"{STATIC}[tool.tfplug.version]\nfiles = ['{outside}']\n"
    pins = write(tmp_path, {"pins.txt": "acme==1.0"}) / "pins.txt"
    settings += f"[tool.setuptools.dynamic]\ndependencies.file = '{pins}'"
    stamp(make_sdist(tmp_path / "dist", {"pyproject.toml": settings}), NIGHTLY)
    assert (outside.read_text(), pins.read_text()) == ("1.0", "acme==1.0")


def test_only_the_back_end_can_show_that_a_pin_would_differ(tmp_path):
    setup = "setup(name='acme', version='1.0', install_requires=['core==1.0', f'lib<={V}'])"
    sdist = make_sdist(tmp_path / "dist", {"setup.py": setup}, requires=["core==1.0", "lib<=1.0"])
    wheels = stamp(make_wheel(tmp_path, "core"), NIGHTLY)
    with pytest.raises(InputError, match=r"requirements are not listed under \[project\]"):
        stamp([sdist, wheels[0].source], NIGHTLY)
    plan = make_plan(map(release_of, [sdist, wheels[0].source]), NIGHTLY)
    made = stamp_sdist(sdist, plan, wheels, tmp_path)
    assert made.unproven
    assert f"'core=={DEV}'" in files_of(made.output)["setup.py"]
    right = read_pkg_info(made.output)
    assert made.rebuild_fault(right) is None
    wrong = right.replace(b"lib<=1.0", f"lib<={DEV}".encode())
    assert made.rebuild_fault(wrong) == f"it would rebuild with a dependency on lib<={DEV}"


def test_variants_keep_their_labels_and_their_pins(tmp_path):
    for label in ("cpu", "cu124"):
        make_wheel(tmp_path, "core", f"1.0+{label}")
        make_wheel(tmp_path, "ops", f"2.0+{label}", headers=[f"Requires-Dist: core==1.0+{label}"])
    make_wheel(tmp_path, "tools", "3.0", headers=["Requires-Dist: core==1.0"])
    results = stamp(tmp_path, NIGHTLY, output=tmp_path / "out")
    assert [(result.version, *requirements(result)) for result in results] == [
        (f"{DEV}+cpu",),
        (f"{DEV}+cu124",),
        ("2.0.dev20250131+cpu", f"core=={DEV}+cpu"),
        ("2.0.dev20250131+cu124", f"core=={DEV}+cu124"),
        ("3.0.dev20250131", f"core=={DEV}"),
    ]


def test_each_project_of_a_monorepo_has_its_own_settings_and_pins_follow(tmp_path):
    sdk = '[project]\nname = "sdk"\nversion = "0.66b0.dev0"\ndependencies = ["core == 1.0", "tf"]\n'
    repository = {
        "pyproject.toml": '[tool.tfplug]\nrelease.projects = ["*"]\n'
        'stamp.nightly-name = "{name}-nightly"',
        "core/pyproject.toml": 'project.name = "core"\ntool.tfplug.stamp.nightly-name = "core-dev"',
        "sdk/pyproject.toml": sdk + '[tool.tfplug.stamp]\nnightly-dependencies.tf = "tf-nightly"',
    }
    dist, needs = tmp_path / "dist", ["core == 1.0", "tf"]
    make_wheel(dist, "core", headers=["Requires-Dist: tf"])
    make_wheel(dist, "sdk", "0.66b0.dev0", headers=[f"Requires-Dist: {each}" for each in needs])
    make_sdist(dist, {"pyproject.toml": sdk}, "sdk", "0.66b0.dev0", needs)
    root = write(tmp_path / "repository", repository)
    core, wheel, sdist = stamp(dist, Scheme.nightly("2025013113"), project=root, output=tmp_path)
    assert (core.name, *requirements(core)) == ("core-dev", "tf")
    assert sdist.output.name == "sdk_nightly-0.66b0.dev2025013113.tar.gz"
    assert requirements(wheel) == ["core-dev == 1.0.dev2025013113", "tf-nightly"]
    assert (
        '["core-dev == 1.0.dev2025013113", "tf-nightly"]'
        in files_of(sdist.output)["pyproject.toml"]
    )


def test_a_nightly_may_start_from_a_later_version(tmp_path):
    wheel = make_wheel(tmp_path, version="5.0rc1+cpu")
    (result,) = stamp(wheel, NIGHTLY, next_versions={"acme": Version("5.0rc2.dev0")})
    assert result.version == "5.0rc2.dev20250131+cpu"


@pytest.mark.wide
@pytest.mark.parametrize(
    "pin",
    ["attrs==26.2.0", "gunicorn==27.0.1", "idna==3.22", "pluggy==1.7.0", "rich==15.0.0"],
)
def test_a_published_sdist_rebuilds_under_its_new_name(tmp_path, pin):
    (result,) = stamp(download_sdist(pin), NIGHTLY, name="{name}-nightly", output=tmp_path)
    tree = unpack(result.output, tmp_path / "unpacked")
    # Its build must have nowhere else to turn.
    for file in (path for path in tree.iterdir() if path.suffix in (".toml", ".cfg", ".py")):
        file.write_bytes(re.sub(rb"://[\w.-]+", b"://removed.invalid", file.read_bytes()))
    uv("build", "--wheel", "--no-build-logs", "--no-config", tree, "-o", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.startswith(result.output.name.removesuffix(".tar.gz") + "-")
