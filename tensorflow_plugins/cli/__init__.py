"""The `tfplug` command: dispatch and the one error boundary.

Each command is the module `commands/<name>.py`, with `configure(parser)` and `run(args) -> int`.
Only the chosen one is imported.
"""

import argparse
import gc
import io
import os
import signal
import sys
from importlib import import_module

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.processes import kill_running, stop_signals
from tensorflow_plugins_loader.support.text import printable_lines

_COMMANDS_BY_USER = {
    "If you run TensorFlow": {
        "doctor": "check the installed plugins and op packages, and explain what fails",
        "compat": "tell which versions fit together, and what to install",
        "list": "show the installed plugins, without running them",
    },
    "If you write a plugin or an op": {
        "new": "start a project from a template",
        "flags": "print the flags that compile and link against TensorFlow",
    },
    "If you release wheels, of any project": {
        "release": "go from a checkout to verified wheels",
        "workflow": "add the GitHub release workflow to a project",
        "lock": "pin requirements with hashes, or check the pins",
        "version": "show, set, bump or check a project's version",
        "stamp": "give built wheels and sdists a new version or name",
        "verify": "check wheels and sdists before they are uploaded",
        "diff": "show what changed between the wheels of two builds",
        "channel": "keep a static index of nightlies and releases",
    },
}
COMMANDS = {name: text for group in _COMMANDS_BY_USER.values() for name, text in group.items()}

_SIGINT = 2


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = sys.argv[1:] if argv is None else argv
    if not arguments or arguments[0] not in COMMANDS:
        _answer_without_command(arguments)
    command, *options = arguments
    if argv is None:
        _prepare_process()
    try:
        status = _run(command, options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as with `| head`. This keeps the flush at exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 128 + _SIGINT
    except (Error, OSError) as error:
        print(printable_lines(f"tfplug {command}: {error}"), file=sys.stderr)
        if "--json" in options:
            from .output import print_json

            print_json(command, {"error": str(error)})
        return 2 if isinstance(error, InputError) else 1


def _prepare_process() -> None:
    # A large wheel has an object for each member, none in a cycle. By default the collector would
    # walk them again and again, for a quarter of the run.
    gc.set_threshold(200_000)
    # A file's name need not fit the encoding of a pipe.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A cancelled CI job gets SIGTERM, which would leave temporary files and children behind.
    for number in stop_signals():
        signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    """End the children of every thread, and then unwind the main one."""
    kill_running()
    raise KeyboardInterrupt if number == _SIGINT else SystemExit(128 + number)


def _run(command: str, options: list[str]) -> int:
    from tensorflow_plugins_release.extra import needs_extra

    summary = COMMANDS[command]
    description = f"{summary[0].upper()}{summary[1:]}."
    parser = argparse.ArgumentParser(prog=f"tfplug {command}", description=description)
    with needs_extra():
        module = import_module(f".commands.{command}", __name__)
        module.configure(parser)
        parser.set_defaults(command=command)
        status: int = module.run(parser.parse_args(options))
    return status


def _answer_without_command(argv: list[str]) -> None:
    """Print the help, the version or a usage error, and exit."""
    lines = ["Load TensorFlow plugins safely; lock, stamp, verify and release wheels."]
    for user, group in _COMMANDS_BY_USER.items():
        lines += [f"\n{user}:", *(f"  {name:10}{text}" for name, text in group.items())]
    parser = argparse.ArgumentParser(
        prog="tfplug",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        description="\n".join(lines),
        epilog='Run "tfplug COMMAND --help" for the options of a command.',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the toolkit's own version")
    if argv and not argv[0].startswith("-"):
        from tensorflow_plugins_loader.support.files import suggestion

        parser.error(f'there is no command "{argv[0]}". {suggestion(argv[0], COMMANDS)}')
    if parser.parse_args(argv[:1]).version:
        from importlib.metadata import version

        print("tensorflow-plugins", version("tensorflow-plugins"))
    else:
        parser.print_help()
    parser.exit()
