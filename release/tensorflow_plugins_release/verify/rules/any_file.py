"""Rules that hold for wheels and sdists alike."""

from __future__ import annotations

import re

from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.support.names import normalize

from ...versions import try_version
from ...wheels.names import FileName, escaped
from ..findings import Violation, Violations, error, listed
from ..inspected import InspectedSdist, InspectedWheel
from .metadata import sent_license_files

Inspected = InspectedWheel | InspectedSdist

RESTAMP = 'Do not rename a file by hand: build it again, or run "tfplug stamp --version".'


@error("Give it the name that it was built with.")
def file_name(file: Inspected) -> Violations:
    """Installers take the project, version and tags from the file name."""
    if file.file_name is None:
        is_sdist = isinstance(file, InspectedSdist)
        ending = ".tar.gz" if is_sdist else "[-BUILD]-PYTHON-ABI-PLATFORM.whl"
        yield Violation(f"is not named NAME-VERSION{ending}, with a valid version")


@error(RESTAMP)
def name_mismatch(file: Inspected) -> Violations:
    """PyPI, pip and uv refuse a file whose metadata names another project."""
    name, core = file.file_name, file.core
    if name and core.project and core.project != name.project:
        stated = core.fields["name"]
        yield core.violation(f"names {stated}, but the file name says {name.distribution}")


@error(RESTAMP)
def version_mismatch(file: Inspected) -> Violations:
    """PyPI and uv refuse a file whose metadata gives another version."""
    name, core = file.file_name, file.core
    if name and core.version and core.version != name.parsed_version:
        yield core.violation(f"gives version {core.version}, but the file name says {name.version}")


@error("Correct requires-python, or leave this file out of the release.")
def requires_python(file: Inspected) -> Violations:
    """No Python can install a file whose Requires-Python is malformed or excludes its own tag."""
    text = file.core.fields.get("requires_python", "")
    try:
        allowed = SpecifierSet(text)
    except ValueError:
        yield file.core.violation(f'has the malformed Requires-Python "{text}"')
        return
    if isinstance(file, InspectedSdist):
        return
    tags = file.tags
    exact = [re.fullmatch(r"cp(\d)(\d{1,3})[a-z]*", tag.abi) for tag in tags]
    if not exact or not all(exact):
        return  # Other tags, such as py3 and cp39-abi3, stand for every later version too.
    pythons = (f"{abi[1]}.{abi[2]}.{micro}" for abi in exact if abi for micro in range(40))
    if not any(map(allowed.contains, pythons)):
        built = listed({tag.interpreter for tag in tags})
        yield file.core.violation(f"requires Python {text}, but the wheel is for {built}")


@error("Make it smaller, or state the limit that your project was granted with --size-limit.")
def size_limit(file: Inspected) -> Violations:
    """PyPI refuses a file over 100 MiB unless the project has a higher limit."""
    if file.size_limit and file.size > file.size_limit << 20:
        yield Violation(
            f"is {file.size / 2**20:,.1f} MiB, over the limit of {file.size_limit:,} MiB"
        )


@error('Update the build back end, or write it again with "tfplug stamp".', pypi_only=True)
def normalized_name(file: Inspected) -> Violations:
    """PyPI wants the name in lower case with underscores, and the dist-info folder to match."""
    name = file.file_name
    if name is None:
        return
    wanted = escaped(name.distribution)
    if name.distribution != wanted:
        yield Violation(f"has a file name that starts with {name.distribution}, not {wanted}")
    if isinstance(file, InspectedSdist):
        version = file.core.version
        if version == name.parsed_version and name.version != str(version):
            yield Violation(f"has a file name with the version {name.version}, not {version}")
    elif file.dist_info != file.named_dist_info and names_release(file.dist_info, name):
        cause = f"is not spelled as in the file name: {file.named_dist_info}"
        yield Violation(cause, file.dist_info)


@error("List the file under license-files, and update the build back end.", pypi_only=True)
def license_file(file: Inspected) -> Violations:
    """From metadata 2.4, PyPI looks for each License-File: in a wheel, under licenses/."""
    for member in map(file.license_member, sent_license_files(file.core)):
        if member not in file.files:
            yield Violation("is missing, though a License-File line names it", member)


def names_release(folder: str, name: FileName) -> bool:
    """Whether a folder is named for the file's project and version, in any spelling."""
    project, _, version = folder.removesuffix(".dist-info").rpartition("-")
    return (normalize(project), try_version(version)) == (name.project, name.parsed_version)
