"""The note on the error of a `tf.load_op_library` that fails to link."""

import sys
import traceback

import pytest

from tensorflow_plugins_loader.runtime.internals import add_note
from tests.loader import native
from tests.loader.support import install, observe, write
from tests.support.downloads import download_wheel
from tests.support.environments import Environment, Installation

SCRIPT = """
import inspect, pickle, traceback, tensorflow as tf
from tensorflow.python.framework import load_library

for name, path in {paths!r}.items():
    try:
        seen[name] = load_library.load_op_library(library_filename=path).echo.__name__
    except Exception as error:
        shown = traceback.format_exception_only(type(error), error)
        seen[name] = [type(error).__name__, *"".join(shown).splitlines()]
seen["same"] = [
    tf.load_op_library is load_library.load_op_library is tf.compat.v1.load_op_library,
    pickle.loads(pickle.dumps(tf.load_library)) is tf.load_library,
    list(inspect.signature(tf.load_op_library).parameters),
]
"""


@pytest.fixture(scope="module")
def seen(shared, tensorflow):
    gone = native.plain("void _ZN4absl4GoneEi(int); void run(void) { _ZN4absl4GoneEi(0); }")
    files = {
        "acme/ops/_gone.so": gone,
        "acme/_driver.so": native.needing(native.plain("void driver(void) {}", "libabsent.so")),
        "acme/_good.so": native.ops(tensorflow, 'define("Echo");', constructor=True),
    }
    install(shared.site, "Acme_Text", files, version="2.18.1")
    paths = {
        "gone": shared.site / "acme" / "python" / ".." / "ops" / "_gone.so",
        "driver": shared.site / "acme" / "_driver.so",
        "good": shared.site / "acme" / "_good.so",
        "own": write(shared.prefix / "zero_out.so", gone),
        "missing": shared.site / "acme" / "_missing.so",
    }
    (shared.site / "acme" / "python").mkdir()
    script = SCRIPT.format(paths={name: str(path) for name, path in paths.items()})
    return observe(shared, script).seen


def test_the_note_names_the_package_this_tensorflow_and_the_command(seen):
    kind, error, note = seen["gone"]
    assert kind == "NotFoundError"
    assert error.endswith("_gone.so: undefined symbol: _ZN4absl4GoneEi")
    assert note.startswith("acme-text 2.18.1 does not fit tensorflow")
    assert note.endswith(
        'lacks a symbol it needs (absl::Gone(int)). Run "tfplug compat acme-text" to see what to '
        "install."
    )


def test_a_missing_driver_is_not_blamed_on_tensorflow(seen):
    assert 'it needs libabsent.so, which was not found. Run "tfplug doctor"' in seen["driver"][2]


def test_a_library_of_the_users_own(seen):
    assert seen["own"][2].startswith("zero_out.so does not fit")
    assert seen["own"][2].endswith("Build it again, against this TensorFlow.")


def test_all_else_is_untouched(seen):
    assert (seen["good"], len(seen["missing"])) == ("echo", 2)
    assert seen["same"] == [True, True, ["library_filename"]]


def test_a_traceback_shows_the_note_on_every_python():
    class OpError(Exception):
        _message = "undefined symbol"

        def __str__(self):
            return self._message

    error = OpError()
    add_note(error, "a note")
    assert "".join(traceback.format_exception(error)).endswith("undefined symbol\na note\n")
    assert ("a note" in str(error)) is (sys.version_info < (3, 11))


@pytest.mark.wide
def test_a_real_package_beside_a_newer_tensorflow(tmp_path):
    environment = Environment.create(tmp_path / "env", Installation.of("tensorflow-cpu==2.20.0"))
    environment.install(download_wheel("scann==1.3.5"))
    *_, error, note = environment.run("-c", "import scann", status=1).stderr.splitlines()
    assert error.startswith("tensorflow.python.framework.errors_impl.NotFoundError: ")
    assert note.startswith("scann 1.3.5 does not fit tensorflow-cpu 2.20.0: ")
    assert 'Run "tfplug compat scann"' in note
