"""The flags that choose a version scheme, shared by `stamp`, `version set` and `release`."""

import argparse

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.versions import Scheme

_SCHEMES = {
    "nightly": "X.Y.Z.devYYYYMMDD",
    "release": "X.Y.Z, or with --suffix such as X.Y.Zrc1",
    "snapshot": "X.Y.Z.dev0+selfbuilt",
    "custom": "X.Y.Z[.devDATE][+HASH][SUFFIX]",
}
_DETAILS = {
    "date": ("nightly", "custom"),
    "suffix": ("release", "custom"),
    "git_hash": ("custom",),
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
        metavar="YYYYMMDD[HH]",
        help="the build date (default for a nightly: SOURCE_DATE_EPOCH, else today, in UTC)",
    )
    group.add_argument("--suffix", help="what follows a release or custom version, such as rc1")
    group.add_argument("--git-hash", metavar="HASH", help="the commit of a custom build")
    group.add_argument(
        "--local",
        metavar="LABEL",
        help='the local label, such as cu124, alone or with any scheme; "" drops it',
    )


def optional_scheme(args: argparse.Namespace) -> Scheme | None:
    """The scheme of the flags, else of the `ML_WHEEL_*` variables, else None."""
    details = {name: getattr(args, name) for name in _DETAILS if getattr(args, name) is not None}
    for name in details:
        if args.scheme not in _DETAILS[name]:
            fitting = " or ".join(f"--{scheme}" for scheme in _DETAILS[name])
            raise InputError(f"--{name.replace('_', '-')} goes with {fitting}.")
    scheme: Scheme | None
    if args.scheme:
        scheme = getattr(Scheme, args.scheme)(**details)
    elif args.version is not None:
        scheme = Scheme.explicit(args.version)
    else:
        scheme = Scheme.from_environment()
    if scheme is None:
        return None if args.local is None else Scheme.relabel(args.local)
    return scheme.with_local(args.local)


def required_scheme(args: argparse.Namespace) -> Scheme:
    scheme = optional_scheme(args)
    if scheme is None:
        raise InputError(
            "Say which version to make: --nightly, --release, --snapshot, --custom, "
            "--version V or --local L, or set ML_WHEEL_TYPE."
        )
    return scheme
