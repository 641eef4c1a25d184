"""`tfplug new`, `tfplug workflow`, `tfplug flags` and the pytest fixtures."""

import io
import json
import shutil
import sys
import zipfile
from contextlib import redirect_stderr
from functools import partial

from cookiecutter.main import cookiecutter

from benchmarks.measure import BIN, call, command, compare
from tensorflow_plugins.flags import build_flags
from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins.testing.fixtures import (
    run_with_plugin,
)
from tensorflow_plugins.workflow import add_workflow
from tests.loader.support import write
from tests.support.environments import Installation
from tests.support.templates import template_wheel


def comparisons(scratch):
    yield from _new(scratch)
    yield from _workflow(scratch)
    yield from _flags()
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


def _workflow(scratch):
    for size, members in (("one project", 0), ("a monorepo of 50", 50)):
        project = scratch / f"workflow-{members}"
        names = [f"member{number}" for number in range(members)]
        for name in names:
            write(project / name / "pyproject.toml", '[project]\nrequires-python = ">=3.11"')
        listed = f"[tool.tfplug.release]\nprojects = {json.dumps(names)}" if names else ""
        write(project / "pyproject.toml", f'[project]\nname = "acme"\n{listed}')
        remove = partial(shutil.rmtree, project / ".github", ignore_errors=True)
        for job, run in {
            "`tfplug workflow`": command(BIN / "tfplug", "workflow", cwd=project),
            "`add_workflow()`": call(add_workflow, project),
        }.items():
            yield compare(f"{job}, {size}", {"tfplug": run}, before=remove)


def _flags():
    script = (
        "from tensorflow import sysconfig as s; print(s.get_compile_flags(), s.get_link_flags())"
    )
    contenders = {
        "tfplug": command(BIN / "tfplug", "flags"),
        "tf.sysconfig": command(sys.executable, "-c", script),
    }
    yield compare("`tfplug flags`", contenders, runs=1, target=2)
    yield compare("`build_flags()`", {"tfplug": call(build_flags)}, runs=101)


def _fixtures(scratch):
    zipfile.ZipFile(template_wheel("device", Installation.running())).extractall(scratch)
    contenders = {
        "tfplug": call(run_with_plugin, scratch / "acme_device" / "libacme_device.so", int),
        "`import tensorflow` alone": command(sys.executable, "-c", "import tensorflow"),
    }
    yield compare("`run_with_plugin`, an empty call", contenders, runs=1)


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
