"""`tfplug new`: start a plugin project from a template."""

import argparse

from tensorflow_plugins.scaffold import TEMPLATES, new_project

_INSTALL = ("pip install pytest --editable .",)
# An isolated build would be for the newest TensorFlow, which need not be the installed one.
_INSTALL_CPP = (
    "pip install pytest scikit-build-core cmake ninja",
    "pip install --no-build-isolation --editable .",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="the project and the folder to make for it, such as acme-npu"
    )
    parser.add_argument(
        "--kind",
        required=True,
        metavar=f"{{{','.join(TEMPLATES)}}}",
        help="what the plugin adds to TensorFlow",
    )


def run(args: argparse.Namespace) -> int:
    folder = new_project(args.name, args.kind)
    print(f"Made the {args.kind} plugin {folder}. To build and test it:\n")
    install = _INSTALL_CPP if args.kind == "cpp-ops" else _INSTALL
    for command in (f"cd {folder}", *install, "pytest"):
        print(f"  {command}")
    return 0
