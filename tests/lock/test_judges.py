"""Set-ups of indexes, with uv, pip or Poetry as the judge of its own settings.

Our `corp 1.0` is on a private index, and a stranger's 9.0 is on the public one, which is pip's main
index. `lock` and an install must take what the judge takes, or refuse with the cause. In the texts,
a name in angle brackets stands for one of the values in `places`.
"""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.uv import Uv
from tests.support.index import USER, LoopbackIndex, devpi, judge
from tests.support.processes import run, uv
from tests.support.wheels import make_wheel

PASSWORD = "s3cr3t-word"
PROJECT = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['corp']\n"
EXPLICIT = "[[tool.uv.index]]\nname = 'corp'\nurl = '<private>'\nexplicit = true\n"
POETRY = """
[tool.poetry]
package-mode = false
source = [
  { name = "public", url = "<public>" },
  { name = "Corp", url = "<private>", priority = "explicit" },
]
"""
KEYRING = f"""
import keyring.backend

class Keyring(keyring.backend.KeyringBackend):
    priority = 1
    set_password = None

    def get_password(self, service, username):
        return "{PASSWORD}" if username == "{USER}" else None
"""
WITH_KEYRING = {"PYTHON_KEYRING_BACKEND": "our_keyring.Keyring", "PYTHONPATH": "<keyring>"}
# Nothing is sent there unless a proxy is used by mistake.
PROXY = {"HTTP_PROXY": "<proxy>"}


@dataclass
class SetUp:
    judge: str
    takes: str | None = "1.0"
    """The version that the judge takes, if any."""
    variables: dict = field(default_factory=dict)
    pyproject: str = ""
    files: dict = field(default_factory=dict)
    refusal: str = ""
    """Our message, where we do not follow the judge."""


def uv_variables(takes="1.0", **variables):
    return SetUp("uv", takes, variables)


def uv_table(text, takes="1.0", **more):
    return SetUp("uv", takes, pyproject=text, **more)


def uv_file(path, text, takes="1.0", **more):
    return SetUp("uv", takes, files={path: text}, **more)


def pip_variables(takes="1.0", refusal="", **variables):
    return SetUp("pip", takes, variables, refusal=refusal)


def poetry(text, takes="1.0", **more):
    return SetUp("poetry", takes, pyproject=POETRY + text, **more)


