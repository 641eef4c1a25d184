"""Version schemes: how a project's version becomes that of a nightly, release or custom build.

The formats are those of TensorFlow, XLA and JAX. The functions below `Scheme` are the shared ways
to parse a version, spell it for C, and test it against a specifier.
"""

from __future__ import annotations

import datetime
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

MAX_VERSION_LENGTH = 128
_HASH_LENGTH = 9
_LAST_SECOND = 253402300799  # of the year 9999
# The parts of a local label that describe one build, not a variant. Ours are "selfbuilt" and a git
# hash. The others come from tools that read git tags, such as setuptools-scm and versioneer.
_BUILD_PARTS = r"""(?x) (?<![^.]) (
      selfbuilt | dirty | untagged
    | (\d+\.)? g[0-9a-f]{7,40}               # a count of commits, then "g" and a hash
    | (?=\w*[a-f]) [0-9a-f]{7,40}            # a hash, or "d" and a date
    | (?=\w*\d) (?=\w*[a-f]) [0-9a-f]{6}     # a short hash
    | ^ (?!(19|20)\d{6}\b) \d{7,40}          # a hash of digits alone, but not a date. After a
                                             # word, digits are a version: cuda.1108001
) (?![^.])"""


class Scheme(NamedTuple):
    """A rule for a new version. Make one with the class methods, which check their input."""

    kind: Literal["nightly", "release", "snapshot", "custom", "explicit", "local"]
    ending: str
    """What follows the release number; for an explicit version, all of it."""
    local: str | None = None
    """The local label to give. None keeps the one that a version has, and "" drops it."""

    @classmethod
    def nightly(cls, date: str | None = None) -> Scheme:
        """`X.Y.Z.devYYYYMMDD[HH]`. The default is the UTC date of `SOURCE_DATE_EPOCH`, or today."""
        if date is None:
            return cls("nightly", time.strftime(".dev%Y%m%d", time.gmtime(source_date_epoch())))
        return cls("nightly", f".dev{_checked_date(date)}")

    @classmethod
    def release(cls, suffix: str = "") -> Scheme:
        """`X.Y.Z` or `X.Y.Zrc1`, whatever the version was a pre-release or nightly of."""
        return cls("release", _with_suffix("", suffix))

    @classmethod
    def snapshot(cls) -> Scheme:
        """`X.Y.Z.dev0+selfbuilt`."""
        return cls("snapshot", ".dev0+selfbuilt")

    @classmethod
    def custom(
        cls, date: str | None = None, git_hash: str = "", suffix: str = "", local: str | None = None
    ) -> Scheme:
        """`X.Y.Z[.devDATE][+HASH][SUFFIX]`, then `local` as a further part of the local label."""
        ending = "" if date is None else f".dev{_checked_date(date)}"
        if git_hash:
            ending += f"+{_short_hash(git_hash)}"
        return cls("custom", _with_suffix(ending, suffix)).with_local(local)

    @classmethod
    def explicit(cls, version: Version | str) -> Scheme:
        """That version, whatever it was before."""
        return cls("explicit", str(parse_version(version)))

    @classmethod
    def relabel(cls, local: str) -> Scheme:
        """The same version with that local label, or with none if it is empty."""
        return cls("local", "").with_local(local)

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] = os.environ) -> Scheme | None:
        """What the `ML_WHEEL_*` variables ask for, or None if none of them is set."""
        names = ("TYPE", "BUILD_DATE", "GIT_HASH", "VERSION_SUFFIX")
        values = [variables.get(f"ML_WHEEL_{name}", "") for name in names]
        if not any(values):
            return None
        kind, date, git_hash, suffix = values
        schemes: dict[str, Callable[[], Scheme]] = {
            "nightly": lambda: cls.nightly(date or None),
            "release": lambda: cls.release(suffix),
            "snapshot": cls.snapshot,
            "custom": lambda: cls.custom(date or None, git_hash, suffix),
        }
        make = schemes.get(kind or "snapshot")
        if make is None:
            raise InputError(f"ML_WHEEL_TYPE cannot be {kind!r}. {suggestion(kind, schemes)}")
        try:
            return make()
        except InputError as error:
            raise InputError(f"In the ML_WHEEL_* variables: {error}") from error

    def with_local(self, local: str | None) -> Scheme:
        """This scheme, giving that local label. None keeps a version's own, and "" drops it."""
        return self._replace(local=local and _checked_local(local))

    def apply(self, version: Version | str) -> Version:
        """The new version of a project or wheel that is at `version`."""
        if self.kind == "explicit":
            exact = parse_version(self.ending)
            return exact if self.local is None else _labelled(exact.public, [self.local])
        old = parse_version(version)
        ending, _, added = self.ending.partition("+")
        label = self.local
        if label is None:
            # A suffix such as "+cpu" names the variant itself.
            replaced = added and variant_label(Version(f"0+{added}"))
            label = "" if replaced else variant_label(old)
        new = _labelled(self._start(old, ending) + ending, [added, label])
        loses_hour = nightly_time(old) and len(str(new.dev)) < len(str(old.dev))
        if self.kind == "nightly" and loses_hour:
            raise InputError(
                f"{new} would sort below {old}, which has an hour. Give --date YYYYMMDDHH."
            )
        return new

    def _start(self, old: Version, ending: str) -> str:
        """What stays of the old version."""
        if self.kind == "local":
            return old.public
        if old.is_devrelease and ending.startswith(".dev"):
            return old.public.rpartition(".dev")[0]
        if (self.kind, ending) == ("release", "") and old.post is not None and old.pre is None:
            # Without its post number it would pass for a release that is already out.
            return f"{old.base_version}.post{old.post}"
        return old.base_version


