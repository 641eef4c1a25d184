"""Whole runs on pure projects, with real back ends, uv and pip."""

import json
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.pipeline import Manifest, StepError, release
from tensorflow_plugins_release.pipeline.pythons import Python
from tensorflow_plugins_release.pipeline.smoke import top_level_modules
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    failure,
    git,
    installed,
    member,
    pure_project,
    scripted_project,
    snapshot,
    use_only,
    write,
)
from tests.support.environments import find_python
from tests.support.index import LoopbackIndex, sha256
from tests.support.paths import ROOT
from tests.support.processes import run, tfplug, uv
from tests.support.wheels import make_wheel


def test_nightly_candidate_and_final_reach_pip(project, server, tmp_path):
    def picked(*options):
        target = tmp_path / f"site-{len(list(tmp_path.iterdir()))}"
        name = installed(f"{server.url}simple/", "acme", target, *options)
        version = run(sys.executable, "-Sc", "import acme; print(acme.__version__)", cwd=target)
        assert name == f"acme-{version.stdout.strip()}"
        return name

    def publish(*flags):
        return tfplug("release", *flags, "--publish", server.url, cwd=project)

    tfplug("version", "set", "1.1.0", cwd=project)
    commit(project, "v1.1.0")
    publish("--release")
    tfplug("version", "bump", "minor", cwd=project)
    commit(project)

    assert "uploaded" in publish("--nightly", "--date", "20250131").stdout
    assert (picked(), picked("--pre")) == ("acme-1.1.0", "acme-1.2.0.dev20250131")
    git(project, "tag", "v1.2.0rc1")
    publish("--release", "--suffix", "rc1")
    assert (picked(), picked("--pre")) == ("acme-1.1.0", "acme-1.2.0rc1")

    result = json.loads(
        publish("--release", "--json", "--from", *project.glob("dist/*rc1*")).stdout
    )
    assert result["uploaded"] == ["acme-1.2.0-py3-none-any.whl", "acme-1.2.0.tar.gz"]
    assert "build" not in result["manifest"]["tools"]
    assert picked() == picked("--pre") == "acme-1.2.0"
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=project / "dist").stdout.count("OK") == 8
    assert git(project, "status", "--porcelain") == ""


def test_the_checkout_is_untouched_and_the_same_commit_gives_the_same_bytes(project, tmp_path):
    commit(project)
    before = snapshot(project)
    made = release(project, NIGHTLY, output=tmp_path / "first")
    assert snapshot(project) == before

    umask = os.umask(0o077)
    try:
        git(tmp_path, "clone", project, "elsewhere")
        release(tmp_path / "elsewhere", NIGHTLY, output=tmp_path / "second")
    finally:
        os.umask(umask)
    assert snapshot(tmp_path / "first") == snapshot(tmp_path / "second")

    manifest = Manifest.read(made.output / "acme-1.2.0.dev20250131.manifest.json")
    assert manifest == made.manifest
    assert (manifest.commit, manifest.uncommitted_changes) == (
        git(project, "rev-parse", "HEAD"),
        False,
    )
    assert [file.sha256 for file in manifest.files] == list(map(sha256, made.files))
    assert {"build", "tensorflow-plugins", "uv"} == set(manifest.tools)
    assert all("hatchling" in packages for packages in manifest.build_environments.values())


def test_a_manifest_as_the_first_release_wrote_it_opens_whole():
    stored = Path(__file__).with_name("schema-1.manifest.json")
    added = {"smoke_skipped": False, "smoke_timeout": None, "released_with": []}
    added |= {"renamed_requirements": [], "earlier_runs": []}
    assert Manifest.read(stored).as_json() == json.loads(stored.read_bytes()) | added


