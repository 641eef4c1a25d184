"""Each fixture fails, and says why, on a plugin that is broken in the way that it checks."""

import re
import zipfile

import pytest

from tensorflow_plugins.scaffold import new_project
from tests.loader.support import install
from tests.support.processes import run
from tests.support.templates import compile_library, template_wheel

wide = pytest.mark.wide

FILESYSTEM_FAULTS = {
    "missing files": ("TF_NOT_FOUND", "TF_PERMISSION_DENIED"),
    "reads past the end": ("if (count < size) TF_SetStatus", "if (false) TF_SetStatus"),
    "rename": ("nodes.extract(from + rest).mapped()", "nodes[from + rest]"),
    "globs": ("FNM_PATHNAME", "0"),
    "listing": ("if (Parent(rest).empty()) children", "children"),
    "writing": ("OpenToWrite<true>", "OpenToWrite<false>"),
    "removal": ("if (FindFile(path, status)) nodes.erase(path);", "FindFile(path, status);"),
}


@pytest.fixture
def failures(environment, tensorflow, run_pytest, tmp_path):
    """The faults that a template's own tests list, once it is built with an edit."""

    def build_and_test(kind, edit, *options):
        environment.install(template_wheel(kind, tensorflow, edit=edit))
        output = run_pytest(new_project(f"acme-{kind}", kind, tmp_path), *options, status=1)
        return re.findall(r"^- (.*)", output, re.MULTILINE)

    return build_and_test


def test_the_faults_of_a_filesystem_are_reported_together(failures):
    rules = ["rename", "listing", "globs"]
    edit = [text for rule in rules for text in FILESYSTEM_FAULTS[rule]]
    edit += ["if (FindFile(path, status)) nodes.erase", "if (nodes.count(path)) nodes.erase"]

    found = failures("filesystem", {"native/filesystem.cc": edit})
    assert [fault.split(":")[0] for fault in found] == ["missing files", *rules]
    assert "remove gave 'no error', not 'NotFoundError'" in found[0]


@pytest.mark.parametrize(
    "rule",
    # Unless it is found first, a silent short read makes the other rules hang.
    [
        pytest.param(rule, marks=[] if "past the end" in rule else wide)
        for rule in FILESYSTEM_FAULTS
    ],
)
def test_each_fault_of_a_filesystem_is_found_alone(rule, failures):
    found = failures("filesystem", {"native/filesystem.cc": FILESYSTEM_FAULTS[rule]})
    assert rule in [fault.split(":")[0] for fault in found]


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        pytest.param(
            "device.cc",
            "std::memcpy(to->opaque, from, size);",
            "std::memset(to->opaque, 0, size); std::memcpy(to->opaque, from, size / 4 * 4);",
            "copies to /device:ACME_DEVICE:0: a copy of 1 bytes is wrong",
            id="copies whole words only",
        ),
        pytest.param(
            "kernels.cc",
            'Relu>("Relu"',
            'Relu>("Relu6"',
            "placement on /device:ACME_DEVICE:0, eagerly",
            id="leaves the op to the CPU",
        ),
        pytest.param(
            "kernels.cc",
            "x < 0 ? 0 : x",
            "x < -1 ? 0 : x",
            "the result, against the CPU's, is wrong in 4 of 24 places",
            id="computes something else",
            marks=wide,
        ),
        pytest.param(
            "device.cc",
            "*count = 1",
            "*count = 0",
            "it offers no ACME_DEVICE device",
            id="has no devices",
            marks=wide,
        ),
    ],
)
def test_a_broken_device(file, old, new, fault, failures):
    assert fault in failures("device", {f"native/{file}": (old, new)})[0]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        pytest.param("* 3 *", "* 3.01 *", "at [0, 0] it is 12.0", id="slightly wrong"),
        pytest.param("upstream * 3", "3", "is wrong", id="ignores upstream", marks=wide),
        pytest.param(
            "return upstream", "return None and upstream", "it is 0.0", id="none", marks=wide
        ),
        pytest.param('"AcmeOpsCube"', '"Other"', "LookupError", id="unregistered", marks=wide),
    ],
)
def test_a_broken_gradient(old, new, fault, failures):
    (found,) = failures("ops", {"src/acme_ops/gradients.py": (old, new)}, "-k", "gradient")
    assert found.startswith("input x: ")
    assert fault in found


_TESTS = """
import os, sys, time
from pathlib import Path
import numpy as np

def loaded():
    import tensorflow_plugins
    return [o.name for o in tensorflow_plugins.report() if o.status == "loaded"]

def raises():
    print("said before")
    raise KeyError("the cause")

def power(x, exponent):
    return x**exponent

def test_it(run_with_plugin, check_device, check_filesystem, check_gradient):
    {}
    assert "tensorflow" not in sys.modules
"""


@pytest.fixture
def run_test(environment, tensorflow, run_pytest, tmp_path):
    environment.install(template_wheel("python", tensorflow))

    def write_and_run(line, *options, status):
        (tmp_path / "tests").mkdir()
        (tmp_path / "tests" / "test_it.py").write_text(_TESTS.format(line))
        return run_pytest(tmp_path / "tests", *options, status=status)

    return write_and_run


