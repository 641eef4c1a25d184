"""The install line for an environment, on stand-ins for TensorFlow and for op packages."""

import json
import re
import shutil
import sys
import venv
from dataclasses import replace

import pytest

from tensorflow_plugins_release.binaries.installed import tensorflow_users
from tensorflow_plugins_release.compat import compat
from tensorflow_plugins_release.environment import read_environment
from tests.compat.standins import FRAMEWORK, op_wheel, tensorflow_wheel, unpack
from tests.compat.toolchain import MACOS, Lib
from tests.support.index import LoopbackIndex
from tests.support.processes import run
from tests.support.wheels import make_wheel


def abi(minor):
    return f"_ZN10tensorflow5Abi{minor}Ev"


def ops_for(*minors):
    return Lib("_ops.so", ("start",), tuple(map(abi, minors)), (FRAMEWORK,))


class World:
    """An index and a site-packages. Each release of TensorFlow has a C++ symbol of its own."""

    def __init__(self, index, site):
        self.index, self.site = index, site

    def tensorflow(self, version, *requires, name="tensorflow-cpu", minors=None):
        exports = tuple(map(abi, minors or [version.split(".")[1]]))
        library = replace(FRAMEWORK, exports=exports)
        return tensorflow_wheel(
            self.index.folder, library, version=version, name=name, requires=requires
        )

    def package(self, version, minor, *requires, name="acme", **options):
        return op_wheel(self.index.folder, name, version, ops_for(minor), *requires, **options)

    def install(self, *wheels):
        unpack(self.site, *wheels)

    @property
    def downloads(self):
        return [
            path.split("/")[-1].split("-py")[0].split("-cp")[0]
            for path in self.index.requests
            if path.endswith(".whl")
        ]


def pins(report):
    """The install line's packages. It must keep pip from adding any."""
    assert report.install[:1] in ((), ("--no-deps",))
    return report.install[1:]


@pytest.fixture
def world(index, site):
    return World(index, site)


@pytest.fixture
def broken(world):
    """acme 1.0, which is for 2.18, beside tensorflow-cpu 2.20.0."""
    world.tensorflow("2.18.1")
    world.install(world.tensorflow("2.20.0"), world.package("1.0", 18, "tensorflow~=2.18.0"))
    return world


def test_another_version_of_the_package_comes_first_and_no_tensorflow_is_downloaded(
    broken, tfplug_compat
):
    broken.package("2.0", 20, "tensorflow~=2.20.0")
    broken.package("3.0", 22, "tensorflow~=2.22.0")
    assert tfplug_compat(status=1).out.splitlines() == [
        "acme 1.0 (installed) does not fit tensorflow-cpu 2.20.0 (installed): "
        "1 symbol is missing; it requires tensorflow~=2.18.0.",
        "",
        "With this, acme 2.0 fits tensorflow-cpu 2.20.0 (installed):",
        "pip install --no-deps acme==2.0",
    ]
    assert broken.downloads == ["acme-2.0"]
    result = json.loads(tfplug_compat("ACME", "--json", status=1).out)
    assert (result["ok"], result["install"]) == (False, ["--no-deps", "acme==2.0"])
    assert [(it["package_version"], it["installed"]) for it in result["verdicts"]] == [
        ("1.0", True)
    ]


def test_pip_runs_the_line_without_adding_a_flavour(broken, tmp_path):
    broken.package("2.0", 20, "tensorflow~=2.20.0", "helper>=2")
    broken.index.add("helper", "2.0", "leaf[fast]")
    broken.index.add("leaf", "1.0", "turbo; extra == 'fast'", "winonly; os_name == 'nt'")
    broken.index.add("turbo")
    broken.tensorflow("2.20.0", name="tensorflow")
    install = compat().install
    run(sys.executable, "-m", "pip", "install", "--target", tmp_path / "target", *install)
    installed = sorted(path.stem for path in (tmp_path / "target").glob("*.dist-info"))
    assert installed == ["acme-2.0", "helper-2.0", "leaf-1.0", "turbo-1.0"]


def test_dependencies_are_left_to_pip_where_no_other_flavour_is_required(world):
    world.install(world.tensorflow("2.20.0", name="tensorflow"), world.package("1.0", 18))
    world.package("2.0", 20, "tensorflow")
    assert pins(compat()) == ("acme==2.0",)