QUICK = {
    "UV_INDEX": uv_variables(UV_INDEX="<private>"),
    "default = true": uv_table("[[tool.uv.index]]\nurl = '<private>'\ndefault = true"),
    "a source with a marker": uv_table(
        f"{EXPLICIT}[tool.uv.sources]\ncorp = [{{ index = 'corp', marker = \"os_name != 'nt'\" }}]"
    ),
    "a named login": uv_variables(
        UV_DEFAULT_INDEX="corp=<locked>",
        UV_INDEX_CORP_USERNAME=USER,
        UV_INDEX_CORP_PASSWORD=PASSWORD,
    ),
}
WIDE = {
    "nothing": uv_variables("9.0"),
    "UV_DEFAULT_INDEX": uv_variables(UV_DEFAULT_INDEX="<private>"),
    "UV_INDEX_URL": uv_variables(UV_INDEX_URL="<private>"),
    "UV_EXTRA_INDEX_URL": uv_variables(UV_EXTRA_INDEX_URL="<private>"),
    "UV_INDEX before pip's extra": uv_variables(
        UV_INDEX="<private>", PIP_EXTRA_INDEX_URL="<dated>"
    ),
    "UV_INDEX beside pip's no-index": uv_variables(UV_INDEX="<private>", PIP_NO_INDEX="1"),
    "best match": uv_variables("9.0", UV_INDEX="<private>", UV_INDEX_STRATEGY="unsafe-best-match"),
    "UV_CONFIG_FILE": uv_file(
        "../any.toml", "index-url = '<private>'", variables={"UV_CONFIG_FILE": "<root>/any.toml"}
    ),
    "UV_NO_CONFIG": uv_file(
        "uv.toml", "index-url = '<private>'", "9.0", variables={"UV_NO_CONFIG": "1"}
    ),
    "UV_CONSTRAINT": uv_file(
        "c.txt", "corp<2", variables={"UV_CONSTRAINT": "c.txt", "UV_INDEX": "<dated>"}
    ),
    "the user's uv.toml": uv_file("../config/uv/uv.toml", "[[index]]\nurl = '<private>'"),
    "[tool.uv.pip]": uv_table("[tool.uv.pip]\nindex-url = '<private>'"),
    "another output": uv_table(
        "[tool.uv.pip]\nindex-url = '<private>'\nemit-index-url = true\nno-annotate = true\n"
        "generate-hashes = true\nuniversal = true\nno-build = true"
    ),
    "no-index": uv_table("[tool.uv]\nno-index = true\nfind-links = ['<folder>']"),
    "no-index alone": uv_table("[tool.uv]\nno-index = true", None, refusal="corp was not found"),
    "a flat index": uv_table("[[tool.uv.index]]\nurl = '<folder>'\nformat = 'flat'"),
    "uv's find-links": uv_table(
        "[tool.uv]\nfind-links = ['<folder>']", "9.0", refusal="two places"
    ),
    "an explicit index alone": uv_table(EXPLICIT, "9.0"),
    "a source": uv_table(f"{EXPLICIT}[tool.uv.sources]\ncorp.index = 'corp'"),
    "a source for another system": uv_table(
        f"{EXPLICIT}[tool.uv.sources]\ncorp = [{{ index = 'corp', marker = \"os_name == 'nt'\" }}]",
        "9.0",
    ),
    "a source with a named login": uv_table(
        f"{EXPLICIT.replace('private', 'locked')}[tool.uv.sources]\ncorp.index = 'corp'",
        variables={"UV_INDEX_CORP_USERNAME": USER, "UV_INDEX_CORP_PASSWORD": PASSWORD},
    ),
    "a cooldown on one index": uv_table(
        "[[tool.uv.index]]\nurl = '<dated>'\nexclude-newer = '7 days'"
    ),
    "a cooldown on a source": uv_table(
        f"{EXPLICIT.replace('private', 'dated')}exclude-newer = '7 days'\n"
        "[tool.uv.sources]\ncorp.index = 'corp'"
    ),
    "a cooldown on the default, beside find-links": uv_table(
        "[[tool.uv.index]]\nurl = '<dated>'\nexclude-newer = '7 days'\ndefault = true",
        variables={"PIP_FIND_LINKS": "<more>"},
        refusal="cooldown",
    ),
    "a cooldown on the user's default, beside find-links": uv_file(
        "../config/uv/uv.toml",
        "[[index]]\nurl = '<dated>'\nexclude-newer = '7 days'\ndefault = true",
        variables={"PIP_FIND_LINKS": "<more>"},
        refusal="cooldown",
    ),
    "a cooldown on another index, beside find-links": uv_file(
        "../uv.toml",
        "[[index]]\nurl = '<empty>'\nexclude-newer = '7 days'\n"
        "[[index]]\nurl = '<dated>'\ndefault = true",
        "2.0",
        variables={"PIP_FIND_LINKS": "<more>"},
    ),
    "the user's cooldown, beside a looser one of pip's": uv_file(
        "../config/uv/uv.toml",
        "exclude-newer = '7 days'\nindex-url = '<dated>'",
        variables={"PIP_UPLOADED_PRIOR_TO": "2999-01-01"},
    ),
    "a cooldown in [tool.uv.pip], beside a looser one of pip's": uv_table(
        "[tool.uv.pip]\nexclude-newer = '7 days'\nindex-url = '<dated>'",
        variables={"PIP_UPLOADED_PRIOR_TO": "2999-01-01"},
    ),
    "pip's cooldown, beside one that uv does not read": SetUp(
        "pip",
        variables={
            "PIP_INDEX_URL": "<dated>",
            "PIP_UPLOADED_PRIOR_TO": "2021-01-01",
            "UV_NO_CONFIG": "1",
        },
        files={"uv.toml": "exclude-newer = '2999-01-01'"},
    ),
    "a cooldown in a parent folder": uv_file(
        "../uv.toml", "exclude-newer = '7 days'\nindex-url = '<dated>'"
    ),
    "lowest": uv_file("uv.toml", "resolution = 'lowest'\nindex-url = '<dated>'"),
    "a wrong login": uv_table("[[tool.uv.index]]\nurl = '<locked>'", None, refusal="401"),
    "uv's keyring": uv_variables(
        UV_INDEX="<user>", UV_KEYRING_PROVIDER="subprocess", **WITH_KEYRING
    ),
    "devpi for uv": uv_variables(UV_INDEX="<devpi>"),
    "devpi for pip": pip_variables(PIP_INDEX_URL="<devpi>"),
    "devpi as pip's extra": pip_variables("9.0", "two places", PIP_EXTRA_INDEX_URL="<devpi>"),
    "devpi beside an empty index": pip_variables(
        PIP_INDEX_URL="<empty>", PIP_EXTRA_INDEX_URL="<devpi>"
    ),
    "pip.conf": SetUp(
        "pip",
        variables={"PIP_CONFIG_FILE": "<root>/pip.conf", "PIP_INDEX_URL": ""},
        files={"../pip.conf": "[install]\nindex-url = <private>"},
    ),
    "one wheel as find-links": pip_variables(PIP_NO_INDEX="1", PIP_FIND_LINKS="<wheel>"),
    "pip's keyring": pip_variables(PIP_INDEX_URL="<user>", **WITH_KEYRING),
    "pip's keyring for an extra": pip_variables(
        PIP_INDEX_URL="<empty>", PIP_EXTRA_INDEX_URL="<user>", **WITH_KEYRING
    ),
    "no-proxy-env": pip_variables(
        PIP_INDEX_URL="<private>", PIP_FIND_LINKS="<folder>", PIP_NO_PROXY_ENV="1", **PROXY
    ),
    "NO_PROXY=*": pip_variables(
        PIP_INDEX_URL="<private>", PIP_FIND_LINKS="<folder>", NO_PROXY="*", **PROXY
    ),
    "Poetry's source in another case": poetry(
        "dependencies.corp = { version = '*', source = 'CORP' }"
    ),
    "Poetry's group": poetry("group.dev.dependencies.corp = { version = '*', source = 'Corp' }"),
    "Poetry's list": poetry(
        "dependencies.corp = [{ version = '*', source = 'Corp', platform = 'linux' },"
        " { version = '*', source = 'Corp', platform = 'win32' }]"
    ),
    "Poetry's list of two sources": poetry(
        "dependencies.corp = [{ version = '*', source = 'Corp', platform = 'linux' },"
        " { version = '*', source = 'public', platform = 'win32' }]",
        refusal="different sources",
    ),
}


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    root = tmp_path_factory.mktemp("places")
    (root / "our_keyring.py").write_text(KEYRING)
    with (
        LoopbackIndex(root / "public") as public,
        LoopbackIndex(root / "private") as private,
        LoopbackIndex(root / "private", password=PASSWORD) as locked,
        LoopbackIndex(root / "dated") as dated,
        LoopbackIndex(root / "empty") as empty,
    ):
        public.add("corp", "9.0")
        wheel = private.add("corp", "1.0")
        dated.uploaded[dated.add("corp", "1.0").name] = "2020-01-01T00:00:00Z"
        dated.uploaded[dated.add("corp", "2.0").name] = datetime.now(timezone.utc).isoformat()
        for version in ("0.5", "1.0"):
            make_wheel(root / "more", "corp", version)
        servers = {"public": public, "private": private, "dated": dated, "empty": empty}
        yield {
            **{name: server.url for name, server in servers.items()},
            "locked": f"http://{locked.host}/simple/",
            "user": f"http://{USER}@{locked.host}/simple/",
            "proxy": f"http://{empty.host}",
            "folder": private.folder,
            "more": root / "more",
            "wheel": wheel,
            "keyring": root,
        }


