import json
import sys
from dataclasses import replace
from string import ascii_uppercase, digits

import pytest

from tensorflow_plugins_release.compat import compat
from tests.compat.standins import (
    FRAMEWORK,
    LACKING,
    PLUGIN,
    plugin_wheel,
    tensorflow_wheel,
    unpack,
)
from tests.compat.toolchain import Lib
from tests.support.processes import run
from tests.support.wheels import make_wheel


@pytest.fixture
def fitting(tmp_path):
    return tensorflow_wheel(tmp_path / "builds", FRAMEWORK, version="2.18.1")


@pytest.fixture
def lacking(tmp_path):
    return tensorflow_wheel(tmp_path / "builds", LACKING, version="2.20.0")


@pytest.fixture
def command(tfplug_compat, index):
    def call(plugin, *builds, options=(), status=0):
        named = [f"--tensorflow={build}" for build in builds]
        return tfplug_compat(plugin, *named, *options, status=status)

    return call


def declaring(specifier, target="acme"):
    return {
        "acme/plugin.toml": f'\ufefftensorflow = "{specifier}"\r\n',
        "{dist_info}/entry_points.txt": f"\ufeff[tensorflow_plugins]\rfast-ops = {target}\r\n",
    }


def test_prints_the_answer_the_table_and_what_to_install(tmp_path, command, fitting, lacking):
    assert command(plugin_wheel(tmp_path, PLUGIN), fitting, lacking, status=1).out.splitlines() == [
        "acme 1.0 fits tensorflow-cpu 2.18.1.",
        "",
        "TensorFlow      Version  Fits  Notes",
        "tensorflow-cpu  2.18.1   yes",
        "tensorflow-cpu  2.20.0   no    nothing defines TF_AssignVariable",
        "",
        "With this, acme 1.0 fits tensorflow-cpu 2.18.1:",
        "pip install tensorflow-cpu==2.18.1",
    ]


def test_json_gives_raw_and_demangled_names(tmp_path, command, fitting):
    plugin = plugin_wheel(tmp_path, replace(PLUGIN, imports=("_ZN3tsl3Env7DefaultEv",)))
    result = json.loads(command(plugin, fitting, options=["--json"], status=1).out)
    (verdict,) = result["verdicts"]
    assert (result["ok"], result["requirement"], verdict["fits"]) == (False, None, False)
    assert verdict["problems"] == [
        {
            "kind": "symbol",
            "name": "_ZN3tsl3Env7DefaultEv",
            "demangled": "tsl::Env::Default()",
            "needed_by": "tensorflow-plugins/libacme.so",
            "expected_in": None,
            "found_in": None,
        }
    ]


def test_symbols_are_listed_only_on_request(tmp_path, command, fitting):
    plugin = plugin_wheel(
        tmp_path, replace(PLUGIN, imports=tuple(f"TF_Gone{n}" for n in range(20)))
    )
    answer = "acme 1.0 does not fit tensorflow-cpu 2.18.1: 20 symbols are missing.\n"
    assert command(plugin, fitting, status=1).out == answer
    listed = command(plugin, fitting, options=["--all"], status=1).out
    assert listed.startswith(
        f"{answer}\nMissing with tensorflow-cpu 2.18.1:\n  tensorflow-plugins/"
    )
    assert listed.count("TF_Gone") == 20


def test_names_in_a_binary_cannot_drive_the_terminal(tmp_path, command, fitting):
    data = replace(PLUGIN, imports=("TF_abcdef",)).build().read_bytes()
    (tmp_path / "lib.so").write_bytes(data.replace(b"TF_abcdef", b"TF_\x1b[2J\xff\n"))
    assert (
        r"TF_\x1b[2J\udcff\n"
        in command(tmp_path / "lib.so", fitting, options=["--all"], status=1).out
    )


def test_a_name_that_expands_without_end_is_shown_raw(tmp_path, fitting):
    doubling = "_Z1f1aIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in digits + ascii_uppercase)
    plugin = plugin_wheel(tmp_path, replace(PLUGIN, imports=("_ZN3tsl4OpenEv", doubling)))
    assert list(map(str, compat(plugin, fitting).verdicts[0].problems)) == ["tsl::Open()", doubling]


def test_a_folder_stands_for_its_wheels(tmp_path, fitting, lacking):
    report = compat(plugin_wheel(tmp_path / "dist", PLUGIN).parent, str(fitting.parent))
    assert [(v.version, v.fits) for v in report.verdicts] == [("2.18.1", True), ("2.20.0", False)]


def test_only_a_filesystem_is_warned_of_the_layout_change(tmp_path, command, fitting):
    assert "TF_FilesystemOps" not in command(plugin_wheel(tmp_path, PLUGIN), fitting).out
    filesystem = plugin_wheel(tmp_path, replace(PLUGIN, exports=("TF_InitPlugin",)))
    assert (
        "2.22 removed six members from the middle of TF_FilesystemOps"
        in command(filesystem, fitting).out
    )


