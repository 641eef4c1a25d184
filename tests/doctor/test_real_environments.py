"""Healthy environments pass, and the faults that only a real TensorFlow shows are found."""

import shutil

import pytest

from tensorflow_plugins.doctor import diagnose
from tests.doctor import healthy_environments
from tests.doctor.healthy_environments import create
from tests.support.environments import Installation
from tests.support.processes import run

pytestmark = pytest.mark.wide


def imported_by_a_pass(environment):
    diagnosis = diagnose(environment.prefix)
    assert diagnosis.problems == ()
    return set(diagnosis.imported)


def test_one_of_150_distributions():
    environment = healthy_environments.large()
    assert len(list(environment.site.glob("*.dist-info"))) >= 150
    assert imported_by_a_pass(environment) > {"tensorflow-cpu", "tensorflow-text", "duckdb"}


def test_one_from_conda():
    assert imported_by_a_pass(Installation.of("conda:2.18")) > {"tensorflow", "numpy", "h5py"}


def test_one_on_python_3_9_until_it_asks_for_the_legacy_keras(tmp_path, monkeypatch):
    environment = create(tmp_path / "environment", "3.9", "tensorflow-cpu==2.18.1")
    assert imported_by_a_pass(environment) > {"tensorflow-cpu", "tensorflow-io-gcs-filesystem"}

    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    (finding,) = diagnose(environment.prefix, only=["tensorflow-cpu"]).findings
    assert (finding.checks, finding.requirements) == (("use tf.keras",), ("tf-keras",))


def test_one_without_tensorflow_and_then_stripped_as_for_an_image(tmp_path):
    packages = ["pandas==2.3.3", "scikit-learn==1.7.2", "pillow==12.0.0", "flask==3.1.2"]
    environment = create(tmp_path / "environment", "3.11", *packages)
    whole = imported_by_a_pass(environment)
    assert whole > {"pandas", "scikit-learn", "pillow", "flask"}

    for pattern in ("tests", "include", "licenses", "*.pyi", "*.pxd", "*.pyx", "*.a", "*.md"):
        for path in list(environment.site.rglob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for library in environment.site.glob("pandas/**/*.so"):
        # Into a new file, since the old is a hard link into uv's cache.
        run("strip", "-o", tmp_path / "stripped", library)
        (tmp_path / "stripped").replace(library)
    next(environment.site.glob("pillow-*.dist-info")).joinpath("RECORD").unlink()

    assert imported_by_a_pass(environment) >= whole


def test_a_cuda_library_that_tensorflow_installed_and_cannot_find(tmp_path, monkeypatch):
    # Of the extra and-cuda, only the wheel at fault and those that it links against.
    wheels = ["tensorflow==2.21.0", "nvidia-cusolver-cu12==11.7.5.82"]
    environment = create(tmp_path / "environment", "3.11", *wheels)

    (finding,) = diagnose(environment.prefix, only=["tensorflow"]).findings

    folder = environment.site / "nvidia" / "cusolver" / "lib"
    assert finding.cause == "cuda-library"
    assert f"Add {folder} to LD_LIBRARY_PATH" in finding.message
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    assert diagnose(environment.prefix, only=["tensorflow"]).ok
