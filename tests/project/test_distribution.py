"""The toolkit as users get it: built, installed outside the checkout, and uninstalled."""

import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.support.environments import Environment
from tests.support.paths import ROOT, SOURCE_ROOTS
from tests.support.processes import run, uv
from tests.support.templates import template_example, template_wheel
from tests.support.wheels import make_wheel

PACKAGES = ["tensorflow_plugins", "tensorflow_plugins_release", "tensorflow_plugins_loader"]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the files here that git does not ignore."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def built(checkout, tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("built")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, checkout)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


def tracked(folder):
    return set(run("git", "ls-files", cwd=folder).stdout.splitlines())


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_the_wheel_holds_the_packages_the_start_up_files_and_the_cmake_package(checkout, built):
    expected = {"tensorflow_plugins.pth", "tensorflow_plugins.start"}
    for root, package in zip(SOURCE_ROOTS, PACKAGES, strict=True):
        folder = checkout / root.relative_to(ROOT) / package
        expected |= {f"{package}/{name}" for name in tracked(folder)}
    shared = f"{built[1].name.partition('-py3')[0]}.data/data/share/cmake/tensorflow_plugins"
    expected |= {f"{shared}/{name}" for name in tracked(checkout / "tensorflow_plugins" / "cmake")}
    with zipfile.ZipFile(built[1]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_sdist_holds_the_whole_repository(checkout, built):
    with tarfile.open(built[0]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == {*tracked(checkout), "PKG-INFO"}


@pytest.mark.wide
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_works_and_leaves_nothing_behind(
    source, checkout, built, tensorflow, tmp_path
):
    uv("venv", "--seed", "--python", tensorflow.python, tmp_path / "environment")
    environment = Environment(tmp_path / "environment")
    tfplug = environment.python.with_name("tfplug")
    pip = ["-m", "pip", "--quiet"]
    environment.run(*pip, "install", built[1])
    environment.run(*pip, "uninstall", "--yes", "tensorflow-plugins")
    dependencies_only = files_in(environment.prefix)
    assert not [path for path in dependencies_only if "tensorflow" in path.name]
    environment.run(*pip, "install", built[1] if source == "wheel" else f"git+{checkout.as_uri()}")

    make_wheel(tmp_path / "dist")
    run(tfplug, "stamp", "dist", "--version", "2.0", "-o", "stamped", cwd=tmp_path)
    assert (tmp_path / "stamped" / "acme-2.0-py3-none-any.whl").is_file()
    run(tfplug, "new", "acme", "--kind", "ops", cwd=tmp_path)
    assert run(tfplug, "version", cwd=tmp_path / "acme").stdout == "0.1.0\n"
    for command in (["verify", "../dist"], ["lock"], ["compat", "acme"], ["release", "--nightly"]):
        assert "[release] extra" in run(tfplug, *command, cwd=tmp_path / "acme", status=2).stderr

    borrowed = environment.site / "borrowed.pth"
    borrowed.write_text(f"{tensorflow.site}\n")
    environment.run(*pip, "install", template_wheel("device", tensorflow))
    environment.run("-c", template_example("device"))
    where = "import sys; print(sys.modules['tensorflow_plugins_loader'].__file__)"
    assert environment.run("-c", where).stdout.startswith(str(environment.site))
    for command in ("list", "doctor", "flags"):
        run(tfplug, command, cwd=tmp_path)

    borrowed.unlink()
    environment.run(*pip, "uninstall", "--yes", "tensorflow-plugins", "acme-device")
    assert files_in(environment.prefix) == dependencies_only
    assert environment.run("-c", "pass").stderr == ""