def test_a_flavour_that_a_dependency_requires_is_kept_out_too(broken):
    broken.install(broken.index.add("helper", "1.0", "tensorflow"))
    broken.package("2.0", 20, "helper")
    assert pins(compat()) == ("acme==2.0",)


@pytest.mark.parametrize(
    ("version", "its_needs", "helpers_needs"),
    [
        ("2.20.0", "arrays", "tensorflow<2.19"),
        ("2.20.0", "arrays>=2", "tensorflow"),
        ("2.20.0rc1", "arrays", "tensorflow>=2.20.0"),
    ],
)
def test_pip_is_kept_from_replacing_what_the_line_leaves(world, version, its_needs, helpers_needs):
    world.install(
        world.tensorflow(version, its_needs, name="tensorflow"),
        world.package("1.0", 18),
        world.index.add("helper", "1.0", helpers_needs),
        world.index.add("arrays", "1"),
        world.index.add("app", "1.0", "arrays<2"),
    )
    world.package("2.0", 20, "helper")
    assert pins(compat()) == ("acme==2.0",)


def test_a_dependency_from_a_url_is_not_swapped_for_a_namesake(broken):
    broken.index.add("helper")
    broken.package("2.0", 20)
    broken.package("3.0", 20, f"helper @ {broken.index.url}private/helper-1.0-py3-none-any.whl")
    report = compat()
    assert report.install == ()
    assert "helper" in report.errors[0]


def test_a_healthy_environment_needs_no_index(world, tfplug_compat):
    world.install(world.tensorflow("2.20.0"))
    assert tfplug_compat().out == "No installed package has a library that uses TensorFlow.\n"
    world.install(world.package("1.0", 20, "tensorflow<2.20"))
    result = json.loads(tfplug_compat("--json").out)
    assert (result["ok"], result["install"], world.index.requests) == (True, [], [])


@pytest.mark.parametrize(
    "unusable",
    [
        lambda world: world.package("3.0", 22),
        lambda world: world.index.yanked.add(world.package("3.0", 20).name),
        lambda world: world.package("3.0rc1", 20),
        lambda world: world.package("3.0", 20, tag="cp39-cp39-manylinux_2_27_x86_64"),
        lambda world: world.package("3.0", 20, tag="py3-none-manylinux_2_99_x86_64"),
        lambda world: world.package("3.0", 20, headers=["Requires-Python: <3.9"]),
        lambda world: world.package("3.0", 20, "absent"),
        lambda world: world.index.add("acme", "3.0"),
    ],
)
def test_a_version_that_would_not_install_or_link_is_passed_over(broken, unusable):
    broken.package("2.0", 20)
    unusable(broken)
    assert pins(compat()) == ("acme==2.0",)


def test_what_installed_packages_require_is_respected(broken):
    broken.install(broken.index.add("app", "1.0", "acme<4", "helper<2"), broken.index.add("helper"))
    broken.index.add("app", "2.0")
    broken.index.add("helper", "2.0")
    broken.package("2.0", 20)
    broken.package("3.0", 20, "helper>=2")
    broken.package("4.0", 20)
    assert pins(compat()) == ("acme==2.0",)


def test_it_says_so_when_no_set_fits(broken, tfplug_compat):
    broken.package("2.0", 20)
    broken.install(broken.index.add("app", "1.0", "acme<2", "tensorflow>=2.20"))
    output = tfplug_compat(status=1).out
    assert "that fits was found. With tensorflow-cpu 2.20.0: " in output
    assert re.search(r"app\S* requires acme<2", output)
    assert "pip install" not in output
    assert broken.downloads == []


def test_then_the_nearest_tensorflow_with_what_it_needs(world):
    world.install(
        world.tensorflow("2.22.0", "boards>=22"), world.package("1.0", 18, "tensorflow<2.20")
    )
    world.install(world.index.add("boards", "22"))
    world.index.add("boards", "18")
    for version in ("2.15.1", "2.18.0", "2.18.1", "2.19.0", "2.19.1", "2.21.0"):
        world.tensorflow(version, "boards==18")
    report = compat()
    assert pins(report) == ("tensorflow-cpu==2.18.1", "boards==18")
    assert (report.requirement, report.uninstall) == ("tensorflow-cpu==2.18.1", ())
    assert world.downloads == ["tensorflow_cpu-2.19.1", "tensorflow_cpu-2.18.1"]


