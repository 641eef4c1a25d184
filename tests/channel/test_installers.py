"""Real pip and uv install from a channel, over loopback and from disk."""

import os
import sys
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tensorflow_plugins.release import Retention, add_to_channel, diff, prune_channel, yank
from tests.channel.support import Page, check_links, held, publish, serving
from tests.support.index import isolated
from tests.support.processes import run, tfplug, uv
from tests.support.wheels import make_wheel

LABELS = ("cpu", "cu124")


def install(installer, tmp_path, index, *arguments):
    """The names and versions that end up installed."""
    target = tmp_path / mkdtemp(dir=tmp_path)
    options = ["install", "--index-url", index, "--target", target, "--no-cache-dir", *arguments]
    if installer == "pip":
        run(sys.executable, "-m", "pip", *options, "--no-compile", env=isolated())
    else:
        uv("pip", *options, "--python", sys.executable, env=isolated())
    return sorted(path.stem for path in target.glob("*.dist-info"))


def night_of_wheels(folder, version):
    for label in LABELS:
        make_wheel(folder, "core", f"{version}+{label}")
        make_wheel(
            folder, "app", f"{version}+{label}", headers=[f"Requires-Dist: core=={version}+{label}"]
        )
    return folder


@pytest.mark.parametrize("nights", [4, pytest.param(30, marks=pytest.mark.wide)])
def test_night_after_night(site, tmp_path, set_day, nights):
    lock, keep = tmp_path / "requirements_lock.txt", 2 if nights < 30 else 7
    versions = [f"1.0.dev{20270100 + day}" for day in range(1, nights + 1)]
    with serving(tmp_path) as server:
        index = f"{server.url}/site/simple/"
        for day, version in enumerate(versions, 1):
            set_day(day)
            wheels = night_of_wheels(tmp_path / version, version)
            assert day == 1 or [it.changes for it in diff(site, wheels).wheels] == [()] * 4
            add_to_channel(site, wheels)
            if day == 1:
                (tmp_path / "requirements.in").write_text(f"app=={version}+cpu\n")
                tfplug("lock", "--index-url", index, cwd=tmp_path, env=isolated())
            prune_channel(site, Retention(keep, keep_locked=[lock]))
            assert len(check_links(site)) == 4 * min(day, keep) + 2 * (day > keep)

            # Each installer takes the newest on one night, and a named label on the next.
            for turn, installer in enumerate(("pip", "uv"), day):
                wanted, label = (f"app=={version}+cpu", "cpu") if turn % 2 else ("app", "cu124")
                installed = install(installer, tmp_path, index, "--pre", wanted)
                assert installed == [f"app-{version}+{label}", f"core-{version}+{label}"]

        assert f"app {versions[0]}+cu124" not in held(site)
        for installer in ("pip", "uv"):
            installed = install(installer, tmp_path, index, "--require-hashes", "-r", lock)
            assert installed == [f"app-{versions[0]}+cpu", f"core-{versions[0]}+cpu"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("form", ["html", "json", "disk"])
def test_installers_heed_python_yanks_and_metadata(site, tmp_path, installer, form):
    wanted = publish(site, "Acme.Core", "1.0", "1!1.1+cpu").name
    publish(site, "Acme.Core", "1!1.2", headers=["Requires-Python: >=4"])
    publish(site, "Acme.Core", "1!1.3")
    yank(site, "acme-core==1!1.3")
    with serving(site, negotiate=form == "json") as server:
        index = (site / "simple").as_uri() if form == "disk" else f"{server.url}/simple/"
        assert install(installer, tmp_path, index, "acme-core") == ["acme_core-1!1.1+cpu"]
    asked = {path.removeprefix("/simple/acme-core/") for path in server.paths}
    page = "index.json" if form == "json" else ""
    assert asked == (set() if form == "disk" else {page, wanted, f"{wanted}.metadata"})


@pytest.mark.parametrize(
    ("installer", "form", "option"),
    [
        ("uv", "html", "--exclude-newer"),
        ("uv", "json", "--exclude-newer"),
        ("pip", "json", "--uploaded-prior-to"),
    ],
)
def test_installers_read_the_upload_time(site, tmp_path, set_day, installer, form, option):
    for day in (1, 2):
        set_day(day)
        publish(site, "acme", f"1.{day}")
    with serving(site, negotiate=form == "json") as server:
        arguments = ["acme", option, "2027-01-02T00:00:00Z"]
        assert install(installer, tmp_path, f"{server.url}/simple/", *arguments) == ["acme-1.1"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_front_page_s_lines_take_no_namesake(site, tmp_path, installer):
    def wheel(folder, name, version, *requires):
        files = {f"{name}.txt": folder}
        headers = [f"Requires-Dist: {text}" for text in requires]
        return make_wheel(tmp_path / folder, name, version, files, headers=headers)

    wheel("ours", "app", "1.0.dev1", "core==1.0.dev1", "outside", "extra ; extra == 'x'")
    wheel("ours", "core", "1.0.dev1", "base>=0.1.dev0 ; python_version >= '3'")
    wheel("ours", "base", "1.0.dev1")
    wheel("ours", "extra", "1.0")
    add_to_channel(site, tmp_path / "ours")
    # Namesakes that pip would prefer: a higher version, or the same one with a local label.
    for name, version in (("app", "1.0.dev1+x"), ("core", "1.0.dev1+x"), ("base", "9.0")):
        add_to_channel(tmp_path / "public", wheel("theirs", name, version))
    add_to_channel(tmp_path / "public", wheel("theirs", "outside", "1.0"))
    environment = tmp_path / "environment"
    uv("venv", "--python", sys.executable, environment, env=isolated())

    lines = Page(site / "index.html").text.splitlines()
    line = next(line for line in lines if line.startswith(installer) and "app==" in line)
    with serving(tmp_path) as server:
        public = f"{server.url}/public/simple/"
        variables = isolated(
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            PIP_PYTHON=environment / "bin" / "python",
            PIP_INDEX_URL=public,
            PIP_EXTRA_INDEX_URL=public,
            PIP_NO_CACHE_DIR=1,
            VIRTUAL_ENV=environment,
            UV_DEFAULT_INDEX=public,
            UV_INDEX=public,
            UV_INDEX_STRATEGY="unsafe-best-match",
            UV_NO_CACHE=1,
        )
        run("sh", "-c", line.replace("URL/", f"{server.url}/site/"), env=variables)

    origins = {file.stem: file.read_text() for file in environment.glob("lib/*/*/*.txt")}
    assert origins == {"app": "ours", "core": "ours", "base": "ours", "outside": "theirs"}


def test_the_front_page_s_line_installs_the_build_with_no_label(site, tmp_path):
    publish(site, "acme", "1.0.dev1", "1.0.dev1+cpu")
    assert "acme===1.0.dev1<" in (site / "index.html").read_text()
    for installer in ("pip", "uv"):
        index = (site / "simple").as_uri()
        assert install(installer, tmp_path, index, "acme===1.0.dev1") == ["acme-1.0.dev1"]