def test_a_manifest_of_the_first_schema_still_opens(tmp_path):
    text = """{"schema": 1, "name": "acme", "version": "1.0", "scheme": "release", "commit": null,
      "uncommitted_changes": false, "source_date_epoch": 1, "fingerprint": "f", "tools": {},
      "build_environments": {}, "locks": {}, "inputs": {}, "added_later": 1,
      "files": [{"name": "a.whl", "size": 1, "sha256": "0", "smoke_tests": [], "added": 2}]}"""
    assert Manifest.read(write(tmp_path, {"m": text}) / "m").files[0].name == "a.whl"
    for old, new in [
        ('"schema": 1', '"schema": 2'),
        ("a.whl", "../a.whl"),
        ("null", "[]"),
        ("}", ""),
    ]:
        with pytest.raises(InputError, match=r"later tfplug|not a release manifest"):
            Manifest.read(write(tmp_path, {"m": text.replace(old, new)}) / "m")


@pytest.mark.parametrize(
    ("step", "settings", "files", "cause"),
    [
        ("build", "[tool.hatch.build.hooks.custom]", {"hatch_build.py": "1 / 0"}, "ZeroDivision"),
        ("verify", "[project.scripts]\nacme = 'acme:gone'", {}, 'does not define "gone"'),
        ("smoke", "", {"src/acme/__init__.py": "import packaging"}, "No module named 'packaging'"),
        (
            "smoke",
            "[tool.tfplug.release]\nsmoke-test = 'import acme; acme.f()'",
            {},
            "no attribute",
        ),
    ],
)
def test_a_failed_step_is_named_with_any_log_that_says_more(
    tmp_path, server, step, settings, files, cause
):
    project = pure_project(tmp_path / "project", settings, files=files)
    error = failure(project, step, publish=server.url)
    assert str(error).startswith(f"The {step} step failed.")
    assert cause in str(error)
    assert cause in error.log.read_text()
    ran_a_command = step != "verify"
    assert (str(error.log) in str(error)) == ran_a_command
    assert server.uploads == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "release: nowhere is not a folder.\n"),
        (["acme-1.0-py3-none-any.whl"], "already built to --from"),
        (["src"], "give them to --from"),
        (["--from", "README.md"], "README.md is neither a wheel (.whl) nor an sdist"),
        (["-o", "README.md/dist"], "release: README.md is not a folder. Give -o"),
    ],
)
def test_a_slip_is_explained_before_anything_is_built(project, arguments, message):
    error = tfplug("release", "--nightly", *arguments, cwd=project, status=2).stderr
    assert message in error
    assert "Building" not in error
    assert "Its log" not in error


def test_an_output_folder_that_cannot_be_written_is_refused_at_once(project, monkeypatch):
    # No mode keeps root out, and tests may run as root.
    monkeypatch.setattr(os, "access", lambda path, mode: path != project)
    with pytest.raises(InputError, match="a project cannot be written to"):
        release(project, NIGHTLY)


def test_a_damaged_sdist_fails_the_stamp_step_though_the_wheel_passes(project, wheel):
    sdist = write(wheel.parent, {"acme-1.2.0.tar.gz": "cut short"}) / "acme-1.2.0.tar.gz"
    assert "cannot be unpacked" in str(failure(project, "stamp", built=[wheel, sdist]))


def test_two_spellings_of_one_sdist_are_not_chosen_between(project, wheel):
    write(wheel.parent, {"acme-1.2.0.tar.gz": "one", "Acme-1.2.0.tar.gz": "another"})
    assert "differ. Give only the one" in str(failure(project, "check", built=wheel.parent))


def test_the_build_environment_comes_from_the_lock(tmp_path):
    settings = '[tool.tfplug.release]\nbuild-lock = "requirements_lock.txt"'
    project = pure_project(tmp_path, settings, files={"requirements.in": "hatchling==1.27.0\n"})
    assert "does not exist" in str(failure(project, "build"))
    tfplug("lock", cwd=project)
    lock = project / "requirements_lock.txt"
    made = release(project, NIGHTLY)
    assert "Generator: hatchling 1.27.0" in member(made.files[0], "/WHEEL")
    assert made.manifest.locks == {lock.name: sha256(lock)}
    shutil.rmtree(made.output)

    pyproject = project / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace('["hatchling"]', '["hatchling", "six"]'))
    assert "lacks a build requirement" in str(failure(project, "build"))
    lock.write_text(re.sub(r"sha256:\w{4}", "sha256:0000", lock.read_text()))
    assert "Hash mismatch" in str(failure(project, "build"))