def test_only_the_plugin_and_those_before_it_load(environment, tensorflow, run_test):
    after = {"src/later/plugin.toml": ("tensorflow =", 'after = ["acme-python"]\ntensorflow =')}
    environment.install(template_wheel("python", tensorflow, "later", after))
    environment.install(template_wheel("python", tensorflow, "unrelated"))

    line = "assert run_with_plugin('Later', loaded) == ['acme-python', 'later']"
    run_test(line, status=0)


@wide
def test_a_library_is_loaded_by_path_from_a_module_off_the_path(tensorflow, run_test, tmp_path):
    archive = zipfile.ZipFile(template_wheel("ops", tensorflow))
    library = archive.extract("acme_ops/libacme_ops.so", tmp_path)
    line = f"assert run_with_plugin({library!r}, loaded) == ['acme-ops']"
    run_test(line, "--import-mode=importlib", "--rootdir", tmp_path, status=0)


@wide
def test_a_library_is_never_mistaken_for_an_installed_build(
    environment, tensorflow, run_test, tmp_path
):
    environment.install(template_wheel("ops", tensorflow))
    installed = (environment.site / "acme_ops" / "libacme_ops.so").read_bytes()
    (tmp_path / "libcopy.so").write_bytes(installed)
    (tmp_path / "libacme_ops.so").write_bytes(installed + b"rebuilt")

    lines = (
        "check_gradient('../libcopy.so', 'AcmeOpsCube', {'x': np.ones(2)}); "
        "run_with_plugin('../libacme_ops.so', loaded)"
    )
    assert "libacme_ops.so was not loaded: the installed acme-ops" in run_test(lines, status=1)


@wide
def test_of_several_builds_the_one_for_this_tensorflow_is_tested(environment, tensorflow, run_test):
    library = zipfile.ZipFile(template_wheel("ops", tensorflow)).read("acme_ops/libacme_ops.so")
    builds = {"<2": "old", ">=2": "new"}
    manifest = "".join(
        f'[[builds]]\ntensorflow = "{versions}"\nlibraries = ["{folder}/libops.so"]\n'
        for versions, folder in builds.items()
    )
    files = {"__init__.py": "", "plugin.toml": manifest}
    files |= {"old/libops.so": library + b"old", "new/libops.so": library}
    install(environment.site, "acme", {f"acme/{k}": v for k, v in files.items()}, "acme = acme")

    old, new = (str(environment.site / "acme" / folder / "libops.so") for folder in builds.values())
    lines = (
        f"assert run_with_plugin('acme', loaded) == run_with_plugin({new!r}, loaded) == ['acme']; "
        f"run_with_plugin({old!r}, loaded)"
    )
    output = run_test(lines, status=1)
    assert f"{old} was not loaded: it is the build of acme 1.0 for another TensorFlow" in output


@wide
def test_a_function_with_attributes_stands_for_an_op(run_test):
    inputs = "{'x': np.float32([0.5, 2]), 'exponent': 2}"
    run_test(f"check_gradient('acme-python', power, {inputs})", status=0)


@wide
def test_a_plugin_that_does_not_load_fails_with_the_loaders_reason(run_test):
    library = compile_library('#include <cstdlib>\nextern "C" void TF_InitKernel() { abort(); }')
    output = run_test(f"run_with_plugin(Path({str(library)!r}), loaded)", status=1)
    assert re.search("plugin.* not loaded.*(abort|SIGABRT)", output, re.IGNORECASE)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run_with_plugin('acme-python', os.abort)", r"for acme-python died \(Aborted\)"),
        ("run_with_plugin('acme-python', lambda: 1)", "defined at the top of a module"),
        ("run_with_plugin('acme-python', time.sleep, 60, timeout=0.2)", "within 0.2 seconds"),
        *(
            pytest.param(line, message, marks=wide)
            for line, message in [
                (
                    "run_with_plugin('acme-python', raises)",
                    "(?s)KeyError: 'the cause'.*said before",
                ),
                ("run_with_plugin('acme-python', os._exit, 0)", "exited with status 0"),
                ("run_with_plugin('acme-pyton', loaded)", 'Did you mean "acme-python"'),
                ("check_filesystem('acme-python', 'on-disk')", "on-disk is not on its filesystem"),
                ("check_device('acme-python', 'CPU', 'Relu', {})", "it offers no CPU device"),
                ("check_gradient('acme-python', 'Exp', {'x': [1.0]})", "nothing to vary"),
                ("check_gradient('acme-python', 'Absent', {})", 'There is no op "Absent"'),
                ("check_gradient('acme-python', 'Log', {'x': np.zeros(1)})", "not finite"),
            ]
        ),
    ],
)
def test_a_check_cannot_pass_without_running(line, message, run_test):
    assert re.search(message, run_test(line, status=1))


def test_another_projects_run_imports_next_to_nothing_and_gets_no_warning(plain_install, tmp_path):
    """From a real wheel: pytest would rewrite the loader, which a start-up file has imported."""
    (tmp_path / "test_other.py").write_text("""
import sys

def test_it(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tensorflow_plugins")
    ours = {name for name in sys.modules if name.startswith("tensorflow")}
    ours -= {"tensorflow_plugins_loader"}
    assert ours == {"tensorflow_plugins", "tensorflow_plugins.testing"}
""")
    result = run(plain_install.python, "-m", "pytest", "-W", "error", cwd=tmp_path)
    assert "1 passed in" in result.stdout