def test_a_range_that_only_an_extra_states_saves_downloads(world):
    hint = "tensorflow<2.17; extra == 'tensorflow'"
    world.install(world.tensorflow("2.20.0"), world.package("1.0", 16, hint))
    world.package("0.9", 15, hint)
    for version in ("2.16.2", "2.18.1", "2.21.0"):
        world.tensorflow(version)
    assert pins(compat()) == ("tensorflow-cpu==2.16.2",)
    assert world.downloads == ["tensorflow_cpu-2.16.2"]


@pytest.mark.parametrize("names", [[], ["acme"], ["acme", "other"]])
def test_a_package_that_works_now_moves_with_tensorflow(broken, names):
    broken.install(broken.package("2.0", 20, name="other"))
    broken.package("1.0", 18, name="other")
    assert pins(compat(names)) == ("tensorflow-cpu==2.18.1", "other==1.0")


def test_a_broken_package_that_was_not_named_is_left_alone(broken):
    broken.install(broken.package("1.0", 15, name="other"))
    broken.package("2.0", 20)
    assert pins(compat("acme")) == ("acme==2.0",)
    assert pins(compat()) == ()


def test_a_dependency_that_holds_tensorflow_back_moves_too(world):
    world.install(world.tensorflow("2.20.0"), world.package("1.0", 18, "glue"))
    world.install(world.index.add("glue", "20", "tensorflow~=2.20.0"))
    world.index.add("glue", "19", "tensorflow~=2.19.0")
    world.index.add("glue", "18", "tensorflow~=2.18.0")
    world.tensorflow("2.18.1")
    assert pins(compat()) == ("tensorflow-cpu==2.18.1", "glue==18")


@pytest.fixture
def for_the_other_flavour(world):
    world.install(world.tensorflow("2.19.1"))
    world.tensorflow("2.18.1", minors=[18, 99])
    world.tensorflow("2.19.1", name="tensorflow", minors=[19, 99])
    return world.package("1.0", 99, "tensorflow~=2.19.0")


def test_another_flavour_comes_last_and_after_an_uninstall(
    world, for_the_other_flavour, tfplug_compat
):
    world.install(for_the_other_flavour)
    assert tfplug_compat(status=1).out.splitlines()[-4:] == [
        "TensorFlow must change, unless you can do without acme.",
        "With this, acme 1.0 (installed) fits tensorflow 2.19.1:",
        "pip uninstall -y tensorflow-cpu",
        "pip install --no-deps tensorflow==2.19.1",
    ]


def test_a_survey_goes_on_to_another_flavour(for_the_other_flavour):
    report = compat("acme==1.0")
    assert [(it.fits, bool(it.excluded_by)) for it in report.verdicts] == [
        (True, True),
        (False, False),
    ]
    assert (report.ok, report.uninstall) == (True, ("tensorflow-cpu",))
    assert pins(report) == ("tensorflow==2.19.1", "acme==1.0")


def test_flavours_over_each_other_are_both_removed_or_else_mentioned(broken):
    broken.install(broken.tensorflow("2.20.0", name="tensorflow"))
    broken.tensorflow("2.18.1", name="tensorflow")
    assert sorted(compat().uninstall) == ["tensorflow", "tensorflow-cpu"]
    broken.package("2.0", 20)
    assert "installed over each other" in compat().warnings[0]


def test_a_nightly_stub_and_the_flavour_behind_it_are_not_over_each_other(world):
    names = ("tf-nightly", "tf-nightly-intel")
    world.install(*(world.tensorflow("2.20.0", name=it) for it in names), world.package("1.0", 20))
    assert compat().warnings == ()


def test_a_package_that_is_not_installed_gets_the_version_for_this_tensorflow(world):
    world.install(world.tensorflow("2.20.0"))
    world.package("2.0", 20, "tensorflow~=2.20.0")
    world.package("3.0", 22, "tensorflow~=2.22.0")
    report = compat("acme")
    assert (report.ok, pins(report)) == (True, ("acme==2.0",))
    assert world.downloads == ["acme-2.0"]


