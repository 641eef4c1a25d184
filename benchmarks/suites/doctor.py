"""`tfplug doctor` and `tfplug list` on another environment."""

import sys

from benchmarks.measure import BIN, call, command, compare, in_turn
from tensorflow_plugins.doctor import diagnose
from tensorflow_plugins.doctor.survey import Survey
from tensorflow_plugins_release.environment import read_environment
from tests.doctor import healthy_environments


def comparisons(scratch):
    small = healthy_environments.create(scratch / "small", "3.11", "flask==3.1.2")
    contenders = {"tfplug": _doctor(small), "importing each": _importing_each(small, scratch)}
    yield compare("`tfplug doctor --python`, 7 distributions", contenders)
    yield compare("`diagnose(python)`, 7 distributions", {"tfplug": call(diagnose, small.python)})

    large = healthy_environments.large()
    count = len(read_environment(large.prefix).distributions)
    # The warm-up of the peer leaves bytecode in the environment, for both.
    contenders = {"tfplug": _doctor(large), "importing each": _importing_each(large, scratch)}
    job = f"`tfplug doctor --python`, healthy: {count} distributions with TensorFlow"
    yield compare(job, contenders, runs=1, target=2)

    contenders = {
        "tfplug": command(BIN / "tfplug", "list", "--python", large.prefix),
        "pip list": command(sys.executable, "-m", "pip", "--python", large.python, "list"),
    }
    yield compare(f"`tfplug list --python`, {count} distributions", contenders)


def _doctor(environment):
    return command(BIN / "tfplug", "doctor", "--python", environment.prefix)


def _importing_each(environment, scratch):
    """One process for the main module of each distribution."""
    survey = Survey(read_environment(environment.prefix))
    modules = set(map(survey.main_module, survey.environment.distributions.values()))
    options = {"env": {"PYTHONDONTWRITEBYTECODE": ""}, "cwd": scratch}
    programs = (f"import {module}" for module in sorted(modules - {None}))
    return in_turn(*(command(environment.python, "-c", each, **options) for each in programs))