@pytest.fixture(scope="module")
def devpi_url(places, tmp_path_factory):
    with devpi(tmp_path_factory.mktemp("devpi") / "data") as url:
        login = ["--username", USER, "--password", "pw"]
        run(
            sys.executable,
            "-m",
            "twine",
            "upload",
            "--repository-url",
            url,
            *login,
            places["wheel"],
        )
        yield url


@pytest.mark.parametrize("setting", ["extra = ['more']", "group = ['dev']", "group = ['local']"])
def test_requirements_in_uvs_settings_are_refused(project, places, setting):
    groups = f"dev = ['corp']\nlocal = ['corp @ {places['wheel'].as_uri()}']"
    project.write(
        f"{PROJECT}[dependency-groups]\n{groups}\n[tool.uv.pip]\n{setting}", "pyproject.toml"
    )
    assert "from [tool.uv.pip] to [tool.tfplug.lock]" in project.refuse(status=2)


def asked_of_uv(places):
    # An input's index gives way to uv's settings, as pip's main index is to.
    Path("../public.txt").write_text(f"--index-url {places['public']}")
    inputs = ["pyproject.toml", "../public.txt"]
    printed = uv("pip", "compile", *inputs, "--python", sys.executable, status=None).stdout
    return re.findall(r"(?m)^corp==(\S+)", printed)


