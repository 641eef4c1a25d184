"""`tfplug list`"""

import argparse
import sys
from dataclasses import asdict

from tensorflow_plugins_loader.discovery import discover
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.support.text import printable

from ..output import add_json_option, print_json, print_table


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    plugins = discover()
    if args.json:
        print_json("list", {"plugins": [asdict(plugin) for plugin in plugins]})
    elif plugins:
        print_table(("Name", "Version", "Source", "Files"), map(_row, plugins))
    else:
        print("No plugins are installed.")
    faulty = [plugin for plugin in plugins if plugin.problem]
    for plugin in faulty:
        print(printable(f"{plugin} cannot be loaded: {plugin.problem}"), file=sys.stderr)
    return 1 if faulty else 0


def _row(plugin: Plugin) -> tuple[str, ...]:
    files = [printable(str(file)) for file in (*plugin.libraries, plugin.initializer) if file]
    return printable(plugin.name), plugin.version or "-", plugin.source, "\n".join(files) or "-"
