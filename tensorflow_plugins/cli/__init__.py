"""The `tfplug` command: dispatch and the one error boundary.

Each command is the module `commands/<name>.py`, with `configure(parser)` and `run(args) -> int`.
Only the chosen one is imported.
"""

import argparse
import io
import os
import sys
from importlib import import_module

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.text import printable_lines

COMMANDS = {
    "list": "show the installed plugins, without running them",
    "doctor": "try the plugins on this TensorFlow and explain what fails",
    "compat": "tell which TensorFlow builds a plugin links against",
    "new": "start a plugin project from a template",
    "flags": "print the flags that compile and link a plugin",
    "lock": "pin requirements with hashes, or check the pins",
    "version": "show, set, bump or check a project's version",
    "stamp": "give built wheels a new version or name",
    "verify": "check wheels before they are uploaded",
    "release": "go from a checkout to verified wheels",
    "channel": "keep a static index of nightlies and releases",
    "diff": "show what changed between two builds' wheels",
}

_SIGINT = 2


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _prepare_process()
    try:
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as with `| head`. This keeps the flush at exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 128 + _SIGINT
    except (Error, OSError) as error:
        print(printable_lines(f"tfplug {args.command}: {error}"), file=sys.stderr)
        if getattr(args, "json", False):
            from .output import print_json

            print_json(args.command, {"error": str(error)})
        return 2 if isinstance(error, InputError) else 1


def _prepare_process() -> None:
    import gc
    import signal

    # A large wheel has an object for each member, none in a cycle. By default the collector would
    # walk them again and again, for a quarter of the run.
    gc.set_threshold(200_000)
    # A file's name need not fit the encoding of a pipe.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A cancelled CI job gets SIGTERM, which would leave temporary files and children behind.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def _stop(number: int, frame: object) -> None:
    """End the children of every thread, and then unwind the main one."""
    from tensorflow_plugins_loader.support.processes import kill_running

    kill_running()
    raise KeyboardInterrupt if number == _SIGINT else SystemExit(128 + number)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tfplug",
        description="Load TensorFlow plugins safely; lock, stamp, verify and release wheels.",
        epilog='Run "tfplug COMMAND --help" for the options of a command.',
    )
    parser.add_argument("--version", action="store_true", help="show the toolkit's own version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    chosen = argv[0] if argv and argv[0] in COMMANDS else None
    for name in [chosen] if chosen else COMMANDS:
        summary = COMMANDS[name]
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        if chosen:
            module = import_module(f".commands.{name}", __name__)
            module.configure(command)
            command.set_defaults(run=module.run)
    if argv[:1] == ["--version"]:
        from importlib.metadata import version

        print("tensorflow-plugins", version("tensorflow-plugins"))
        parser.exit()
    if argv and not chosen and not argv[0].startswith("-"):
        from tensorflow_plugins_loader.support.files import suggestion

        parser.error(f'there is no command "{argv[0]}". {suggestion(argv[0], COMMANDS)}')
    return parser.parse_args(argv or ["--help"])
