"""The default smoke test. It runs in the environment under test, with nothing of ours installed.

It reads its task from the JSON file that is its first argument, and writes what it found to the
second. A fault ends it with a traceback or a message.
"""

# ruff: noqa: T201

import json
import sys
from importlib import import_module
from typing import Any

SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


def main(task: dict[str, Any]) -> dict[str, Any]:
    if task["plugins"]:
        check_plugins(task["plugins"])
    versions = {}
    for name in task["modules"]:
        stated = getattr(import_module(name), "__version__", None)
        print(f"Imported {name}.")
        if isinstance(stated, str):
            versions[name] = stated
    notes = []
    for name, modules in task["entry_points"].items():
        notes += load_entry_points(name, **modules)
    return {"versions": versions, "notes": notes}


def check_plugins(distributions: list[str]) -> None:
    """Import TensorFlow as a user would, and see that the loader reports each plugin as loaded."""
    tensorflow = import_module("tensorflow")
    outcomes = import_module("tensorflow_plugins_loader.api").report()
    normalize = import_module("tensorflow_plugins_loader.support.names").normalize
    for name in distributions:
        own = [each for each in outcomes if normalize(each.plugin.distribution or "") == name]
        if not own:
            sys.exit(f"No plugin of {name} was found when TensorFlow was imported.")
        for outcome in own:
            if outcome.status != "loaded":
                sys.exit(f"{outcome.name} was not loaded: {outcome.reason}")
            kinds = ", ".join(outcome.kinds)
            print(f"Loaded {outcome.name} ({kinds}) into TensorFlow {tensorflow.__version__}.")


def load_entry_points(name: str, own: list[str], of_extras: list[str]) -> list[str]:
    """Load those that need no extra, and return a note for each that needs more than is here.

    `own` are the wheel's top-level names, and `of_extras` those of the packages of its extras.
    """
    from importlib.metadata import distribution  # Slow to import, and many wheels have none.

    notes = []
    for point in distribution(name).entry_points:
        if point.extras or point.group == "tensorflow_plugins":
            continue
        subject = f'The entry point "{point.name}" in {point.group}'
        try:
            point.load()
        except SystemExit:
            notes.append(f"{subject} exits as it is loaded, so it was not tested.")
        except Exception as error:
            absent = missing_package(error)
            # A command must work as installed. Other entry points are loaded by a host, such as
            # pytest, which the wheel need not require.
            is_optional = point.group not in SCRIPT_GROUPS or absent.lower() in of_extras
            if not absent or absent in own or not is_optional:
                raise RuntimeError(f"{subject} cannot be loaded: {error}") from error
            notes.append(f"{subject} needs {absent}, so it was not tested.")
        else:
            print(f"{subject} was loaded.")
    return notes


def missing_package(error: BaseException | None) -> str:
    """The top-level name whose absence led to an error, or "" if that was not the cause."""
    while error:
        if isinstance(error, ModuleNotFoundError):
            return (error.name or "").partition(".")[0]
        error = error.__context__
    return ""


if __name__ == "__main__":
    task_file, result_file = sys.argv[1:]
    del sys.argv[1:]  # A module may read them as it is imported.
    with open(task_file, encoding="utf-8") as file:
        result = main(json.load(file))
    with open(result_file, "w", encoding="utf-8") as file:
        json.dump(result, file)
