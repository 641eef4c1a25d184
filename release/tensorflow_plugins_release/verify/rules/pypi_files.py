"""What PyPI refuses in a file's size, name and layout, though installers would not."""

from __future__ import annotations

import re

from ...wheels.names import escaped
from ..inspected_wheel import InspectedWheel
from ..rule import Violation, Violations, error
from ..scan import unpacked_size
from .agreement import dist_info_agrees
from .pypi_metadata import sends_license_files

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


@error("Make it smaller, or state the limit that your project was granted with --size-limit.")
def size_limit(wheel: InspectedWheel) -> Violations:
    """PyPI refuses a file over 100 MiB unless the project has a higher limit."""
    limit = wheel.size_limit
    if limit and wheel.archive.size > limit << 20:
        yield Violation(
            f"is {wheel.archive.size / 2**20:,.1f} MiB, over the limit of {limit:,} MiB"
        )


@error("Leave out the large repetitive files, or ship them compressed.", pypi_only=True)
def compression_ratio(wheel: InspectedWheel) -> Violations:
    """PyPI takes a wheel that unpacks to over 64 MiB and 50 times its size for a zip bomb."""
    unpacked, packed = unpacked_size(wheel.archive), wheel.archive.size
    if unpacked > max(_RATIO_ABOVE_BYTES, _RATIO * packed):
        yield Violation(f"unpacks to {unpacked >> 20:,} MiB, {unpacked // packed:,} times its size")


@error('Update the build back end, or write it again with "tfplug stamp".', pypi_only=True)
def normalized_name(wheel: InspectedWheel) -> Violations:
    """PyPI wants the name in lower case with underscores, and the dist-info folder to match."""
    if wheel.file_name is None:
        return
    written = wheel.file_name.distribution
    if written != escaped(written):
        yield Violation(f"has a file name that starts with {written}, not {escaped(written)}")
    if wheel.dist_info != wheel.named_dist_info and dist_info_agrees(wheel):
        yield Violation(
            f"is not spelled as in the file name: {wheel.named_dist_info}", wheel.dist_info
        )


@error(
    'On Linux, run "auditwheel repair"; elsewhere set the tag with "wheel tags".', pypi_only=True
)
def platform_tag(wheel: InspectedWheel) -> Violations:
    """PyPI takes only platform tags that promise a known system, which linux_x86_64 does not."""
    for platform in sorted({tag.platform for tag in wheel.tags}):
        if platform != "any" and not re.fullmatch(_PLATFORM_TAGS, platform):
            yield Violation(f"has the platform tag {platform}")


@error("List the file under license-files, and update the build back end.", pypi_only=True)
def license_file(wheel: InspectedWheel) -> Violations:
    """From metadata 2.4, PyPI looks for each License-File in the dist-info folder's licenses/."""
    for file in (
        wheel.core.fields.get("license_files", []) if sends_license_files(wheel.core) else []
    ):
        if (name := wheel.info(f"licenses/{file}")) not in wheel.files:
            yield Violation("is missing, though a License-File line names it", name)