@pytest.mark.parametrize("package", ["acme", "acme==1.0"])
def test_a_named_tensorflow_gets_the_version_of_the_package_that_fits(
    broken, tfplug_compat, package
):
    broken.tensorflow("2.22.1", "boards")
    broken.index.add("boards")
    broken.package("2.0", 20, "tensorflow~=2.20.0")
    broken.package("3.0", 22, "tensorflow~=2.22.0")
    lines = tfplug_compat(package, "--tensorflow", "2.22", status=1).out.splitlines()
    assert lines[0].endswith("; acme 3.0 fits.")
    assert lines[-1] == "pip install --no-deps tensorflow-cpu==2.22.1 acme==3.0 boards==1.0"


def test_a_named_tensorflow_that_is_installed_is_not_downloaded(broken):
    (broken.site / "tensorflow_cpu-2.20.0.dist-info" / "INSTALLER").write_text("pip\n")
    (verdict,) = compat("acme", "2.20").verdicts
    assert verdict.installed
    assert "tensorflow_cpu-2.20.0" not in broken.downloads


@pytest.mark.parametrize(
    "part", ["", "lib/python3.11/site-packages", "lib/python3.11/site-packages/tensorflow"]
)
def test_tensorflow_may_be_an_installed_folder(broken, tmp_path, part):
    other = unpack(tmp_path / "env/lib/python3.11/site-packages", broken.tensorflow("2.18.1"))
    (verdict,) = compat("acme", tmp_path / "env" / part).verdicts
    assert (verdict.version, verdict.fits, verdict.installed) == ("2.18.1", True, False)
    shutil.rmtree(other / "tensorflow_cpu-2.18.1.dist-info")
    (verdict,) = compat("acme", tmp_path / "env" / part).verdicts
    assert (verdict.version, verdict.fits, verdict.excluded_by) == ("unknown", True, None)


def test_an_installed_tensorflow_is_read_again_once_it_changes(broken):
    assert not compat().ok
    broken.install(broken.tensorflow("2.20.0", minors=[18, 20]))
    assert compat().ok


@pytest.fixture
def front(world):
    """A package that keeps its libraries in another, which an extra picks."""
    for version in ("2.15.1", "2.18.1"):
        world.tensorflow(version, minors=[15])
    world.package("1.0.1", 15, name="acme-lib")
    pins = [
        f"acme-lib==1.0.{n}; extra == '{extra}'" for n, extra in enumerate(["old", "cpu", "gpu"])
    ]
    return world.index.add("acme", "1.0", "tensorflow~=2.15.0", *pins)


def test_a_package_is_followed_to_its_libraries_and_its_range_is_kept(world, front):
    report = compat("acme", flavour="tensorflow-cpu")
    assert [(it.package, it.fits, it.excluded_by) for it in report.verdicts] == [
        ("acme-lib", True, None),
        ("acme-lib", True, "acme requires tensorflow~=2.15.0"),
    ]
    assert pins(report) == ("tensorflow-cpu==2.15.1", "acme==1.0", "acme-lib==1.0.1")


@pytest.mark.parametrize("names", [[], ["acme"], ["acme-lib"]])
def test_an_installed_front_holds_its_libraries_and_tensorflow(world, front, names):
    world.install(world.tensorflow("2.20.0"), front, world.package("1.0.1", 15, name="acme-lib"))
    world.package("1.0.2", 20, name="acme-lib")
    assert pins(compat(names)) == ("tensorflow-cpu==2.15.1",)


def test_an_installed_package_is_followed_to_the_op_packages_that_it_requires(broken):
    broken.install(broken.index.add("models", "1.0", "acme"))
    broken.package("2.0", 20)
    report = compat("models")
    assert (report.plugin, pins(report)) == ("acme 1.0 (installed)", ("acme==2.0",))


@pytest.mark.parametrize(
    ("origin", "is_listed", "is_replaced"),
    [("dir_info", True, False), ("archive_info", False, False), ("archive_info", True, True)],
)
def test_a_private_package_is_not_swapped_for_a_namesake(broken, origin, is_listed, is_replaced):
    (broken.site / "acme-1.0.dist-info/direct_url.json").write_text(json.dumps({origin: {}}))
    if not is_listed:
        next(broken.index.folder.glob("acme-1.0-*")).unlink()
    broken.package("99.0", 20)
    assert pins(compat()) == (("acme==99.0",) if is_replaced else ("tensorflow-cpu==2.18.1",))


