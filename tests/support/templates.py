"""Really compiled plugins, each built once for all runs and workers. Never alter the files."""

import hashlib
import os
import shlex
import sys
import sysconfig
import tempfile
from importlib.metadata import version

from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins_loader.support.files import read_toml
from tests.support.downloads import cached
from tests.support.processes import run, uv


def template_wheel(kind, tensorflow, name=None, edit=None):
    """The wheel of a new project, named "acme-KIND" by default, built with that `Installation`.

    `edit` is given to `edit_project` first.
    """
    with tempfile.TemporaryDirectory() as scratch:
        project = new_project(name or f"acme-{kind}", kind, scratch)
        edit_project(project, edit or {})

        def build(folder):
            backend = read_toml(project / "pyproject.toml")["build-system"]["build-backend"]
            script = f"import sys, {backend} as backend; backend.build_wheel(sys.argv[1])"
            tools = build_tools() if kind == "cpp-ops" else {}
            run(tensorflow.python, "-c", script, folder, cwd=project, env=tools)

        sources = [file for file in sorted(project.rglob("*")) if _is_built(file)]
        key = _digest(tensorflow, *((f.relative_to(project), f.read_bytes()) for f in sources))
        (wheel,) = cached("templates", f"{project.name}-{key}", build).glob("*.whl")
    return wheel


def build_tools():
    """Variables that lend scikit-build-core, CMake and Ninja to any TensorFlow's Python."""
    pins = [f"{name}=={version(name)}" for name in ("scikit-build-core", "pathspec", "packaging")]

    def install(folder):
        uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", folder, *pins)

    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return {"PYTHONPATH": cached("tools", "-".join(pins), install), "PATH": path}


def edit_project(project, edit):
    """`edit` maps a file to the texts to replace in it: (old, new), or (old, new, old, new...)."""
    for path, texts in edit.items():
        text = (project / path).read_text()
        for old, new in zip(texts[::2], texts[1::2], strict=True):
            assert old in text, f"{path} does not hold {old!r}"
            text = text.replace(old, new)
        (project / path).write_text(text)


def template_example(kind, name=None):
    """The script in that project's README, which imports TensorFlow and asserts the effect."""
    with tempfile.TemporaryDirectory() as scratch:
        readme = (new_project(name or f"acme-{kind}", kind, scratch) / "README.md").read_text()
    return readme.split("```python\n")[1].split("```")[0]


def compile_library(source, tensorflow=None, name="libplugin.so", *, flags=(), language="c++"):
    """The shared library called `name` that the text `source` compiles to; `language` may be "c".

    With an `Installation`, its headers are found and its real libraries are linked, so their
    symbol versions are recorded. `flags` follow the source on the command line.
    """
    variable, default = ("CC", "cc") if language == "c" else ("CXX", "c++")
    command = [*shlex.split(os.environ.get(variable, default)), "-shared", "-fPIC"]
    command += ["-x", language, "-", "-x", "none", *map(str, flags)]
    if tensorflow:
        package = tensorflow.site / "tensorflow"
        command += [f"-I{package / 'include'}", f"-L{package}", "-Wl,--as-needed"]
        command += ["-l:libtensorflow_framework.so.2", "-l:libtensorflow_cc.so.2"]

    def build(folder):
        folder.mkdir()
        run(*command, "-o", folder / name, input=source)

    return cached("libraries", f"{name}-{_digest(tensorflow, source, command)}", build) / name


def _is_built(file):
    unused = file.parent.name in ("tests", "workflows") or file.name == "requirements_lock.txt"
    return file.is_file() and not unused


def _digest(tensorflow, *facts):
    build = tensorflow and (tensorflow.site / "tensorflow" / "__init__.py").stat().st_mtime_ns
    return hashlib.sha256(repr((tensorflow, build, facts)).encode()).hexdigest()[:16]
