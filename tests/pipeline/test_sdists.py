"""A stamped sdist is rebuilt by its own back end, and must give the stamped wheel."""

import zipfile

import pytest
from packaging.metadata import parse_email
from packaging.requirements import Requirement

from tensorflow_plugins_release import sdists
from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    failure,
    make_sdist,
    member,
    pure_project,
    use_only,
    write,
)
from tests.support.index import LoopbackIndex
from tests.support.processes import uv
from tests.support.wheels import make_wheel

STAMP = """
[tool.tfplug.stamp]
nightly-name = "acme-nightly"
nightly-dependencies = { gone = "gone-nightly" }
"""
EXTRAS = 'optional-dependencies = { all = ["acme[more]"], more = ["gone>=2.0"] }'
STATIC = f'[project]\nname = "acme"\nversion = "1.2.0"\ndescription = "A"\n{EXTRAS}\n'
DYNAMIC = STATIC.replace('version = "1.2.0"', 'dynamic = ["version"]')
LITERAL = {"src/acme/__init__.py": '__version__ = "1.2.0"\n'}
GENERATED = {"src/acme/__init__.py": "from ._version import __version__\n"}
SETUP = 'from setuptools import setup\nsetup({}, package_dir={{"": "src"}}, packages=["acme"])\n'


def case(requires, backend, table, files=LITERAL, *, wide=True):
    system = f'[build-system]\nrequires = {requires.split()}\nbuild-backend = "{backend}"\n'
    files = {"pyproject.toml": system + table + STAMP, **files}
    return pytest.param(files, id=requires, marks=[pytest.mark.wide] * wide)


@pytest.mark.parametrize(
    "files",
    [
        case("hatchling", "hatchling.build", STATIC, wide=False),
        case("hatchling", "hatchling.build", STATIC, {"acme.py": '__version__ = "1.2.0"\n'}),
        case(
            "hatchling hatch-vcs",
            "hatchling.build",
            DYNAMIC
            + '[tool.hatch]\nversion.source = "vcs"\n'
            + 'build.hooks.vcs.version-file = "src/acme/_version.py"',
            GENERATED,
        ),
        case("flit-core", "flit_core.buildapi", DYNAMIC, wide=False),
        case("uv-build", "uv_build", STATIC),
        case("pdm-backend", "pdm.backend", STATIC),
        case("poetry-core", "poetry.core.masonry.api", STATIC),
        case(
            "poetry-core",
            "poetry.core.masonry.api",
            '[tool.poetry]\nname = "acme"\nversion = "1.2.0"\ndescription = ""\nauthors = []\n',
        ),
        case(
            "scikit-build-core",
            "scikit_build_core.build",
            DYNAMIC
            + "[tool.scikit-build]\nwheel.cmake = false\n[tool.scikit-build.metadata.version]\n"
            + 'provider = "scikit_build_core.metadata.regex"\ninput = "src/acme/__init__.py"',
        ),
        case(
            "setuptools",
            "setuptools.build_meta",
            DYNAMIC + '[tool.setuptools.dynamic]\nversion.attr = "acme.__version__"',
        ),
        case(
            "setuptools setuptools-scm",
            "setuptools.build_meta",
            DYNAMIC + '[tool.setuptools_scm]\nversion_file = "src/acme/_version.py"',
            {**GENERATED, "src/acme/data.txt": "found through git"},
        ),
        case(
            "setuptools",
            "setuptools.build_meta",
            "",
            {**LITERAL, "setup.py": SETUP.format('name="Acme", version="1.2.0"')},
            wide=False,
        ),
    ],
)
def test_a_stamped_sdist_rebuilds_as_its_wheel(tmp_path, files):
    project = commit(commit(write(tmp_path / "project", files), "v1.1.9"))
    made = release(project, NIGHTLY)
    assert made.notes == ()
    wheel, sdist = made.files
    assert sdist.name == f"acme_nightly-{made.manifest.version}.tar.gz"
    assert made.manifest.version.endswith(".dev20250131")

    uv("build", "--wheel", "--no-build-logs", sdist, "-o", tmp_path / "rebuilt")
    (rebuilt,) = (tmp_path / "rebuilt").glob("*.whl")
    assert rebuilt.name == wheel.name
    assert described(rebuilt) == described(wheel)
    assert "gone" not in {requirement.name for requirement in described(rebuilt)[0]}


