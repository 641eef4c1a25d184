"""`tfplug new`, `tfplug flags`, the templates and the pytest fixtures."""

import io
import json
import shutil
import sys
import zipfile
from contextlib import redirect_stderr

import numpy as np
from cookiecutter.main import cookiecutter

from benchmarks.measure import BIN, Sample, call, command, compare
from tensorflow_plugins.flags import build_flags
from tensorflow_plugins.scaffold import TEMPLATES, new_project
from tensorflow_plugins.testing.fixtures import (
    check_device,
    check_filesystem,
    check_gradient,
    run_with_plugin,
)
from tests.support.environments import Installation
from tests.support.templates import template_wheel


def comparisons(scratch):
    yield from _new(scratch)
    yield from _flags()
    yield from _builds(scratch)
    with redirect_stderr(io.StringIO()):  # The fixtures pass on all that TensorFlow prints.
        yield from _fixtures(scratch)
    yield from _other_projects(scratch)


def _new(scratch):
    output = scratch / "output"

    def empty():
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()

    config = scratch / "cookiecutter.yaml"
    folders = {"replay_dir": str(scratch / "replay"), "cookiecutters_dir": str(scratch / "cut")}
    config.write_text(json.dumps(folders))
    for kind in ("python", "device"):
        template = _as_cookiecutter(kind, scratch / f"cookiecutter-{kind}")
        ours = command(BIN / "tfplug", "new", "acme", "--kind", kind, cwd=output)
        peer = command(
            BIN / "cookiecutter", "--no-input", "--config-file", config, template, cwd=output
        )
        yield compare(
            f"`tfplug new --kind {kind}`",
            {"tfplug": ours, "cookiecutter": peer},
            before=empty,
            target=2,
        )
    options = {"no_input": True, "output_dir": output, "config_file": config}
    yield compare(
        "`new_project()`, device",
        {
            "tfplug": call(new_project, "acme", "device", output),
            "cookiecutter": call(cookiecutter, str(template), **options),
        },
        before=empty,
        target=2,
    )


def _as_cookiecutter(kind, folder):
    """The same files, as a template for the peer."""
    project = new_project("acme", kind, folder)
    for file in project.rglob("*"):
        if file.is_file() and ".github" not in file.parts:
            text = file.read_text().replace("acme", "{% endraw %}{{cookiecutter.name}}{% raw %}")
            file.write_text(f"{{% raw %}}{text}{{% endraw %}}")
    project.rename(folder / "{{cookiecutter.name}}")
    settings = {"name": "acme", "_copy_without_render": [".github"]}
    (folder / "cookiecutter.json").write_text(json.dumps(settings))
    return folder


def _flags():
    script = (
        "from tensorflow import sysconfig as s; print(s.get_compile_flags(), s.get_link_flags())"
    )
    contenders = {
        "tfplug": command(BIN / "tfplug", "flags"),
        "tf.sysconfig": command(sys.executable, "-c", script),
    }
    yield compare("`tfplug flags`", contenders, runs=3, target=2)
    yield compare("`build_flags()`", {"tfplug": call(build_flags)}, runs=101)


def _builds(scratch):
    for kind in TEMPLATES:
        project = new_project("acme", kind, scratch / kind)
        options = ("--wheel", "--no-isolation", "--skip-dependency-check", project)
        build = command(sys.executable, "-m", "build", *options)
        yield compare(f"Build the {kind} template", {"tfplug": build}, runs=1, warm_up=False)


def _fixtures(scratch):
    def library(kind):
        archive = zipfile.ZipFile(template_wheel(kind, Installation.running()))
        archive.extractall(scratch)
        return scratch / f"acme_{kind}" / f"libacme_{kind}.so"

    device, filesystem = library("device"), library("filesystem")
    contenders = {
        "tfplug": call(run_with_plugin, device, int),
        "`import tensorflow` alone": command(sys.executable, "-c", "import tensorflow"),
    }
    yield compare("`run_with_plugin`, an empty call", contenders, runs=2)

    checks = {"`check_filesystem`": call(check_filesystem, filesystem, "acmefilesystem://")}
    for size in (10**6, 10**7):
        inputs = {"features": np.linspace(-1, 1, size, dtype=np.float32)}
        job = f"`check_device`, {size:,} elements"
        checks[job] = call(check_device, device, "ACME_DEVICE", "Relu", inputs)
    for size in (10, 100, 1000):
        inputs = {"x": np.linspace(-1, 1, size)}
        checks[f"`check_gradient`, {size:,} elements"] = call(
            check_gradient, filesystem, "Tanh", inputs
        )
    for job, check in checks.items():
        yield compare(job, {"tfplug": check}, runs=1, warm_up=False)

    for files in (500, 5000):
        contenders = {
            name: lambda root=root, files=files: Sample(
                run_with_plugin(filesystem, _use_files, root, files)
            )
            for name, root in (("tfplug", "acmefilesystem://work"), ("ram://", "ram://work"))
        }
        job = f"The filesystem template: write, list and read {files:,} files"
        yield compare(job, contenders, runs=1, warm_up=False)


def _use_files(root, count):
    import tensorflow as tf

    gfile = tf.io.gfile

    def work():
        gfile.makedirs(root)
        for number in range(count):
            with gfile.GFile(f"{root}/{number}", "wb") as file:
                file.write(bytes(1000))
        for name in gfile.listdir(root):
            with gfile.GFile(f"{root}/{name}", "rb") as file:
                assert len(file.read()) == 1000

    return call(work)().seconds


def _other_projects(scratch):
    project = scratch / "other"
    project.mkdir()
    (project / "test_other.py").write_text("def test_it(): pass\n")
    pytest = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider")
    contenders = {
        "tfplug": command(*pytest, cwd=project),
        "fixtures off": command(*pytest, "-p", "no:tensorflow_plugins", cwd=project),
    }
    yield compare("Another project's pytest run", contenders, runs=9)
