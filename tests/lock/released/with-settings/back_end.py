from pathlib import Path


def prepare_metadata_for_build_wheel(folder, config_settings=None):
    info = Path(folder, "own-1.dist-info")
    info.mkdir()
    metadata = "Metadata-Version: 2.1\nName: own\nVersion: 1\nRequires-Dist: app[x]>=1\n"
    (info / "METADATA").write_text(metadata)
    return info.name
