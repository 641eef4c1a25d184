"""The default smoke test: a script for the environment under test, given a JSON file."""

# ruff: noqa: T201

import json
import sys
from importlib import import_module
from importlib.metadata import version


def main(versions: dict[str, str], modules: list[str], plugins: list[str]) -> None:
    for name, expected in versions.items():
        if version(name) != expected:
            sys.exit(f"{name} is installed as {version(name)}, not as {expected}.")
    if plugins:
        check_plugins(plugins)
    for module in modules:
        import_module(module)
        print(f"Imported {module}.")


def check_plugins(distributions: list[str]) -> None:
    """Import TensorFlow as a user would, and see that the loader reports each plugin as loaded."""
    tensorflow = import_module("tensorflow")
    loader = import_module("tensorflow_plugins_loader.api")
    names = import_module("tensorflow_plugins_loader.support.names")
    for distribution in distributions:
        own = [
            o
            for o in loader.report()
            if names.normalize(o.plugin.distribution or "") == distribution
        ]
        if not own:
            sys.exit(f"No plugin of {distribution} was found when TensorFlow was imported.")
        for outcome in own:
            if outcome.status != "loaded":
                sys.exit(f"{outcome.name} was not loaded: {outcome.reason}")
            kinds = ", ".join(outcome.kinds)
            print(f"Loaded {outcome.name} ({kinds}) into TensorFlow {tensorflow.__version__}.")


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as task:
        main(**json.load(task))