def test_a_project_on_two_indexes_needs_a_source(broken, tmp_path, monkeypatch, tfplug_compat):
    broken.package("2.0", 20)
    with LoopbackIndex(tmp_path / "other") as other:
        op_wheel(other.folder, "acme", "99.0", ops_for(20))
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
        output = tfplug_compat(status=1).out
        assert ("--source" in output, "pip install" in output) == (True, False)
        assert pins(compat(sources=[f"acme={broken.index.url}"])) == ("acme==2.0",)


def test_an_index_that_fails_leaves_the_findings(broken, tfplug_compat):
    broken.index.broken |= {"/simple/acme/": 401, "/simple/other/": 401}
    for names in ([], ["acme", "other"]):
        first, *errors = tfplug_compat(*names, status=1).out.splitlines()
        assert first.startswith("acme 1.0 (installed) does not fit")
        assert len(errors) == max(1, len(names))
        assert all(broken.index.host in error for error in errors)


@pytest.mark.parametrize("damage", [lambda data: data[:300], lambda data: b"junk", None])
def test_a_library_that_cannot_be_read_is_named_and_installed_again(broken, tfplug_compat, damage):
    broken.package("2.0", 20)
    broken.install(broken.package("1.0", 20, name="other"))
    broken.package("1.1", 20, name="other")
    library = broken.site / "other" / "_ops.so"
    library.write_bytes(damage(library.read_bytes())) if damage else library.unlink()
    first, second, *_, line = tfplug_compat(status=1).out.splitlines()
    assert first.startswith("acme 1.0 (installed) does not fit")
    assert str(library) in second
    assert line == "pip install --no-deps --force-reinstall acme==2.0 other==1.0"


def test_with_no_tensorflow_it_names_one(world):
    world.install(world.package("1.0", 18, "tensorflow<2.20"))
    for version in ("2.18.1", "2.20.0"):
        world.tensorflow(version, "boards", name="tensorflow")
    world.index.add("boards")
    report = compat()
    assert (report.ok, pins(report)) == (False, ("tensorflow==2.18.1", "boards==1.0"))


def test_a_plugin_that_links_but_declares_another_range_is_not_ok(world):
    files = {
        "acme/plugin.toml": 'tensorflow = "<2.20"\nlibraries = ["_ops.so"]',
        "{dist_info}/entry_points.txt": "[tensorflow_plugins]\nacme = acme\n",
    }
    world.install(world.tensorflow("2.20.0"), world.package("1.0", 20, files=files))
    world.tensorflow("2.19.0", minors=[20])
    report = compat()
    assert (report.ok, pins(report)) == (False, ("tensorflow-cpu==2.19.0",))


def test_op_packages_are_found_by_their_libraries_alone(world, tmp_path):
    folder, unlinked = tmp_path / "wheels", replace(ops_for(20), needs=())
    world.install(
        op_wheel(folder, "linked", "1.0", ops_for(20)),
        op_wheel(folder, "global-symbols", "1.0", unlinked, "tensorflow"),
        op_wheel(folder, "unrelated", "1.0", Lib("_ops.so", ("start",)), "tensorflow"),
        make_wheel(folder, "script", files={"script/lib.so": "INPUT(libother.so)"}),
        make_wheel(folder, "mac", files={"mac/lib.dylib": ops_for(20).build(MACOS).read_bytes()}),
        make_wheel(
            folder,
            "editable",
            files={"{dist_info}/direct_url.json": '{"dir_info": {"editable": true}}'},
        ),
    )
    source = unpack(tmp_path / "source", op_wheel(tmp_path, "editable", "1.0", ops_for(20)))
    shutil.rmtree(source / "editable-1.0.dist-info")
    (world.site / "editable.pth").write_text(str(source))
    installed = read_environment(tmp_path / "venv").distributions
    users = {name: tensorflow_users(installed[name]) for name in installed}
    assert {name: found.libraries for name, found in users.items() if found} == {
        "editable": (source / "editable/_ops.so",),
        "global-symbols": (world.site / "global_symbols/_ops.so",),
        "linked": (world.site / "linked/_ops.so",),
    }


