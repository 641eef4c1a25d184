import os
import signal

import pytest
from hypothesis import settings

from tests.support.environments import Environment, Installation

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every child that a test interrupts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--tensorflow",
        metavar="REQUIREMENT",
        help="run on this TensorFlow, such as tensorflow-cpu==2.15.1, not the installed one",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "tensorflow" in item.fixturenames:
            item.add_marker(pytest.mark.tensorflow)


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    """Keep the developer's variables and cache folder out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("TF_PLUG", "ML_WHEEL_", "SOURCE_DATE_EPOCH", "TWINE_")):
                patch.delenv(name)
        # An environment with no TensorFlow would have doctor examine the developer's active one.
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        patch.setenv("TF_PLUGINS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tensorflow(request):
    """The `Installation` of TensorFlow under test. Tests import it in child processes only."""
    requirement = request.config.getoption("--tensorflow")
    return Installation.of(requirement) if requirement else Installation.running()


@pytest.fixture
def environment(tensorflow, tmp_path):
    """An empty virtual environment that sees that TensorFlow and this checkout."""
    return Environment.create(tmp_path / "environment", tensorflow)
