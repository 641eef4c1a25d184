"""Tells CMake which TensorFlow this Python has, as JSON. It imports only the standard library."""

import json
import re
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path


def version_range(version: str) -> str:
    """The TensorFlow versions that a build is for: a minor release, or one nightly."""
    if ".dev" in version:
        return f"=={version}"
    major, minor = re.findall(r"\d+", version)[:2]
    return f"=={major}.{minor}.*"


def main() -> None:
    spec = find_spec("tensorflow")
    if spec is None or spec.origin is None:
        sys.exit(f"TensorFlow is not installed for {sys.executable}.")
    folder = Path(spec.origin).parent
    owners = {
        re.sub(r"[-_.]+", "-", installed.name).lower(): installed.version
        for installed in distributions(path=[str(folder.parent)])
        if re.search(r"(?m)^tensorflow/__init__\.py,", installed.read_text("RECORD") or "")
    }
    if len(owners) > 1:
        sys.exit(f"{' and '.join(sorted(owners))} are installed over each other. Keep just one.")
    facts = {"folder": folder.as_posix(), "built_with": "", "range": ""}
    for name, version in owners.items():
        facts.update(built_with=f"{name}=={version}", range=version_range(version))
    json.dump(facts, sys.stdout)


if __name__ == "__main__":
    main()