def test_a_python_plugin_has_nothing_to_link(tmp_path, command, lacking):
    assert "nothing to link" in command(make_wheel(tmp_path)).out
    assert "fits tensorflow-cpu 2.20.0" in command(make_wheel(tmp_path), lacking).out


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"files": declaring("<2.19")}, "its plugin.toml asks for <2.19"),
        ({"files": declaring("<2.19", "acme [extra]")}, "its plugin.toml asks for <2.19"),
        ({"headers": ["Requires-Dist: TensorFlow (<2.19)"]}, "it requires tensorflow<2.19"),
        ({"headers": ["Requires-Dist: tensorflow<2; extra == 'old'"]}, None),
        ({"headers": ["Requires-Dist: tensorflow<2; sys_platform == 'win32'"]}, None),
    ],
)
def test_a_version_that_the_plugin_rules_out_is_not_suggested(tmp_path, fitting, options, reason):
    newer = tensorflow_wheel(tmp_path, FRAMEWORK, version="2.19.0")
    report = compat(plugin_wheel(tmp_path, PLUGIN, **options), [fitting, newer])
    assert [(v.fits, v.excluded_by) for v in report.verdicts] == [(True, None), (True, reason)]
    assert report.requirement == f"tensorflow-cpu=={'2.18.1' if reason else '2.19.0'}"


@pytest.mark.parametrize("name", ["Fast_Ops", "acme"])
def test_an_installed_plugin_is_examined_with_all_its_libraries(
    tmp_path, monkeypatch, index, site, lacking, name
):
    files = {**declaring(">=2.21"), "acme/late/libops.so": PLUGIN.build().read_bytes()}
    unpack(site, plugin_wheel(tmp_path, files=files))
    monkeypatch.chdir(site)
    report = compat(name, lacking)
    assert (report.plugin, report.libraries) == (
        "fast-ops 1.0 (installed)",
        ("acme/late/libops.so",),
    )
    assert report.verdicts[0].problems[0].name == "TF_AssignVariable"
    assert report.verdicts[0].excluded_by == "its plugin.toml asks for >=2.21"


def test_a_library_on_the_plugin_path_brings_its_helper(
    tmp_path, monkeypatch, index, site, lacking
):
    helper = replace(PLUGIN, name="libhelper.so", exports=("helper",))
    front = Lib("libfront.so", ("start",), ("helper",), (helper,), rpath=str(helper.build().parent))
    monkeypatch.setenv("TF_PLUGINS_PATH", str(front.build()))
    (problem,) = compat("front", lacking).verdicts[0].problems
    assert (problem.name, problem.needed_by) == ("TF_AssignVariable", str(helper.build()))


def test_wrong_input_is_named(tmp_path, command, fitting):
    plugin = plugin_wheel(tmp_path, PLUGIN)
    (text := tmp_path / "notes.so").write_text("not a library")
    (cut := tmp_path / "cut.whl").write_bytes(fitting.read_bytes()[:-40])
    damaged = plugin_wheel(
        tmp_path / "damaged", files={"lib.so": PLUGIN.build().read_bytes()[:300]}
    )
    malformed = plugin_wheel(tmp_path / "marker", PLUGIN, headers=["Requires-Dist: tensorflow>>2"])
    for subject, build, message in [
        ("absent.whl", fitting, "absent.whl does not exist"),
        ("libabsent.so", fitting, "libabsent.so does not exist"),
        (plugin, "dist/absent", "absent does not exist"),
        (text, fitting, "notes.so is neither a wheel nor"),
        (fitting.parent.parent, fitting, "holds several wheels"),
        (damaged, fitting, "lib.so in "),
        (malformed, fitting, "'tensorflow>>2' in the metadata is not valid"),
        (plugin, cut, "cut.whl"),
        (plugin, plugin, "is not a build of TensorFlow"),
        (plugin, "tensorflow=2", "neither a file nor a valid requirement"),
        ("https://user:secret@example.org/a.whl", fitting, "A URL cannot be examined"),
    ]:
        error = command(subject, build, status=2).err
        assert message in error
        assert "secret" not in error
    assert "is not a platform" in command(plugin, options=["--platform=mac"], status=2).err


def test_files_need_neither_tensorflow_nor_the_network(tmp_path, fitting):
    arguments = ["compat", plugin_wheel(tmp_path, PLUGIN), "--tensorflow", fitting]
    log = run(sys.executable, "-X", "importtime", "-m", "tensorflow_plugins", *arguments).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "xxhash" in imported
    assert not imported & {"tensorflow", "requests", "rich", "ctypes"}


def test_a_folder_with_a_plain_name_is_never_looked_up_on_the_index(
    tmp_path, monkeypatch, command, fitting
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "dist").mkdir()
    assert "dist holds no wheels" in command("dist", fitting, status=2).err
    plugin_wheel(tmp_path / "dist", PLUGIN)
    assert "tensorflow-cpu==2.18.1" in command("dist", fitting).out


@pytest.mark.parametrize(
    ("spelling", "label"),
    [
        ("linux", "linux-x86_64"),
        ("macos", "macos-arm64"),
        ("windows", "windows-x86_64"),
        ("macos-aarch64", "macos-arm64"),
        ("linux-arm64", "linux-aarch64"),
        ("win_amd64", "windows-x86_64"),
        ("manylinux_2_28_x86_64", "linux-x86_64"),
    ],
)
def test_a_platform_is_spelled_as_for_lock(tmp_path, spelling, label):
    assert compat(make_wheel(tmp_path), platform=spelling).platform == label


def test_the_result_says_whether_it_is_a_pass(tmp_path, fitting, lacking):
    plugin = plugin_wheel(tmp_path, PLUGIN)
    assert [compat(plugin, builds).ok for builds in (fitting, [fitting, lacking])] == [True, False]
