"""Ordinary packages that are not one regular package in site-packages."""

import json
import shlex
import shutil

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins.doctor import diagnose
from tests.doctor.test_causes import only_finding, unpack


def install_editable(site, name, files, top_level=""):
    """As a back end does that puts the project's src folder on the path. Returns the project."""
    project = site.parent / "my projects" / name
    for file, code in files.items():
        (project / "src" / file).parent.mkdir(parents=True, exist_ok=True)
        (project / "src" / file).write_text(code)
    unpack(site, name, {f"{name}.pth": f"{project / 'src'}\n"})
    info = site / f"{name.replace('-', '_')}-1.0.dist-info"
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    (info / "top_level.txt").write_text(top_level)
    return project


@pytest.mark.parametrize("code", ["", "import absent"], ids=["healthy", "broken"])
def test_each_layout_is_imported(empty, code):
    install_editable(empty.site, "renamed", {"thing/__init__.py": code, "tests/__init__.py": "1/0"})
    install_editable(empty.site, "single", {"single.py": code, "noxfile.py": "1/0"})
    install_editable(empty.site, "corp-tool", {"corp/tool/__init__.py": code}, top_level="corp")
    unpack(empty.site, "space-part", {"space/helper.py": "1/0", "space/part.py": code})
    unpack(empty.site, "data", {"share/data/convert.py": "1/0"})
    unpack(empty.site, "types-thing", {"thing-stubs/__init__.pyi": ""})

    diagnosis = diagnose(empty.python)

    names = ["corp-tool", "renamed", "single", "space-part"]
    failing = [name for finding in diagnosis.findings for name in finding.distributions]
    assert (failing, list(diagnosis.imported)) == ((names, []) if code else ([], names))


def test_a_path_entry_that_is_the_key_of_a_hook_is_kept(empty):
    """So setuptools installs a namespace package as editable."""
    hook = "import sys; sys.path.append('__editable__.key')\n"
    check = "import sys; assert '__editable__.key' in sys.path"
    unpack(empty.site, "hooked", {"hooked.pth": hook, "hooked.py": check})
    assert diagnose(empty.python).imported == ("hooked",)


def test_an_editable_install_whose_folder_is_gone(empty):
    project = install_editable(empty.site, "moved", {"moved/__init__.py": ""})
    unpack(empty.site, "app", "import moved", requires=["moved"])
    shutil.rmtree(project)
    assert f"editable install of {project}, which is gone" in only_finding(empty).message


def test_a_program_is_no_problem_for_wanting_arguments_or_input(empty):
    parse = "import argparse; p = argparse.ArgumentParser(); p.add_argument('x'); p.parse_args()"
    unpack(empty.site, "command", {"command.py": parse})
    unpack(empty.site, "prompt", "input()")
    unpack(empty.site, "quitter", "raise SystemExit('no licence')")

    diagnosis = diagnose(empty.python)

    (problem,) = diagnosis.problems
    assert problem.startswith("quitter 1.0 does not work: it ends the program that imports it.")
    assert ["it is a program" in note for note in diagnosis.notes] == [True, True]


@pytest.mark.parametrize("error", ["pillow must display images", "cannot import name 'display'"])
def test_the_word_display_in_an_error_is_no_excuse(empty, monkeypatch, error):
    monkeypatch.delenv("DISPLAY", raising=False)
    unpack(empty.site, "charts", f"raise ImportError({error!r})")
    assert only_finding(empty).distributions == ("charts",)


def test_a_package_for_another_system_and_the_command_that_is_suggested(empty, tmp_path, capsys):
    unpack(empty.site, "registry", "import winreg")
    folder = empty.prefix.rename(tmp_path / "my env")

    assert main(["doctor", "--python", str(folder), "--ignore", "other"]) == 1

    lines = capsys.readouterr().out.splitlines()
    assert "winreg, a standard module that this Python lacks" in lines[0]
    command = shlex.split(lines[-1].partition("run: ")[2])
    assert command[2:] == ["--fix", "--python", str(folder), "--ignore", "other"]


def test_a_private_twin_of_the_main_module_is_not_taken_for_it(empty):
    files = {"corp/_storage/__init__.py": "import absent", "corp/storage/__init__.py": ""}
    unpack(empty.site, "corp-storage", files)
    assert diagnose(empty.python).ok


def test_a_submodule_that_the_main_module_leaves_out_is_tried(empty):
    unpack(empty.site, "base", "", "3.0")
    files = {
        "stats/__init__.py": "",
        "stats/api.py": "__all__ = ['discrete']\nfrom .models import discrete",
        "stats/models/__init__.py": "",
        "stats/models/discrete.py": "from base import removed",
    }
    unpack(empty.site, "stats", files, requires=["base"])

    finding = only_finding(empty)

    assert finding.checks == ("from stats import api",)
    assert "it asks for something that base 3.0 does not have" in finding.message


def test_a_submodule_may_be_all_that_misses_a_requirement(empty):
    files = {"stats/__init__.py": "", "stats/api.py": "import base"}
    unpack(empty.site, "stats", files, requires=["base"])
    assert only_finding(empty).requirements == ("base",)


def test_a_submodule_may_miss_a_requirement_of_a_requirement(empty):
    files = {"api/__init__.py": "", "api/errors.py": "import wire.types"}
    unpack(empty.site, "api", files, requires=["wire"])
    wire = {"wire/__init__.py": "", "wire/types.py": "import compat"}
    unpack(empty.site, "wire", wire, requires=["compat"])
    assert only_finding(empty).requirements == ("compat",)

    # Where nothing that the user installed needs that part, it is an unmet pin that works.
    unpack(empty.site, "api", files | {"api/errors.py": "import wire"}, requires=["wire"])
    assert diagnose(empty.python).ok


def test_a_submodule_may_fail_inside_a_requirement_of_the_wrong_version(empty):
    files = {"tasks/__init__.py": "", "tasks/app.py": "import broker.transport"}
    unpack(empty.site, "tasks", files, requires=["broker>=2"])
    unpack(empty.site, "promises", "")
    broker = {"broker/__init__.py": "", "broker/transport.py": "import promises.removed"}
    unpack(empty.site, "broker", broker, requires=["promises"])
    assert only_finding(empty).requirements == ("broker>=2",)

    # An unmet pin is not to blame for an extra that is not installed.
    unpack(empty.site, "broker", broker | {"broker/transport.py": "import absent"})
    assert diagnose(empty.python).ok


def test_a_requirement_may_supply_a_module_inside_the_package_that_needs_it(empty):
    files = {"gui/__init__.py": "", "gui/core.py": "import gui.bindings"}
    unpack(empty.site, "gui", files, requires=["gui-bindings"])
    assert only_finding(empty).requirements == ("gui-bindings",)


def test_optional_submodules_may_fail_and_scripts_are_not_run(empty, tmp_path):
    unpack(empty.site, "base", "")
    unpack(empty.site, "plotter", "")
    files = {
        "stats/__init__.py": "",
        "stats/extra.py": "import absent\nfrom base import removed",
        "stats/plots.py": "from plotter import removed",
        "stats/windows.py": "import os\nif os.name != 'nt': raise OSError\nfrom base import handle",
        "stats/patched.py": "import base\nbase.old = 1\nfrom base import old",
        "stats/crash.py": "from . import _crash",
        "stats/_crash.py": "import os; os.abort()",
        "stats/train.py": f"import base\nopen({str(tmp_path / 'model')!r}, 'w')",
    }
    unpack(empty.site, "stats", files, requires=["base", "plotter; extra == 'plots'"])

    assert diagnose(empty.python).ok
    assert not (tmp_path / "model").exists()
