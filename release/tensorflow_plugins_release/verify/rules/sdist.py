"""Rules for an sdist's archive and layout."""

from __future__ import annotations

from zipfile import is_zipfile

from ..findings import Violation, Violations, error, listed, warning
from ..inspected import MAX_METADATA_BYTES, InspectedSdist
from .any_file import RESTAMP, names_release

_REBUILD = 'Build it again with "python -m build --sdist".'


@error(_REBUILD)
def sdist_layout(sdist: InspectedSdist) -> Violations:
    """PyPI and installers need an sdist to be one folder, with a PKG-INFO file in it."""
    tops = {name.partition("/")[0] for name in sdist.files if name not in sdist.unsafe}
    pkg_info = sdist.files.get(sdist.core.member)
    if not sdist.files:
        yield Violation("is empty")
    elif "." in tops:
        yield Violation('has paths that start with "./"')
    elif len(tops) > 1:
        yield Violation(f"has several entries at its top: {listed(tops)}")
    elif pkg_info is None:
        yield sdist.core.violation("is missing")
    if pkg_info and not pkg_info.isreg():
        yield sdist.core.violation("is not a regular file")
    elif pkg_info and pkg_info.size > MAX_METADATA_BYTES:
        limit = f"over the limit of {MAX_METADATA_BYTES:,}"
        yield sdist.core.violation(f"has {pkg_info.size:,} bytes, {limit}")


@warning(RESTAMP)
def sdist_folder(sdist: InspectedSdist) -> Violations:
    """The standard names an sdist's folder like the file, and packagers' scripts rely on that."""
    name = sdist.file_name
    if name and sdist.core.data is not None and not names_release(sdist.top, name):
        cause = f"disagrees with the file name, which calls for {name.distribution}-{name.version}"
        yield Violation(cause, sdist.top)


@error("Leave it out, or ship the file itself in place of the link.")
def sdist_member(sdist: InspectedSdist) -> Violations:
    """Installers refuse or skip a device, and a path or link that leaves the unpacked folder."""
    return (Violation(cause, name) for name, cause in sdist.unsafe.items())


@error("Pack it without --sparse, and keep zip files away from its end.", pypi_only=True)
def sdist_format(sdist: InspectedSdist) -> Violations:
    """PyPI refuses sparse members, and a tar file that can also be read as a zip file."""
    if is_zipfile(sdist.path):
        yield Violation("is also a zip archive")
    for name, member in sdist.files.items():
        if member.issparse():
            yield Violation("is a sparse file", name)


@error("Have the build include pyproject.toml.")
def sdist_build_file(sdist: InspectedSdist) -> Violations:
    """Installers cannot build an sdist that has neither pyproject.toml nor setup.py."""
    build_files = (f"{sdist.top}/{file}" for file in ("pyproject.toml", "setup.py"))
    if sdist.core.data is not None and sdist.files.keys().isdisjoint(build_files):
        yield Violation("has no pyproject.toml or setup.py", sdist.top)