def test_an_in_house_tensorflow_is_no_op_package_and_is_never_replaced(world):
    world.tensorflow("2.18.1", name="tensorflow")
    world.install(world.tensorflow("2.20.0", name="corp-tensorflow"), world.package("1.0", 18))
    report = compat()
    assert [(it.package, it.flavour) for it in report.verdicts] == [("acme", "corp-tensorflow")]
    assert pins(report) == ()
    world.package("2.0", 20, "tensorflow~=2.20.0")
    assert pins(compat()) == ("acme==2.0",)


def test_condas_tensorflow_is_never_replaced(broken):
    broken.tensorflow("2.18.1", name="tensorflow")
    (broken.site / "tensorflow_cpu-2.20.0.dist-info/INSTALLER").write_text("conda")
    assert compat().install == ()


def test_the_metadata_of_a_tensorflow_that_is_ruled_out_is_not_fetched(broken):
    broken.tensorflow("2.19.1")
    assert pins(compat()) == ("tensorflow-cpu==2.18.1",)
    assert not [path for path in broken.index.requests if "2.19.1" in path]


def test_a_pin_to_the_installed_version_is_met_by_it(broken):
    assert pins(compat(["acme==1.0", "acme>=1"])) == ("tensorflow-cpu==2.18.1",)


def test_files_among_several_arguments_stay_as_they_are(broken, tmp_path):
    broken.package("2.0", 20)
    wheel = op_wheel(tmp_path, "other", "1.0", ops_for(20))
    library = shutil.copy(ops_for(20).build(), tmp_path / "libloose.so")
    assert pins(compat(["acme", wheel, library])) == (str(wheel), "acme==2.0")


def test_each_of_several_wheels_of_one_project_is_examined(world, tmp_path):
    wheels = [op_wheel(tmp_path / str(minor), "acme", "1.0", ops_for(minor)) for minor in (18, 20)]
    report = compat(wheels, world.tensorflow("2.20.0"))
    assert ([verdict.fits for verdict in report.verdicts], report.ok) == ([False, True], False)


def test_a_loose_plugin_is_not_looked_up_and_holds_tensorflow(broken, monkeypatch, tmp_path):
    monkeypatch.setenv(
        "TF_PLUGINS_PATH", str(shutil.copy(ops_for(20).build(), tmp_path / "libloose.so"))
    )
    assert "With tensorflow-cpu 2.20.0: acme 1.0 (installed) does not" in compat("acme").errors[0]
    assert not [path for path in broken.index.requests if "loose" in path]
    monkeypatch.setenv("TF_PLUGINS_PATH", str(tmp_path / "libgone.so"))
    assert not compat("gone").ok


def test_a_package_with_no_wheel_for_this_python_gets_no_line(world):
    world.install(world.tensorflow("2.20.0"))
    world.package("1.0", 20, tag="cp39-cp39-manylinux_2_27_x86_64")
    report = compat("acme")
    assert (report.ok, pins(report), "Python" in report.errors[0]) == (False, (), True)


def test_another_environments_tensorflow_gets_a_line_only_if_it_is_named_alone(broken, tmp_path):
    broken.package("2.0", 22)
    folders = [unpack(tmp_path / it, broken.tensorflow(it)) for it in ("2.21.0", "2.22.1")]
    assert pins(compat("acme", folders[1])) == ("acme==2.0",)
    report = compat("acme", folders)
    assert [verdict.alternative for verdict in report.verdicts] == [None, "acme==2.0"]
    assert pins(report) == ()


def test_what_an_egg_info_requires_is_respected(broken):
    (info := broken.site / "app-1.0.egg-info").mkdir()
    (info / "PKG-INFO").write_text("Name: app\nVersion: 1.0\n")
    (info / "requires.txt").write_text("acme<3\n")
    broken.package("2.0", 20)
    broken.package("3.0", 20)
    assert pins(compat()) == ("acme==2.0",)


def test_what_stands_in_the_way_of_the_new_tensorflow_moves_too(world):
    world.install(world.tensorflow("2.20.0"), world.package("1.0", 18))
    world.install(world.index.add("arrays", "2"), world.index.add("dtypes", "7", "arrays>=2"))
    world.index.add("arrays", "1")
    world.index.add("dtypes", "5", "arrays")
    world.tensorflow("2.18.1", "dtypes", "arrays<2")
    assert pins(compat()) == ("tensorflow-cpu==2.18.1", "arrays==1", "dtypes==5")