def described(wheel):
    """The requirements, the files, and the lines that state the version."""
    metadata = parse_email(member(wheel, "/METADATA"))[0]
    with zipfile.ZipFile(wheel) as archive:
        files = {
            n: archive.read(n) for n in archive.namelist() if "-info/" not in n and n[-1] != "/"
        }
    stating = {name for name, data in files.items() if metadata["version"].encode() in data}
    assert stating
    return set(map(Requirement, metadata.get("requires_dist", []))), set(files), stating


def test_declared_places_follow_and_vendored_twins_do_not(tmp_path):
    files = {
        "v.h": '#define ACME_VERSION "1.2.0"\n',
        "src/acme/x/__init__.py": '__version__ = "1.2.0"\n',
    }
    settings = """
[tool.tfplug.version]
files = ["v.h", "v.bzl"]
[tool.hatch.build]
exclude = ["v.bzl"]
"""
    project = pure_project(tmp_path / "p", settings, files={**files, "v.bzl": 'VERSION = "1.2.0"'})
    tree = sdists.unpack(release(project, NIGHTLY).files[1], tmp_path / "unpacked")
    assert (tree / "v.h").read_text() == '#define ACME_VERSION "1.2.0-dev20250131"\n'
    assert "dev20250131" in (tree / "src/acme/__init__.py").read_text()
    assert "dev20250131" not in (tree / "src/acme/x/__init__.py").read_text()


def test_an_sdist_that_would_rebuild_as_something_else_is_refused(tmp_path):
    setup = SETUP.format('name="acme", **{"version": ".".join("120")}')
    project = write(tmp_path, {**LITERAL, "setup.py": setup})
    message = str(failure(project, "stamp"))
    assert "because it would rebuild as acme 1.2.0." in message
    assert "sdist = false" in message


def test_an_sdist_from_elsewhere_is_left_out_only_by_the_setting(tmp_path):
    project = pure_project(tmp_path / "project", "[tool.tfplug.release]\nsdist = false")
    make_wheel(write(tmp_path / "built", {"acme-1.2.0.tar.gz": "unread"}), version="1.2.0")
    made = release(project, NIGHTLY, built=tmp_path / "built", smoke=False)
    assert [file.suffix for file in made.files] == [".whl"]
    assert "acme-1.2.0.tar.gz was left out, as sdist = false." in made.notes


def test_an_sdist_is_compared_with_its_wheels_before_either_is_published(project, tmp_path):
    built, channel = tmp_path / "built", tmp_path / "channel"
    make_wheel(built, version="1.2.0", headers=["Requires-Dist: numpy", "Requires-Dist: scipy"])
    make_sdist(built, headers=["Requires-Dist: numpy"])
    error = failure(project, "verify", Scheme.release(), built=built, smoke=False, publish=channel)
    assert "[differing-dependencies]" in str(error)
    assert not channel.exists()

    make_wheel(built, version="1.2.0", headers=["Requires-Dist: numpy", "Summary: Another"])
    made = release(project, Scheme.release(), built=built, smoke=False)
    assert sum("[differing-metadata]" in note for note in made.notes) == 1


def sdist_that_only_its_back_end_can_vouch_for(folder, name, requires=()):
    backend = f"""
import pathlib, shutil
{"".join(f"import {module};" for module in requires)}
def prepare_metadata_for_build_wheel(folder, *_, **__):
    pathlib.Path(folder, "a.dist-info").mkdir()
    shutil.copy("PKG-INFO", pathlib.Path(folder, "a.dist-info/METADATA"))
    return "a.dist-info"
"""
    pyproject = f"""
build-system = {{ requires = {list(requires)}, build-backend = "backend", backend-path = ["."] }}
project = {{ name = "{name}", dynamic = ["version", "dependencies"] }}
"""
    make_wheel(folder, name, "1.2.0")
    return make_sdist(folder, name, files={"pyproject.toml": pyproject, "backend.py": backend})


def test_an_sdist_from_elsewhere_needs_no_project(tmp_path):
    built = sdist_that_only_its_back_end_can_vouch_for(tmp_path / "built", "acme").parent
    assert len(release(tmp_path, NIGHTLY, built=built, smoke=False).files) == 2


def test_an_sdist_from_elsewhere_is_checked_with_the_sibling_that_was_given(tmp_path, monkeypatch):
    built = sdist_that_only_its_back_end_can_vouch_for(tmp_path / "built", "app", ["tool"]).parent
    make_wheel(built, "tool", "1.0")
    projects = [write(tmp_path / name, {"pyproject.toml": ""}) for name in ("app", "tool")]
    with LoopbackIndex(tmp_path / "index") as index:
        index.add("tool", "99.0")
        use_only(index, monkeypatch)
        release(projects, NIGHTLY, built=built, smoke=False)
    assert index.requests == []
