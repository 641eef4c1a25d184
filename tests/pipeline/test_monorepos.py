"""Several projects in one release."""

import tarfile

import pytest

from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    failure,
    member,
    scripted_project,
    use_only,
    write,
)
from tests.support.index import LoopbackIndex
from tests.support.processes import tfplug
from tests.support.wheels import make_wheel

LISTED = '[tool.tfplug.release]\nprojects = ["packages/*"]\n'


def monorepo(root, settings=LISTED):
    """acme-core at 1.44.0, and acme-sdk at 0.66b0.dev0, which pins it."""
    projects = {"core": ("1.44.0", []), "sdk": ("0.66b0.dev0", ["acme-core == 1.44.0"])}
    for name, (version, dependencies) in projects.items():
        pyproject = f"""
[build-system]
requires = ["flit-core"]
build-backend = "flit_core.buildapi"

[project]
name = "acme-{name}"
version = "{version}"
description = "A part"
dependencies = {dependencies}
"""
        code = "import acme_core\n" * bool(dependencies)
        write(root / "packages" / name, {"pyproject.toml": pyproject, f"acme_{name}.py": code})
    return write(root, {"pyproject.toml": settings})


def wheels(folder, core="1.44.0", sdk="0.66b0.dev0", requires=True):
    make_wheel(folder, "acme-core", core)
    headers = [f"Requires-Dist: acme-core=={core}"] * requires
    make_wheel(folder, "acme-sdk", sdk, {"acme_sdk.py": "import acme_core"}, headers=headers)
    return folder


def test_each_project_has_its_own_version_and_pins_follow(tmp_path):
    root = commit(monorepo(tmp_path, settings=""), "v1.43.0")
    flags = ["--nightly", "--date", "20250131"]
    printed = tfplug("release", "sdk", "core", *flags, cwd=root / "packages").stdout
    assert printed.count("passed on Python") == 2
    assert "Made acme-core 1.44.0.dev20250131 from commit" in printed

    dist, pin = root / "packages/dist", "acme-core == 1.44.0.dev20250131"
    assert pin in member(dist / "acme_sdk-0.66b0.dev20250131-py2.py3-none-any.whl", "/METADATA")
    with tarfile.open(dist / "acme_sdk-0.66b0.dev20250131.tar.gz") as sdist:
        for name in ("PKG-INFO", "pyproject.toml"):
            assert pin in sdist.extractfile(f"acme_sdk-0.66b0.dev20250131/{name}").read().decode()
    assert len(list(dist.glob("*.manifest.json"))) == 2


def test_listed_projects_take_the_roots_settings_and_fresh_siblings(tmp_path, monkeypatch):
    settings = f"""{LISTED}smoke-test = "import acme_core; assert 'dev' in acme_core.__version__"
[tool.tfplug.stamp]
nightly-name = "{{name}}-nightly"
"""
    root = monorepo(tmp_path / "root", settings)
    with LoopbackIndex(tmp_path / "index") as index:
        index.add("acme-core-nightly", "1.44.0.dev20250131", files={})
        use_only(index, monkeypatch)
        made = release(root, NIGHTLY, built=wheels(tmp_path / "built"))
        again = release(root, NIGHTLY, built=made.output, output=tmp_path / "again", smoke=False)
    assert [(m.name, m.version) for m in made.manifests] == [
        ("acme-core-nightly", "1.44.0.dev20250131"),
        ("acme-sdk-nightly", "0.66b0.dev20250131"),
    ]
    assert [file.name for file in again.files] == [file.name for file in made.files]
    assert index.requests == []

    final = release(
        root, Scheme.release(), built=made.output, output=tmp_path / "final", smoke=False
    )
    assert [manifest.name for manifest in final.manifests] == ["acme-core", "acme-sdk"]
    assert "Requires-Dist: acme-core==1.44.0\n" in member(final.files[1], "/METADATA")


def test_an_undeclared_sibling_fails_the_smoke_test(tmp_path):
    built = wheels(tmp_path / "built", requires=False)
    error = failure(monorepo(tmp_path / "root"), "smoke", built=built)
    assert "No module named 'acme_core'" in str(error)