def test_no_installer_is_ever_asked_for_the_toolkits_name(tmp_path, monkeypatch):
    backend = """
import pathlib, shutil, tensorflow_plugins_loader.support.errors
def build_wheel(folder, *_, **__):
    return pathlib.Path(shutil.copy(next(pathlib.Path().glob("*.whl")), folder)).name
"""
    pyproject = """
build-system = { requires = ["helper"], build-backend = "backend", backend-path = ["."] }
tool.tfplug.release = { sdist = false, smoke-test = "import tensorflow_plugins.cli" }
"""
    project = write(tmp_path / "project", {"pyproject.toml": pyproject, "backend.py": backend})
    make_wheel(project, headers=["Requires-Dist: helper"])
    with LoopbackIndex(tmp_path / "index", password="s3cret-word") as index:
        index.add("helper", "1.0", "TensorFlow_Plugins")
        index.add("tensorflow-plugins", "99.0")
        for name in ("importlib-metadata", "packaging", "platformdirs", "rich", "tomli", "tomlkit"):
            index.add(name, "99.0", files={})
        use_only(index, monkeypatch)
        release(project, NIGHTLY)
    assert "/simple/helper/" in index.requests
    assert not [path for path in index.requests if "tensorflow" in path]


@pytest.mark.parametrize("step", ["build", "smoke"])
def test_a_strangers_namesake_is_installed_for_neither_build_nor_test(tmp_path, monkeypatch, step):
    script = "make_wheel(folder, headers=['Requires-Dist: corp'])"
    settings = "smoke-test = \"import corp; assert corp.__version__ == '1.0'\""
    project = scripted_project(tmp_path / "p", script, settings, ["corp"] * (step == "build"))
    with LoopbackIndex(tmp_path / "ours") as ours, LoopbackIndex(tmp_path / "public") as public:
        ours.add("corp", "1.0")
        public.add("corp", "99.0")
        use_only(public, monkeypatch)
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", ours.url)
        message = str(failure(project, step))
        assert all(text in message for text in (ours.host, public.host, "--source"))
        tfplug("release", project, "--nightly", "--source", f"corp={ours.url}")
    assert not [path for path in public.requests if path.endswith(".whl")]


def test_builds_and_tests_see_no_upload_credentials(tmp_path, monkeypatch):
    code = "import os; assert not [n for n in os.environ if 'TWINE' in n or 'ID_TOKEN' in n]"
    files = {"src/acme/__init__.py": code}
    monkeypatch.setenv("TWINE_PASSWORD", "secret")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "secret")
    assert release(pure_project(tmp_path, files=files), NIGHTLY).manifest.files[0].smoke_tests


def test_a_build_sees_the_index_but_not_its_login(tmp_path, monkeypatch):
    script = "import os; make_wheel(folder, files={'seen.txt': repr(dict(os.environ))})"
    project = scripted_project(tmp_path / "project", script, requires=["tool"])
    with LoopbackIndex(tmp_path / "index", password="s3cret-word") as index:
        index.add("tool")
        use_only(index, monkeypatch)
        monkeypatch.setenv("UV_INDEX_OURS_PASSWORD", "s3cret-word")
        seen = member(release(project, NIGHTLY, smoke=False).files[0], "seen.txt")
    assert "s3cret" in os.environ["PIP_INDEX_URL"]
    assert "s3cret" not in seen
    assert index.host in seen


