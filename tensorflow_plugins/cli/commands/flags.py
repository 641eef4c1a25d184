"""`tfplug flags`: print the compiler and linker flags for the installed TensorFlow."""

import argparse
import shlex

from tensorflow_plugins.cli.output import add_json_option, print_json
from tensorflow_plugins.flags import CMAKE_FOLDER, build_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: c++ plugin.cc -o libplugin.so $(tfplug flags)"
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--compile", action="store_true", help="print only the compiler's flags")
    only.add_argument("--link", action="store_true", help="print only the linker's flags")
    only.add_argument(
        "--cmake-dir", action="store_true", help="print the folder of the CMake package"
    )
    parser.add_argument(
        "--export-all",
        action="store_true",
        help="export every symbol, and not only those that TensorFlow calls",
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.cmake_dir and not args.json:
        print(CMAKE_FOLDER)
        return 0
    flags = build_flags(export_all=args.export_all)
    if args.json:
        print_json("flags", {**vars(flags), "cmake_dir": CMAKE_FOLDER})
    elif args.compile:
        print(shlex.join(flags.compile))
    elif args.link:
        print(shlex.join(flags.link))
    else:
        print(shlex.join(flags.compile + flags.link))
    return 0