def test_files_from_elsewhere_must_be_of_exactly_these_projects(tmp_path):
    root, built = monorepo(tmp_path / "root"), wheels(tmp_path / "built")
    assert "no wheel of acme-sdk" in str(failure(root, "check", built=list(built.glob("*core*"))))
    make_wheel(built, "other")
    assert "is of none of the projects" in str(failure(root, "check", built=built))


@pytest.mark.parametrize(
    ("tag", "scheme", "fault"),
    [
        ("v1.44.0", Scheme.release(), None),
        ("v1.45.0", Scheme.release(), "tagged v1.45.0, but the release would be 1.44.0"),
        ("v1.44.0", NIGHTLY, "If the tag is not of acme-core, set its tag-prefix."),
    ],
)
def test_shared_tags_must_fit_one_of_the_projects(tmp_path, tag, scheme, fault):
    root, built = commit(monorepo(tmp_path / "root"), tag), wheels(tmp_path / "built")
    if fault:
        assert fault in str(failure(root, "check", scheme, built=built))
    else:
        made = release(root, scheme, built=built, smoke=False)
        assert [manifest.version for manifest in made.manifests] == ["1.44.0", "0.66"]


def test_a_build_requirement_on_a_sibling_is_met_by_its_fresh_wheel(tmp_path, monkeypatch):
    scripted_project(tmp_path / "app", "import tool; make_wheel(folder, 'app')", requires=["tool"])
    scripted_project(tmp_path / "tool", "make_wheel(folder, 'tool')")
    with LoopbackIndex(tmp_path / "index") as index:
        index.add("tool", "99.0")
        use_only(index, monkeypatch)
        made = release([tmp_path / "app", tmp_path / "tool"], NIGHTLY, smoke=False)
    assert list(made.manifest.build_environments.values()) == [{"tool": "1.0"}]


def test_an_interrupted_upload_of_several_projects_is_finished(tmp_path, server):
    root, built = monorepo(tmp_path / "root"), wheels(tmp_path / "built")
    first = release(root, NIGHTLY, built=built, smoke=False)
    second = release(root, NIGHTLY, built=built, smoke=False, publish=server.url)
    assert second.manifests == first.manifests
    assert "Nothing was rebuilt" in second.notes[0]
    assert server.names == [file.name for file in first.files]

    (first.output / first.manifests[1].file_name).unlink()
    assert release(root, NIGHTLY, built=built, smoke=False, publish=server.url).files == first.files


def with_settings(project, settings):
    with (project / "pyproject.toml").open("a") as file:
        file.write(settings)


def test_the_roots_tag_prefix_is_a_default(tmp_path):
    root = commit(monorepo(tmp_path / "root", f'{LISTED}tag-prefix = "acme/v"'), "acme/v1.45.0")
    error = failure(root, "check", Scheme.release(), built=wheels(tmp_path / "built"))
    assert "tagged acme/v1.45.0, but the release would be 1.44.0" in str(error)


@pytest.mark.parametrize(
    ("own", "passes"), [('target = "pypi"', False), ('ignore = ["shared-file"]', False), ("", True)]
)
def test_the_roots_verify_settings_serve_a_project_that_has_none(tmp_path, own, passes):
    root = monorepo(tmp_path / "root", f'{LISTED}[tool.tfplug.verify]\ntarget = "private"')
    with_settings(root / "packages/core", f"[tool.tfplug.verify]\n{own}")
    built = wheels(tmp_path / "built")
    make_wheel(built, "acme-core", "1.44.0", headers=["Classifier: Private :: Do Not Upload"])
    if passes:
        assert release(root, NIGHTLY, built=built, smoke=False).files
    else:
        assert "Private :: Do Not Upload" in str(failure(root, "verify", built=built, smoke=False))


def test_projects_with_different_verify_settings_are_still_compared(tmp_path):
    root, built = monorepo(tmp_path / "root"), wheels(tmp_path / "built")
    make_wheel(built, "acme-core", "1.44.0", {"acme_sdk.py": ""})
    with_settings(root / "packages/core", "[tool.tfplug.verify]\nsize-limit = 200\n")
    assert "[shared-file]" in str(failure(root, "verify", built=built, smoke=False))
    with_settings(root / "packages/core", 'ignore = ["shared-file"]')
    assert release(root, NIGHTLY, built=built, smoke=False).files