@pytest.mark.parametrize("where", ["UV_INDEX", "uv.toml", "sources", "sources and a lock"])
def test_uvs_own_settings_decide_what_is_built_with_and_tested(tmp_path, monkeypatch, where):
    check = "import corp; assert corp.__version__ == '1.0'"
    script = f"{check}; make_wheel(folder, headers=['Requires-Dist: corp'])"
    project, settings = tmp_path / "project", f'smoke-test = "{check}"\n'
    with LoopbackIndex(tmp_path / "ours") as ours, LoopbackIndex(tmp_path / "public") as public:
        ours.add("corp", "1.0")
        public.add("corp", "9.0")
        use_only(public, monkeypatch)
        monkeypatch.delenv("UV_NO_CONFIG")
        if where == "UV_INDEX":
            monkeypatch.setenv("UV_INDEX", ours.url)
        elif where == "uv.toml":
            write(project, {"uv.toml": f'[[index]]\nurl = "{ours.url}"'})
        else:
            if where == "sources and a lock":
                (wheel,) = ours.folder.glob("*.whl")
                write(project, {"tools.txt": f"corp==1.0 --hash=sha256:{sha256(wheel)}\n"})
                settings += 'build-lock = "tools.txt"'
            settings += f"""
[tool.uv]
sources.corp = [{{ index = "ours", marker = "sys_platform == '{sys.platform}'" }}]
index = [{{ name = "ours", url = "{ours.url}", explicit = true }}]
"""
        scripted_project(project, script, settings, ["corp"])
        made = json.loads(tfplug("release", project, "--nightly", "--json").stdout)["manifest"]
    assert list(made["build_environments"].values()) == [{"corp": "1.0"}]
    assert made["files"][0]["smoke_tests"]
    assert not [path for path in public.requests if path.endswith(".whl")]


def test_settings_for_the_users_own_runs_of_uv_pip_do_not_steer_ours(tmp_path, monkeypatch):
    with LoopbackIndex(tmp_path / "index") as index:
        here = "python_version >= '3.9' and os_name != 'nt'"
        index.add("corp", "1.0", f"new; {here}", "old; python_version < '3.9' or os_name == 'nt'")
        index.add("new")
        index.add("old")
        use_only(index, monkeypatch)
        monkeypatch.delenv("UV_NO_CONFIG")
        settings = """
[tool.uv.pip]
all-extras = true
no-deps = true
python-platform = "windows"
python-version = "3.8"
require-hashes = true
"""
        project = scripted_project(tmp_path / "project", "make_wheel(folder)", settings, ["corp"])
        made = release(project, NIGHTLY)
        assert list(made.manifest.build_environments.values()) == [{"corp": "1.0", "new": "1.0"}]

        monkeypatch.setenv("UV_REQUIRE_HASHES", "1")
        with pytest.raises(StepError, match="--require-hashes"):
            release(project, NIGHTLY)


def test_nothing_is_installed_into_the_target_of_uvs_settings(tmp_path, monkeypatch):
    with LoopbackIndex(tmp_path / "index") as index:
        index.add("corp", "1.0")
        use_only(index, monkeypatch)
        monkeypatch.delenv("UV_NO_CONFIG")
        settings = "[tool.uv.pip]\ntarget = 'layer'"
        project = scripted_project(tmp_path / "project", "make_wheel(folder)", settings, ["corp"])
        with pytest.raises(InputError, match='uv is set to use "target"'):
            release(project, NIGHTLY)
    assert not (project / "layer").exists()


def test_a_build_lock_is_installed_from_the_sources_of_its_extra(tmp_path, monkeypatch):
    with LoopbackIndex(tmp_path / "ours") as ours, LoopbackIndex(tmp_path / "public") as public:
        ours.add("corp", "1.0")
        public.add("corp", "9.0")
        use_only(public, monkeypatch)
        monkeypatch.delenv("UV_NO_CONFIG")
        settings = f"""build-lock = "requirements_lock.txt"
[project]
name = "acme"
version = "1.0"
optional-dependencies.cpu = ["corp"]
[tool.uv]
sources.corp = [{{ index = "ours", extra = "cpu" }}]
index = [{{ name = "ours", url = "{ours.url}", explicit = true }}]
"""
        project = scripted_project(tmp_path / "project", "make_wheel(folder)", settings, ["corp"])
        tfplug("lock", "--extra", "cpu", cwd=project)
        made = release(project, NIGHTLY, smoke=False)
    assert list(made.manifest.build_environments.values()) == [{"corp": "1.0"}]


