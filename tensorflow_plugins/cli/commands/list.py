"""`tfplug list`"""

import argparse
import sys
from dataclasses import asdict

from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.support.text import printable
from tensorflow_plugins_release.environment import choose_environment

from ..output import add_json_option, print_json, print_table

_OP_PACKAGES = 'For packages that load their own ops, such as tensorflow-text, run "tfplug doctor".'


def configure(parser: argparse.ArgumentParser) -> None:
    add_python_option(parser)
    add_json_option(parser)


def add_python_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the interpreter or environment folder to examine (default: this one if it has "
        "TensorFlow, or else the active one)",
    )


def run(args: argparse.Namespace) -> int:
    environment = choose_environment(args.python)
    plugins = environment.plugins()
    if args.json:
        listed = [asdict(plugin) for plugin in plugins]
        print_json("list", {"python": environment.python, "plugins": listed})
    elif plugins:
        print_table(("Name", "Version", "Source", "Files"), map(_row, plugins))
    else:
        print("No plugins are installed.")
    if not args.json:
        if not environment.is_running:
            print(printable(f"Environment: {environment}"), file=sys.stderr)
        print(_OP_PACKAGES, file=sys.stderr)
    faulty = [plugin for plugin in plugins if plugin.problem]
    for plugin in faulty:
        print(printable(f"{plugin} cannot be loaded: {plugin.problem}"), file=sys.stderr)
    return 1 if faulty else 0


def _row(plugin: Plugin) -> tuple[str, ...]:
    files = [str(library) for library in plugin.libraries]
    for build in plugin.builds:
        files += [f"{library} (TensorFlow {build.tensorflow})" for library in build.libraries]
    files += [plugin.initializer] if plugin.initializer else []
    listing = "\n".join(map(printable, files)) or "-"
    return printable(plugin.name), plugin.version or "-", plugin.source, listing
