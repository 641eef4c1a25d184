"""New plugin projects, released with no settings of their own, on real TensorFlow."""

import re
import zipfile

import pytest

from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.project.version import bump_version
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import NIGHTLY, commit, git, installed, snapshot
from tests.support.environments import Environment, Installation, find_python
from tests.support.index import isolated
from tests.support.paths import ROOT
from tests.support.processes import run, uv
from tests.support.templates import edit_project, template_example
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.wide


def test_a_native_template_as_nightly_candidate_and_final(tmp_path, server):
    def picked(*options):
        target = tmp_path / f"site-{len(list(tmp_path.iterdir()))}"
        return installed(f"{server.url}simple/", "acme-device", target, *options)

    project = commit(new_project("acme-device", "device", tmp_path), "v0.1.0")
    make_wheel(server.folder, "acme-device", "0.1.0")
    bump_version("minor", project)
    commit(project)

    nightly = release(project, NIGHTLY, publish=server.url)
    wheel = nightly.manifest.files[0]
    assert "manylinux" in wheel.name
    assert wheel.smoke_tests[0]["tensorflow"].startswith("tensorflow")
    assert not [n for n in zipfile.ZipFile(nightly.files[0]).namelist() if "libtensorflow" in n]
    assert (picked(), picked("--pre")) == ("acme_device-0.1.0", "acme_device-0.2.0.dev20250131")

    git(project, "tag", "v0.2.0rc1")
    candidate = release(project, Scheme.release("rc1"), publish=server.url)
    assert (picked(), picked("--pre")) == ("acme_device-0.1.0", "acme_device-0.2.0rc1")
    # The two builds were of one commit, so the compiler's output is the same.
    assert library(nightly.files[0]) == library(candidate.files[0])

    final = release(project, Scheme.release(), built=candidate.files, publish=server.url)
    assert final.manifest.files[0].smoke_tests
    assert picked() == picked("--pre") == "acme_device-0.2.0"

    user = Environment.create(tmp_path / "user", Installation.running())
    user.run("-m", "pip", "install", "-i", f"{server.url}simple/", "acme-device", env=isolated())
    check = "import acme_device; assert acme_device.__version__ == '0.2.0'"
    user.run("-c", f"{template_example('device')}\n{check}")


def test_the_lock_chooses_tensorflows_dependencies_for_the_smoke_test(tmp_path):
    project = new_project("acme", "python", tmp_path / "with spaces")
    lock = (project / "requirements_lock.txt").read_text()
    (pinned,) = re.findall(r"^numpy==(\S+) ; python_full_version >= ", lock, re.MULTILINE)
    check = f"smoke-test = \"import numpy; assert numpy.__version__ == '{pinned}'\""
    edit_project(project, {"pyproject.toml": ("build-lock =", f"{check}\nbuild-lock =")})
    pythons = [str(find_python("3.12"))]

    made = release(project, Scheme.release("rc1"), pythons=pythons)
    promoted = release(project, Scheme.release(), pythons=pythons, built=made.files)
    for result in (made, promoted):
        assert result.manifest.files[0].smoke_tests[0]["python"].startswith("3.12.")


def library(wheel):
    return zipfile.ZipFile(wheel).read("acme_device/libacme_device.so")


def test_a_plugin_that_does_not_load_is_not_released(tmp_path):
    project = new_project("acme-ops", "ops", tmp_path)
    (project / "native/more.cc").write_text("void absent(); int used = (absent(), 1);\n")
    before = snapshot(project)
    with pytest.raises(StepError, match=r"(?s)smoke step failed.*acme-ops.*absent"):
        release(project, NIGHTLY)
    assert snapshot(project) == before


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_toolkit_passes_itself_on_to_another_python(tmp_path, source):
    if source == "wheel":
        uv("build", "--wheel", ROOT, "-o", tmp_path)
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        url = f"git+{ROOT.as_uri()}@{git(ROOT, 'rev-parse', 'HEAD')}"
    tools = tmp_path / "tools"
    uv("venv", "--python", find_python("3.13"), tools)
    uv("pip", "install", "--python", tools, f"tensorflow-plugins[release] @ {url}")

    run(tools / "bin/tfplug", "new", "acme", "--kind", "python", cwd=tmp_path)
    flags = ["--nightly", "--python", find_python("3.11")]
    result = run(tools / "bin/tfplug", "release", "acme", *flags, cwd=tmp_path)
    assert "passed on Python 3.11" in result.stdout
    assert "with tensorflow" in result.stdout