def test_each_configured_python_builds_what_it_needs_and_tests_it(tmp_path):
    hook = """
import sys
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
class Hook(BuildHookInterface):
    def initialize(self, version, data):
        data["tag"] = f"cp3{sys.version_info[1]}-none-any"
"""
    pythons = [str(find_python(version)) for version in ("3.10", "3.13")]
    settings = f"[tool.tfplug.release]\npythons = {pythons}\n"
    shared = release(pure_project(tmp_path / "shared", settings), NIGHTLY).manifest
    assert [test["python"][:4] for test in shared.files[0].smoke_tests] == ["3.10", "3.13"]
    assert len(shared.build_environments) == 1

    settings += "[tool.hatch.build.hooks.custom]"
    own = release(pure_project(tmp_path / "own", settings, files={"hatch_build.py": hook}), NIGHTLY)
    assert [
        (f.name.split("-")[2], f.smoke_tests[0]["python"][:4]) for f in own.manifest.files[:2]
    ] == [
        ("cp310", "3.10"),
        ("cp313", "3.13"),
    ]


def test_repair_brings_other_libraries_along_but_never_tensorflows(tmp_path, monkeypatch):
    def compile_shared(name, source, *flags):
        output = tmp_path / name
        run(
            "cc",
            "-shared",
            "-fPIC",
            "-xc",
            "-",
            f"-Wl,-soname,{name}",
            "-o",
            output,
            *flags,
            input=source,
        )
        return output

    needed = ["libhelper.so", "libdriver.so", "libtensorflow_framework.so.2"]
    for name in needed:
        compile_shared(name, "int unused;")
    flags = [f"-L{tmp_path}", "-Wl,--no-as-needed", *(f"-l:{name}" for name in needed)]
    hook = """
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
class Hook(BuildHookInterface):
    def initialize(self, version, data):
        data.update(pure_python=False, infer_tag=True)
"""
    settings = """
[tool.hatch.build.hooks.custom]
[tool.tfplug.release]
manylinux = "manylinux_2_28"
repair-exclude = ["libdriver*"]
"""
    library = compile_shared("libacme.so", "int acme;", *flags).read_bytes()
    files = {"hatch_build.py": hook, "src/acme/libacme.so": library}
    project = pure_project(tmp_path / "p", settings, files=files)
    assert "libhelper.so" in str(failure(project, "repair"))

    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    made = release(project, NIGHTLY)
    assert "manylinux_2_28" in made.files[0].name
    with zipfile.ZipFile(made.files[0]) as wheel:
        brought = [name for name in wheel.namelist() if ".libs/lib" in name]
    assert [name.partition("-")[0] for name in brought] == ["acme.libs/libhelper"]
    assert "auditwheel" in made.manifest.tools


def test_chosen_imports_replace_the_default_ones(tmp_path):
    files = {"light.py": "", "heavy.py": "import a_driver"}
    wheel = make_wheel(tmp_path, version="1.2.0", files=files)
    assert "a_driver" in str(failure(pure_project(tmp_path / "p"), "smoke", built=wheel))
    project = pure_project(tmp_path / "p", '[tool.tfplug.release]\nsmoke-imports = ["light"]')
    assert release(project, NIGHTLY, built=wheel).files[0].exists()


def test_wheels_from_many_machines_are_gathered(tmp_path):
    project = pure_project(tmp_path / "project", '[tool.tfplug.stamp]\nnightly-name = "{name}-n"')
    for job, tag in enumerate(["py3-none-any", "py3-none-any", "py3-none-win_amd64"]):
        make_wheel(tmp_path / "jobs" / str(job), version="1.2.0", tag=tag)
    made = release(project, NIGHTLY, built=tmp_path / "jobs")
    assert {file.name: len(file.smoke_tests) for file in made.manifest.files} == {
        "acme_n-1.2.0.dev20250131-py3-none-any.whl": 1,
        "acme_n-1.2.0.dev20250131-py3-none-win_amd64.whl": 0,
    }
    assert any("win_amd64.whl was not smoke-tested" in note for note in made.notes)

    again = release(project, NIGHTLY, built=made.output, output=tmp_path / "again")
    assert again.manifest.files == made.manifest.files