def test_the_users_own_uv_settings_hold(broken, tmp_path, monkeypatch):
    broken.package("9.0", 20)
    with LoopbackIndex(tmp_path / "private") as private:
        for version, minor in (("1.0", 18), ("2.0", 20)):
            op_wheel(private.folder, "acme", version, ops_for(minor))
        monkeypatch.setenv("UV_INDEX", private.url)
        assert pins(compat()) == ("acme==2.0",)


def test_python_names_the_environment(world, tmp_path, tfplug_compat):
    world.install(world.tensorflow("2.20.0"))
    venv.create(tmp_path / "other", symlinks=True)
    site = read_environment(tmp_path / "other").site_packages
    unpack(site, world.tensorflow("2.22.1"), world.package("1.0", 18))
    world.package("2.0", 22)
    for option in ("--python", "--tensorflow"):
        output = tfplug_compat(option, tmp_path / "other", status=1).out
        assert f"Environment: {tmp_path / 'other'} (Python 3." in output
        assert "acme 1.0 (installed) does not fit tensorflow-cpu 2.22.1" in output
        assert output.endswith("pip install --no-deps acme==2.0\n")
    assert not compat(tensorflow=site).ok
    both = [f"--tensorflow={folder}" for folder in (site, world.site)]
    assert "whose packages" in tfplug_compat(*both, status=2).err


def test_a_tensorflow_among_the_arguments_is_the_build(broken, tmp_path):
    for build in ("tensorflow-cpu==2.18.1", next(broken.index.folder.glob("*cpu-2.18.1*"))):
        report = compat([build, "acme"])
        assert [(v.package, v.version, v.fits) for v in report.verdicts] == [
            ("acme", "2.18.1", True)
        ]
    assert [v.version for v in compat(["tensorflow-cpu", "acme"]).verdicts] == ["2.20.0"]


@pytest.mark.parametrize(
    ("lines", "status", "expected"),
    [
        ("TensorFlow_CPU==2.18.1\r\nmodels\r\n", 0, "acme 1.0 fits tensorflow-cpu 2.18.1."),
        ("tensorflow-cpu==2.22.1\nmodels", 1, "1 symbol is missing; acme 3.0 fits."),
        ("acme==1.0\nacme==3.0; os_name == 'nt'", 1, "not fit tensorflow-cpu 2.20.0 (installed)"),
        ("tensorflow-cpu==2.22.1\nmodels\nacme==3.0", 1, "installed: models requires acme<2"),
        ("tensorflow-cpu==2.18.1\nplain", 0, "has no library that uses TensorFlow"),
        ("tensorflow-cpu==2.18.1\nmodels\nlegacy", 0, "lack of a wheel on your index: source."),
        ("tensorflow-cpu==2.18.1\nabsent", 2, "no files of absent"),
    ],
)
def test_a_requirements_file_is_checked_before_it_is_installed(
    world, tmp_path, tfplug_compat, lines, status, expected
):
    world.install(world.tensorflow("2.20.0"))
    for version, minor in (("1.0", 18), ("3.0", 22)):
        world.package(version, minor)
        world.tensorflow(f"2.{minor}.1")
    world.index.add("models", "1.0", "acme<2", "plain")
    world.index.add("plain")
    world.index.add("legacy", "1.0", "source")
    (world.index.folder / "source-1.0.tar.gz").write_bytes(b"never opened")
    (tmp_path / "requirements.txt").write_bytes(lines.encode())
    printed = tfplug_compat("-r", tmp_path / "requirements.txt", status=status)
    assert expected in printed.out + printed.err
    assert "plain-1.0" not in world.downloads


@pytest.mark.parametrize("variable", ["UV_INDEX", "UV_DEFAULT_INDEX"])
def test_the_pip_line_warns_of_an_index_that_only_uv_knows(
    broken, tmp_path, monkeypatch, tfplug_compat, variable
):
    broken.package("2.0", 20)
    assert "namesake" not in tfplug_compat(status=1).out

    with LoopbackIndex(tmp_path / "public") as public:
        monkeypatch.setenv("PIP_INDEX_URL", public.url)
        monkeypatch.setenv(variable, broken.index.url)
        output = tfplug_compat(status=1).out

    assert re.search(r"acme comes from \S*127.0.0.1", output)
    assert "could install a namesake" in output
    assert [path for path in public.requests if "acme" in path] == []