def public_version(version: Version) -> Version:
    """The version without its local label."""
    return Version(version.public) if version.local else version


def variant_label(version: Version) -> str:
    """The local label without what tells of one build: "cu124" for `1.0+1a2b3c4d5.cu124`."""
    return ".".join(filter(None, re.sub(_BUILD_PARTS, "", version.local or "").split(".")))


def nightly_time(version: Version) -> str | None:
    """A nightly's time as YYYYMMDDHH, with 00 if it has no hour. None for any other version."""
    date = re.fullmatch(r"(19|2\d)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d)?", str(version.dev))
    return date[0].ljust(len("YYYYMMDDHH"), "0") if date else None


def parse_version(text: Version | str) -> Version:
    """Parse a version in Python's or C's spelling. Its `str` is safe in a header or file name."""
    if isinstance(text, Version):
        return text
    if len(text) > MAX_VERSION_LENGTH:
        raise InputError(
            f"The version {text[:20]!r}... is over the limit of {MAX_VERSION_LENGTH} characters."
        )
    version = try_version(text)
    if version is None:
        raise InputError(
            f"{text!r} is not a valid version. Write it like 1.2.0, 1.2.0rc1 or 1.2.0.dev20250131."
        )
    return version


def try_version(text: str) -> Version | None:
    try:
        return Version(text) if text.isascii() else None
    except ValueError:
        return None


def python_release(version: str) -> str:
    """An interpreter's version by its numbers alone: "3.15.0" for "3.15.0b1" or "3.15.0+"."""
    return re.sub(r"[^0-9.].*", "", version)


def satisfies(version: Version | str, specifier: SpecifierSet | str) -> bool:
    """Whether pip would accept this version, once installed, for a specifier such as ">=1.2".

    A pre-release is allowed, but pip does not treat 2.0rc1 as 2.0. What cannot be parsed satisfies
    nothing. (A plugin's range of TensorFlows is wider: see the loader's `in_range`.)
    """
    parsed = try_version(version) if isinstance(version, str) else version
    if parsed is None:
        return False
    try:
        allowed = SpecifierSet(specifier) if isinstance(specifier, str) else specifier
    except InvalidSpecifier:
        return False
    return allowed.contains(parsed, prereleases=True)


def c_suffix(version: Version) -> str:
    """What follows the release number in C sources: "", "-rc1", "-dev0+selfbuilt", "+cpu"."""
    ending = str(version).removeprefix(version.base_version)
    return f"-{ending.lstrip('.')}" if ending[:1] not in ("", "+") else ending


def c_spelling(version: Version) -> str:
    """The version as C and Bazel sources spell it, such as `2.20.0-rc1`."""
    return version.base_version + c_suffix(version)


def source_date_epoch() -> int | None:
    """`SOURCE_DATE_EPOCH`, which a reproducible build uses in place of the current time."""
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if not text:
        return None
    if not re.fullmatch(r"[0-9]{1,12}", text) or int(text) > _LAST_SECOND:
        raise InputError(
            f"SOURCE_DATE_EPOCH must be whole seconds since 1970, not {text!r}. "
            'For the last commit, use the output of "git log -1 --format=%ct".'
        )
    return int(text)


def _labelled(public: str, parts: list[str]) -> Version:
    label = ".".join(filter(None, parts))
    return parse_version(f"{public}+{label}" if label else public)


def _with_suffix(ending: str, suffix: str) -> str:
    """Append as TensorFlow does, without hyphens, unless that alters a number or is invalid."""
    joined = ending + suffix.replace("-", "")
    before, after = Version(f"1.2.3{ending}"), try_version(f"1.2.3{joined}")
    if after is None:
        fault = f"would make 1.2.3{joined}, which is not a valid version"
    elif after.release != before.release or before.dev not in (None, after.dev):
        fault = f"would silently turn {before} into {after}"
    else:
        return str(after).removeprefix(after.base_version)
    fitting = "rc1 or .post1"
    if ending:
        fitting = ".cpu" if before.local else "+cpu"
    raise InputError(f"The suffix {suffix!r} {fault}. Use one like {fitting}.")


def _checked_date(text: str) -> str:
    pattern = r"([1-9][0-9]{3})(-?)([0-9]{2})\2([0-9]{2})(?:(?:\2|T)([01][0-9]|2[0-3]))?"
    match = re.fullmatch(pattern, text)
    if match:
        year, _, month, day, hour = match.groups(default="")
        with suppress(ValueError):
            datetime.date(int(year), int(month), int(day))
            return year + month + day + hour
    raise InputError(f"{text!r} is not a date. Write it as YYYYMMDD, YYYY-MM-DD or YYYYMMDDHH.")


def _short_hash(text: str) -> str:
    # A label of digits alone is a number, which would lose its leading zeros when normalised.
    short = text.lstrip("0")[:_HASH_LENGTH]
    if not short or not re.fullmatch(r"[0-9a-fA-F]+", text):
        raise InputError(f'{text!r} is not a git hash. Use the output of "git rev-parse HEAD".')
    return short


def _checked_local(text: str) -> str:
    label = text.removeprefix("+")
    if try_version(f"0+{label}") is None:
        raise InputError(f"{text!r} is not a local label. Use letters, digits and dots: cuda12.4.")
    return label