def test_promotion_goes_by_the_manifest(project, tmp_path):
    candidate = release(commit(project), Scheme.release("rc1"), output=tmp_path / "rc")
    commit(project)
    final = {"scheme": Scheme.release(), "built": candidate.output}
    assert f"built from the commit {candidate.manifest.commit}" in str(
        failure(project, "check", **final)
    )
    git(project, "checkout", "HEAD~")
    with candidate.files[0].open("ab") as wheel:
        wheel.write(b"\0")
    assert "has changed since" in str(failure(project, "check", **final))


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path / "built", version="1.2.0")


def test_a_different_file_is_never_replaced_unasked(project, wheel):
    dist = write(project / "dist", {"acme-1.2.0.dev20250131-py3-none-any.whl": "mine", "notes": ""})
    before = snapshot(dist)
    with pytest.raises(StepError, match="replace it with --force"):
        release(project, NIGHTLY, built=wheel)
    assert snapshot(dist) == before
    made = release(project, NIGHTLY, built=wheel, force=True)
    assert {path.name for path in dist.iterdir()} == {
        *before,
        "SHA256SUMS",
        made.manifest.file_name,
    }
    assert "dev20250131" in member(made.files[0], "__init__.py")


def test_a_snapshot_is_not_held_to_pypis_rules(project, wheel):
    assert (
        release(project, Scheme.snapshot(), built=wheel).manifest.version == "1.2.0.dev0+selfbuilt"
    )


def test_two_at_once_take_turns(project, wheel):
    schemes = [NIGHTLY, Scheme.release("rc1")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda scheme: release(project, scheme, built=wheel), schemes))
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=project / "dist").stdout.count("OK") == 2


def test_a_full_disk_leaves_nothing(project, wheel):
    result = tfplug(
        *("release", project, "--nightly", "--from", wheel),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)),
        status=1,
    )
    assert "The stamp step failed" in result.stderr
    assert not (project / "dist").exists()


def test_a_killed_run_leaves_nothing_and_does_not_block_the_next(tmp_path, wheel):
    mark = tmp_path / "reached"
    code = f"import time; open('{mark}', 'x'); time.sleep(5)"
    project = pure_project(tmp_path / "project", f'[tool.tfplug.release]\nsmoke-test = "{code}"')
    command = [sys.executable, "-m", "tensorflow_plugins", "release", "--nightly", "--from", wheel]
    with subprocess.Popen(command, cwd=project, start_new_session=True) as process:
        while not mark.exists() and process.poll() is None:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (project / "dist").exists()
    assert release(pure_project(project), NIGHTLY, built=wheel).files[0].exists()


