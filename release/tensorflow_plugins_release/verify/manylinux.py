"""Which symbol versions a manylinux tag promises that every system has.

For glibc the tag itself says (PEP 600). For libstdc++, libgcc, zlib and the rest, the authority is
the policy file that auditwheel publishes and installs. It is read as data: auditwheel's Python
names are private, and its command would unpack the whole wheel.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error

from ..binaries.library import Needed
from ..platforms import Platform, platforms_of_tag

_GLIBC_RELEASE = re.compile(r"GLIBC_(\d{1,9})\.(\d{1,9})(\.\d+)*")


class _Policy(NamedTuple):
    platform: Platform
    libraries: frozenset[str]
    """Those that a wheel may take from the system."""
    versions: dict[str, list[str]]
    """By family: for GLIBCXX_3.4.19, "3.4.19" is under "GLIBCXX"."""


def unpromised_versions(platform: Platform, needed: Iterable[Needed]) -> list[str]:
    """The newest version of each family that is needed, and that such a system may lack."""
    policy = _policy_for(platform)
    lacking = []
    for library in needed:
        for version in library.versions:
            glibc = _GLIBC_RELEASE.fullmatch(version)
            family, _, number = version.partition("_")
            if glibc:
                promised = (int(glibc[1]), int(glibc[2])) <= platform.release
            elif policy and library.name in policy.libraries and family in policy.versions:
                promised = number in policy.versions[family]
            else:
                promised = True
            if not promised:
                lacking.append(version)
    lacking.sort(key=lambda version: [int(each) for each in re.findall(r"\d{1,9}", version)])
    return list({version.partition("_")[0]: version for version in lacking}.values())


def needs_absent_policy(needed: Iterable[Needed]) -> bool:
    """Whether auditwheel is not installed, and some version could be judged only by its policy."""
    versions = (version for library in needed for version in library.versions)
    return not _policies() and not all(map(_GLIBC_RELEASE.fullmatch, versions))


def _policy_for(platform: Platform) -> _Policy | None:
    """The tag's own policy. Any glibc makes a valid tag, so failing that, the next newer one."""
    for policy in _policies():
        if policy.platform.family == platform.family and policy.platform >= platform:
            return policy
    return None


@cache
def _policies() -> list[_Policy]:
    """For each machine and tag, oldest first. None at all if auditwheel is not installed."""
    package = find_spec("auditwheel")
    if package is None or package.origin is None:
        return []
    path = Path(package.origin).parent / "policy" / "manylinux-policy.json"
    try:
        policies = [
            _Policy(platform, frozenset(entry["lib_whitelist"]), versions)
            for entry in json.loads(path.read_bytes())
            for machine, versions in entry["symbol_versions"].items()
            for platform in platforms_of_tag(f"{entry['name']}_{machine}")
        ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Error(
            f"auditwheel's policy, {path}, cannot be read: {error!r}. Install auditwheel 6 again."
        ) from error
    return sorted(policies, key=lambda policy: policy.platform)
