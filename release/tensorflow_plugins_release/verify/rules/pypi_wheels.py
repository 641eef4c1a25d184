"""What PyPI refuses in a wheel's compression and tags, though installers would not."""

from __future__ import annotations

import re

from ..inspected_wheel import InspectedWheel
from ..rule import Violation, Violations, error
from ..scan import unpacked_size

_RATIO, _RATIO_ABOVE_BYTES = 50, 64 << 20
_LINUX = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM_TAGS = (
    r"win32|win_(arm64|amd64|ia64)|linux_armv[67]l"
    rf"|manylinux(1|2010)_(x86_64|i686)|manylinux2014_({_LINUX}|ppc64)"
    rf"|manylinux_\d+_\d+_({_LINUX}|riscv64|ppc64)|musllinux_\d+_\d+_({_LINUX}|riscv64)"
    r"|macosx_(10_\d+|(1[1-5]|26)_0)_(ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal2?)"
    r"|ios_\d+_\d+_(arm64|x86_64)_iphone(os|simulator)"
    r"|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)


@error("Leave out the large repetitive files, or ship them compressed.", pypi_only=True)
def compression_ratio(wheel: InspectedWheel) -> Violations:
    """PyPI takes a wheel that unpacks to over 64 MiB and 50 times its size for a zip bomb."""
    unpacked, packed = unpacked_size(wheel.archive), wheel.archive.size
    if unpacked > max(_RATIO_ABOVE_BYTES, _RATIO * packed):
        yield Violation(f"unpacks to {unpacked >> 20:,} MiB, {unpacked // packed:,} times its size")


@error(
    'On Linux, run "auditwheel repair"; elsewhere set the tag with "wheel tags".', pypi_only=True
)
def platform_tag(wheel: InspectedWheel) -> Violations:
    """PyPI takes only platform tags that promise a known system, which linux_x86_64 does not."""
    for platform in sorted({tag.platform for tag in wheel.tags}):
        if platform != "any" and not re.fullmatch(_PLATFORM_TAGS, platform):
            yield Violation(f"has the platform tag {platform}")