def test_sigterm_ends_the_compiler_that_the_back_end_started(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    hook = f"import subprocess; subprocess.run(['sh', '-c', 'exec sleep 600 > {fifo}'])"
    settings = "[tool.hatch.build.hooks.custom]"
    project = pure_project(tmp_path / "project", settings, files={"hatch_build.py": hook})
    command = [sys.executable, "-m", "tensorflow_plugins", "release", "--nightly"]
    with subprocess.Popen(command, cwd=project) as process, fifo.open() as compiler:
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
        assert select.select([compiler], [], [], 60)[0], "the compiler is still running"
        assert compiler.read() == ""
    assert not (project / "dist").exists()


def test_a_build_error_shows_the_compilers_message(tmp_path):
    script = """
import subprocess
Path("acme.c").write_text("int main() { return misspelt; }")
subprocess.run(["cc", "acme.c"])
print(*(f"cleaning {n}" for n in range(300)), sep="\\n", flush=True)
subprocess.run(["false", "x" * 3000], check=True)
"""
    lines = str(failure(scripted_project(tmp_path, script), "build")).splitlines()
    assert [line for line in lines if re.search(r"acme.c:1:\d+: error: .*misspelt", line)]
    assert "CalledProcessError" in lines[-2]
    assert len(lines) < 40
    assert max(map(len, lines)) < 500
    assert "\\n" not in "".join(lines)


def test_the_work_folder_adds_little_to_a_path(tmp_path):
    script = f"""
import os, sys
Path({str(tmp_path / "paths")!r}).write_text("\\n".join([os.getcwd(), sys.prefix, str(folder)]))
make_wheel(folder)
"""
    release(scripted_project(tmp_path / ("long-name" * 10), script), NIGHTLY, smoke=False)
    cache = os.environ["TF_PLUGINS_CACHE_DIR"]
    paths = (tmp_path / "paths").read_text().splitlines()
    assert max(len(os.path.relpath(path, cache)) for path in paths) <= 70


def test_a_python_in_the_projects_range_is_found_even_if_pyenv_has_not_activated_it(
    tmp_path, monkeypatch
):
    wanted = "3.13" if sys.version_info < (3, 13) else "3.10"
    folder = tmp_path / "pyenv/versions" / f"{wanted}.0/bin"
    folder.mkdir(parents=True)
    (folder / "python3").symlink_to(find_python(wanted))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    table = f'[project]\nname = "acme"\nversion = "1.0"\nrequires-python = "=={wanted}.*"'
    project = scripted_project(tmp_path / "project", "make_wheel(folder)", table)
    made = release(project, NIGHTLY).manifest
    assert made.files[0].smoke_tests[0]["python"].startswith(f"{wanted}.")


@pytest.mark.wide
def test_debians_own_python_makes_a_release(project, tmp_path):
    """Debian 12 has 3.11.2, whose tarfile lacks the extraction filters."""
    uv("venv", "--python", "/usr/bin/python3", tmp_path / "tools")
    uv("pip", "install", "--python", tmp_path / "tools", f"{ROOT}[release]")
    result = run(tmp_path / "tools/bin/tfplug", "release", "--nightly", cwd=project)
    assert ".tar.gz" in result.stdout


def test_which_modules_are_imported():
    paths = ["a/__init__.py", "a/b.py", "c.py", "_d.py", "tests/__init__.py", "a.libs/x.py"]
    paths += ["ns/e/__init__.py", "ns/e/f.py", "g.cpython-311-x86_64-linux-gnu.so", "h/libh.so"]
    assert top_level_modules(paths) == ["a", "c", "g", "ns.e"]


@pytest.mark.wide
def test_this_project_makes_its_own_nightly(tmp_path):
    made = release(ROOT, NIGHTLY, output=tmp_path)
    assert made.manifest.name == "tensorflow-plugins"
    assert made.manifest.files[0].smoke_tests


def test_two_interpreters_of_one_version_are_not_chosen_between(project, wheel, tmp_path):
    other = tmp_path / "other"
    run(sys.executable, "-m", "venv", "--copies", "--without-pip", other)
    error = failure(project, "check", built=wheel, pythons=[sys.executable, f"{other}/bin/python"])
    assert f"{other}/bin/python are both Python" in str(error)
    same = [sys.executable, Python.running().name]
    assert (
        len(release(project, NIGHTLY, built=wheel, pythons=same).manifest.files[0].smoke_tests) == 1
    )


def test_a_free_threaded_python_has_its_own_build_environment(tmp_path, monkeypatch):
    usual = replace(Python.running(), tags=("py3-none-win32",))
    free = replace(usual, free_threaded=True, tags=("py3-none-win_amd64",))
    monkeypatch.setattr(Python, "find", {"usual": usual, "free": free}.get)
    script = f"""
first = Path({str(tmp_path / "first")!r})
make_wheel(folder, tag="py3-none-win_amd64" if first.exists() else "py3-none-win32")
first.touch()
"""
    project = scripted_project(tmp_path / "project", script)
    made = release(project, NIGHTLY, pythons=["usual", "free"], smoke=False)
    assert list(made.manifest.build_environments) == [usual.version, f"{usual.version}t"]