def asked_of_pip(places):
    options = ["--dry-run", "--quiet", "--report=-", "--ignore-installed"]
    report = run(sys.executable, "-m", "pip", "install", *options, "corp").stdout
    return [each["metadata"]["version"] for each in json.loads(report)["install"]]


def asked_of_poetry(places):
    variables = {
        "POETRY_CACHE_DIR": Path("../poetry").resolve(),
        "POETRY_VIRTUALENVS_CREATE": "false",
        "POETRY_KEYRING_ENABLED": "false",
    }
    run(judge("poetry==2.5.4", "poetry"), "lock", env=variables)
    return re.findall(r'name = "corp"\nversion = "(.+)"', Path("poetry.lock").read_text())[:1]


JUDGES = {"uv": asked_of_uv, "pip": asked_of_pip, "poetry": asked_of_poetry}


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.wide) for name in WIDE)]
)
def test_we_take_what_the_judge_takes(project, places, request, monkeypatch, tmp_path, name):
    set_up = (QUICK | WIDE)[name]
    values = {**places, "root": tmp_path}
    if "devpi" in name:
        values["devpi"] = request.getfixturevalue("devpi_url")

    def filled(text):
        return re.sub(r"<(\w+)>", lambda match: str(values[match[1]]), text)

    monkeypatch.setenv("PIP_INDEX_URL", places["public"])
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for variable, value in set_up.variables.items():
        monkeypatch.setenv(variable, filled(value))
    is_poetry = set_up.judge == "poetry"
    project.write(
        filled(set_up.pyproject if is_poetry else PROJECT + set_up.pyproject), "pyproject.toml"
    )
    for path, text in {
        **set_up.files,
        **({"requirements.in": "corp"} if is_poetry else {}),
    }.items():
        project.write(filled(text), path)
    assert JUDGES[set_up.judge](places) == list(filter(None, [set_up.takes]))

    def install():
        with Uv.open() as ours:
            ours.install(["corp"], "--python", sys.executable, "--target", tmp_path / "site")
            return [file for file in ours.files("corp") if str(file.version) == set_up.takes]

    if set_up.refusal:
        with pytest.raises(Error, match=set_up.refusal):
            install()
        assert set_up.refusal in project.refuse("--platform=linux", status=None)
        return
    printed = project.lock("--platform=linux").text
    assert project.pins() == [f"corp=={set_up.takes}"]
    assert PASSWORD not in printed + project.read()
    # Our own listing stops at the first index that has the name.
    assert install() or name == "best match"
    assert (tmp_path / "site" / f"corp-{set_up.takes}.dist-info").is_dir()
