"""`--tensorflow`, with small stand-ins for TensorFlow. The real one is in tests/authoring."""

import sys
import zipfile

import pytest

from tensorflow_plugins_loader.runtime.flavours import usual_flavour
from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.pipeline.settings import TensorFlowChoice
from tests.pipeline.projects import NIGHTLY, failure, member, scripted_project, use_only, write
from tests.support.environments import find_python
from tests.support.index import LoopbackIndex, sha256
from tests.support.processes import tfplug, uv
from tests.support.templates import compile_library

FLAVOUR = usual_flavour()
SCRIPT = """
from stand_in import __version__ as version
assert not version.startswith("2.20"), "no such header"
files = {
    "acme/__init__.py": "",
    "acme/plugin.toml": 'libraries = ["libacme.so"]',
    "acme/libacme.so": Path("library").read_bytes() + version.encode(),
    "{dist_info}/entry_points.txt": "[tensorflow_plugins]\\nacme = acme",
}
make_wheel(folder, files=files, tag="py3-none-manylinux_2_17_x86_64")
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    with LoopbackIndex(tmp_path / "index") as index:
        for version in ("2.18.0", "2.18.1", "2.20.0", "2.22.1"):
            files = {"stand_in.py": f"__version__ = '{version}'"}
            index.add(FLAVOUR, version, f"numpy<{version[2:4]}", files=files)
        for version in ("17", "21"):
            index.add("numpy", version)
        for name in ("packaging", "platformdirs", "rich", "tomli", "tomlkit"):
            index.add(name, "99.0", files={})
        use_only(index, monkeypatch)
        yield index


def op_project(folder, settings=""):
    settings += "\nsmoke-imports = ['stand_in']"
    project = scripted_project(folder, SCRIPT, settings, [f"{FLAVOUR}==2.22.*"])
    return write(project, {"library": compile_library("int op;", language="c").read_bytes()})


def smoked_on(made):
    return [test["tensorflow"] for test in made.manifest.files[0].smoke_tests]


def test_one_wheel_has_a_tested_build_for_each(tmp_path, index):
    made = release(op_project(tmp_path / "p", 'tensorflows = ["2.18", "2.22"]'), NIGHTLY)
    (wheel,) = made.files
    assert member(wheel, "plugin.toml").count("[[builds]]") == 2
    assert sorted(smoked_on(made)) == [f"{FLAVOUR}==2.18.1", f"{FLAVOUR}==2.22.1"]
    environments = made.manifest.build_environments.values()
    assert [packages["numpy"] for packages in environments] == ["17", "21"]


def test_with_no_scheme_the_version_stays(tmp_path, index):
    project = op_project(tmp_path / "p")
    printed = tfplug("release", "--tensorflow", "2.18", "--no-smoke-test", cwd=project).stdout
    assert printed.startswith("Made acme 1.0 in dist")


def test_what_plain_uv_has_cached_is_not_downloaded_again(tmp_path, index):
    def downloads():
        return [path for path in index.requests if "tensorflow" in path and path.endswith(".whl")]

    place = ["--python", sys.executable, "--target", tmp_path / "plain"]
    uv("pip", "install", *place, "--default-index", index.url, f"{FLAVOUR}==2.18.1")
    assert len(downloads()) == 1
    release(op_project(tmp_path / "p"), NIGHTLY, tensorflows=["2.18"])
    assert len(downloads()) == 1


def test_one_prebuilt_library_is_not_the_build_for_two_versions(tmp_path, index):
    project = op_project(tmp_path / "p")
    write(project, {"script.py": SCRIPT.replace(" + version.encode()", "")})
    message = str(failure(project, "join", tensorflows=["2.18", "2.22"]))
    assert "acme/libacme.so is the same file in the builds for" in message
    assert "before-build" in message


def test_before_build_runs_with_each_tensorflow(tmp_path, index):
    command = "python -c 'import stand_in; print(stand_in.__version__)' >> library"
    project = op_project(tmp_path / "p", f'before-build = "{command}"')
    write(project, {"script.py": SCRIPT.replace(" + version.encode()", "")})
    made = release(project, NIGHTLY, tensorflows=["2.18", "2.22"], smoke=False)
    with zipfile.ZipFile(made.files[0]) as wheel:
        libraries = [wheel.read(name) for name in wheel.namelist() if name.endswith(".so")]
    original = (project / "library").read_bytes()
    assert set(libraries) == {original + b"2.18.1\n", original + b"2.22.1\n"}


def test_the_flavour_that_was_installed_is_the_one_reported(tmp_path, index):
    index.add("tensorflow-aarch64", "2.18.1", files={"stand_in.py": ""})
    script = SCRIPT.replace("tag=", "headers=['Requires-Dist: tensorflow-aarch64'], tag=")
    project = write(op_project(tmp_path / "p", 'smoke-test = "1 / 0"'), {"script.py": script})
    message = str(failure(project, "smoke", tensorflows=["2.18"]))
    assert "with tensorflow-aarch64==2.18.1 (exit" in message

    write(op_project(project), {"script.py": script})
    printed = tfplug("release", "--tensorflow", "2.18", cwd=project)
    assert "passed on Python" in printed.stdout
    assert " with tensorflow-aarch64==2.18.1\n" in printed.stdout
    assert f"with {FLAVOUR}==" not in printed.stdout + printed.stderr


def test_the_lock_holds_all_but_the_chosen_tensorflow(tmp_path, index):
    project = op_project(tmp_path / "p", 'build-lock = "tools.txt"')
    pins = {FLAVOUR: "2.22.1", "numpy": "21", "rich": "99.0"}
    wheels = {name: next(index.folder.glob(f"{name[:4]}*-{pins[name]}-*")) for name in pins}
    lock = (f"{name}=={pins[name]} --hash=sha256:{sha256(wheels[name])}\n" for name in pins)
    write(project, {"tools.txt": "".join(lock)})
    made = release(project, NIGHTLY, tensorflows=["2.18.0"], smoke=False)
    (packages,) = made.manifest.build_environments.values()
    assert packages == {FLAVOUR: "2.18.0", "numpy": "17", "rich": "99.0"}
    assert not [path for path in index.requests if "2.22.1" in path]


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("2.20", r"with TensorFlow 2.20 (exit status 1)"),
        ("2.99", f"{FLAVOUR}==2.99.* could not be installed"),
    ],
)
def test_a_failing_build_names_its_tensorflow(tmp_path, index, version, cause):
    error = failure(op_project(tmp_path / "p"), "build", tensorflows=["2.18", version])
    assert cause in str(error)


def test_a_failing_smoke_test_names_its_tensorflow(tmp_path, index):
    check = "import stand_in; assert stand_in.__version__ < '2.22'"
    project = op_project(tmp_path / "p", f'smoke-test = "{check}"')
    error = failure(project, "smoke", tensorflows=["2.18", "2.22"])
    assert f"with {FLAVOUR}==2.22.1 (exit" in str(error)


def test_builds_from_separate_machines_are_joined_and_none_may_be_missing(tmp_path, index):
    project = op_project(tmp_path / "p", 'tensorflows = ["2.18", "2.22"]')
    for version in ("2.18", "2.22"):
        flags = ["--tensorflow", version, "--no-smoke-test", "-o", tmp_path / "jobs" / version]
        tfplug("release", project, "--nightly", "--date", "20250131", *flags)
    error = failure(project, "join", built=tmp_path / "jobs/2.18")
    assert "has no build for TensorFlow 2.22" in str(error)

    made = release(project, NIGHTLY, built=tmp_path / "jobs")
    assert len(made.files) == 1
    assert len(smoked_on(made)) == len(made.manifest.inputs) == 2


@pytest.mark.wide
def test_a_tensorflow_is_tested_on_the_pythons_that_it_supports(tmp_path, index):
    index.add(
        FLAVOUR, "2.15.1", files={"stand_in.py": "__version__ = '2.15.1'"}, tag="cp310-none-any"
    )
    project, pythons = op_project(tmp_path / "p"), [str(find_python(v)) for v in ("3.10", "3.13")]
    made = release(
        project, NIGHTLY, pythons=pythons, tensorflows=["2.15", "2.22"], output=tmp_path / "o"
    )
    assert len(smoked_on(made)) == 3
    assert f"{FLAVOUR}==2.15.1 does not install on Python 3.13." in made.notes
    error = failure(project, "smoke", pythons=pythons[1:], built=made.output)
    assert "Add a Python that it supports" in str(error)


@pytest.mark.parametrize(
    ("text", "claim", "is_met"),
    [
        ("2.18", "tensorflow-cpu==2.18.1", True),
        ("2.1", "tensorflow-cpu==2.18.1", False),
        ("2.18.0", "tensorflow-cpu==2.18.1", False),
        ("tensorflow==2.18.*", "tensorflow-cpu==2.18.1", False),
        ("tf-nightly-cpu", "tf-nightly-cpu==2.23.0.dev20270101", True),
        ("2.18", ">=2.17,<2.19", True),
        ("2.22", "==2.18.*", False),
    ],
)
def test_which_build_meets_a_choice(text, claim, is_met):
    assert TensorFlowChoice.parse(text).is_met_by(claim) is is_met


def test_an_index_that_fails_is_not_taken_for_an_unsupported_python(tmp_path, index, monkeypatch):
    project, pythons = op_project(tmp_path / "p"), [str(find_python(v)) for v in ("3.10", "3.13")]
    built = release(project, NIGHTLY, tensorflows=["2.18"], smoke=False, output=tmp_path / "o")
    failures = iter([503])
    index.replies[f"/simple/{FLAVOUR}/"] = lambda handler: (
        handler.send(503) if next(failures, None) else False
    )
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    message = str(failure(project, "smoke", pythons=pythons, built=built.output))
    assert "503" in message
    assert "Add a Python" not in message
