"""The flags that choose a version scheme, shared by `stamp`, `version set` and `release`."""

import argparse

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.versions import Scheme

_SCHEMES = {
    "nightly": "X.Y.Z.devYYYYMMDD",
    "release": "X.Y.Z, or with --suffix such as X.Y.Zrc1",
    "snapshot": "X.Y.Z.dev0+selfbuilt",
    "custom": "X.Y.Z[.devDATE][+HASH][SUFFIX][.LOCAL]",
}
_DETAILS = {
    "date": ("nightly", "custom"),
    "suffix": ("release", "custom"),
    "git_hash": ("custom",),
    "local": ("custom",),
}


def add_scheme_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "new version", "With no scheme named, the ML_WHEEL_* variables choose one."
    )
    choice = group.add_mutually_exclusive_group()
    for name, form in _SCHEMES.items():
        choice.add_argument(f"--{name}", dest="scheme", action="store_const", const=name, help=form)
    choice.add_argument("--version", metavar="V", help="exactly this version")
    group.add_argument(
        "--date",
        metavar="YYYYMMDD",
        help="the build date (default for a nightly: SOURCE_DATE_EPOCH, else today, in UTC)",
    )
    group.add_argument("--suffix", help="what follows a release or custom version, such as rc1")
    group.add_argument("--git-hash", metavar="HASH", help="the commit of a custom build")
    group.add_argument("--local", metavar="LABEL", help="a custom build's label, such as cuda12")


def optional_scheme(args: argparse.Namespace) -> Scheme | None:
    """The scheme of the flags, else of the `ML_WHEEL_*` variables, else None."""
    details = {name: value for name in _DETAILS if (value := getattr(args, name)) is not None}
    for name in details:
        if args.scheme not in _DETAILS[name]:
            fitting = " or ".join(f"--{scheme}" for scheme in _DETAILS[name])
            raise InputError(f"--{name.replace('_', '-')} goes with {fitting}.")
    if args.scheme:
        scheme: Scheme = getattr(Scheme, args.scheme)(**details)
        return scheme
    return Scheme.from_environment() if args.version is None else Scheme.explicit(args.version)


def required_scheme(args: argparse.Namespace) -> Scheme:
    if (scheme := optional_scheme(args)) is None:
        raise InputError(
            "Say which version to make: --nightly, --release, --snapshot, --custom or "
            "--version V, or set ML_WHEEL_TYPE."
        )
    return scheme
