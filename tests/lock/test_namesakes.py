"""No lock, download or install takes a stranger's package of the same name."""

import hashlib
import re
import sys

import pytest

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.index import IndexClient, IndexOptions
from tensorflow_plugins_release.index.additions import without_logins
from tensorflow_plugins_release.index.guard import Guard, Places
from tensorflow_plugins_release.index.pages import Page
from tensorflow_plugins_release.uv import Uv
from tests.lock.conftest import PASSWORD, add_sdist, indexes
from tests.support.index import sha256
from tests.support.processes import uv
from tests.support.wheels import make_wheel

SIGN_IN = b"<html><body><h1>Sign in to see corp</h1><a href='/login'>Sign in</a></body></html>"


def page(body):
    return lambda handler: handler.send(200, body, {"Content-Type": "text/html"})


def downloads(index):
    return [path for path in index.requests if path.startswith("/files/corp")]


@pytest.mark.parametrize("flag", ["--extra-index-url", "--find-links"])
def test_two_unrelated_places_need_a_source(project, index, other, resolver, flag):
    private = other.add("corp", "1.0")
    index.add("corp", "99.0")
    index.add("app", "1", "corp")
    place = other.url if "index" in flag else other.folder
    project.write("app\n")
    message = project.refuse(resolver, flag, place)
    assert f"99.0 on the main index (http://{index.host})" in message
    assert f"({f'http://{other.host}' if 'index' in flag else place})" in message
    assert "--source corp=URL" in message
    assert downloads(index) == []

    project.lock(resolver, flag, place, f"--source=Corp={place}")
    assert project.pins() == ["app==1", "corp==1.0"]
    assert sha256(private) in project.hashes()
    assert other.host not in project.read()


def test_a_strangers_sdist_is_never_built(project, index, other, resolver, tmp_path):
    other.add("corp", "1.0")
    add_sdist(index, "corp", "99.0", {"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    project.write("corp\n")
    assert "two places" in project.refuse(resolver, "--extra-index-url", other.url)
    assert downloads(index) == []


RECORDING_BACK_END = """
import os

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    with open(os.environ["RECORD_IN"], "w") as record:
        record.write(" ".join(os.environ))
    os.mkdir(f"{folder}/lib-1.dist-info")
    with open(f"{folder}/lib-1.dist-info/METADATA", "w") as metadata:
        print("Metadata-Version: 2.1", "Name: lib", "Version: 1", sep=os.linesep, file=metadata)
    return "lib-1.dist-info"
"""


def test_an_sdists_build_sees_no_upload_credentials(
    project, index, resolver, monkeypatch, tmp_path
):
    withheld = ["TWINE_PASSWORD", "ACTIONS_ID_TOKEN_REQUEST_URL", "UV_PUBLISH_URL", "GIT_DIR"]
    for name in withheld:
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("RECORD_IN", str(tmp_path / "seen"))
    settings = "[build-system]\nrequires = []\nbuild-backend = 'back'\nbackend-path = ['.']"
    files = {"pyproject.toml": settings, "back.py": RECORDING_BACK_END}
    add_sdist(index, "lib", "1", {**files, "PKG-INFO": "Name: lib\nVersion: 1\n"})
    project.write("lib\n")
    project.run(resolver)
    assert set((tmp_path / "seen").read_text().split()).isdisjoint(withheld)
    assert without_logins(dict.fromkeys(withheld, "hush")) == {"GIT_DIR": "hush"}


def test_a_strangers_file_of_the_same_version_is_never_hashed(project, index, other):
    other.add("corp", "1.0")
    project.write("corp==1.0\n")
    project.lock("-f", other.folder)
    index.add("corp", "1.0", tag="cp312-none-any")
    assert "two places" in project.refuse("-f", other.folder)
    assert "two places" in project.refuse("-f", other.folder, "--check", "--online")


def test_a_pin_from_find_links_alone_needs_no_source(project, index, other, resolver):
    other.add("corp", "1.0", "lib")
    index.add("corp", "99.0")
    index.add("lib")
    index.add("app", "1", "cap")
    index.add("cap", "1", "corp<2")
    project.write("corp\napp\n")
    project.lock(resolver, "-f", other.folder)
    assert project.pins() == ["app==1", "cap==1", "corp==1.0", "lib==1.0"]
    assert downloads(index) == []


def test_folders_alone_give_the_same_lock_and_ask_no_index(project, index, other, tmp_path):
    other.add("corp", "1.0", "lib")
    other.add("corp", "2.0", "lib", python=">=3.12")
    add_sdist(other, "lib", "1")
    make_wheel(tmp_path / "a, b", "lib", "2")
    project.write("corp\n")
    folders = ("-f", other.folder, "-f", tmp_path / "a, b")
    project.lock(*folders, "--no-index")
    assert index.requests == []
    assert "unchanged" in project.lock(*folders, "--upgrade").out
    project.lock(*folders, "--no-index", f"--source=lib={other.folder}", "-o", "source.txt")
    assert (project.pins()[-1], project.pins("source.txt")[-1]) == ("lib==2", "lib==1")


@indexes({"hashes": True}, {"hashes": False})
def test_mirrors_need_no_source(project, index, other, resolver):
    other.add("corp", "1.0")
    index.add("corp", "1.0")
    index.add("corp", "2.0")
    project.write("corp\n")
    project.lock(resolver, "--extra-index-url", other.url, "-f", other.folder)
    assert project.pins() == ["corp==2.0"]


def test_a_folder_with_copies_from_both_makes_no_mirrors(project, index, other, tmp_path):
    for version, served in {"1.0": other, "99.0": index}.items():
        served.add("corp", version)
        make_wheel(tmp_path / "links", "corp", version)
    project.write("corp\n")
    assert "two places" in project.refuse("--extra-index-url", other.url, "-f", tmp_path / "links")


@pytest.mark.parametrize(
    "settings",
    [
        "[tool.tfplug.lock.sources]\ncorp = 'http://reader:${{PASSWORD}}@{host}/simple'",
        "[tool.tfplug.lock]\nsources = {{ Corp = 'wheels' }}",
        "[tool.uv]\nindex = [{{ name = 'x', url = 'http://{host}/simple', explicit = true }}]\n"
        "sources.corp.index = 'x'",
        "[tool.poetry]\n"
        "source = [{{ name = 'x', url = 'http://{host}/simple', priority = 'explicit' }}]\n"
        "dependencies.corp.source = 'x'",
    ],
)
def test_a_source_in_the_settings_is_the_only_place_asked(
    project, index, other, monkeypatch, settings
):
    monkeypatch.setenv("PASSWORD", "word")
    other.password = "word" if "PASSWORD" in settings else None
    other.add("corp", "1.0", "lib")
    other.add("lib", "99")
    make_wheel(project.folder / "wheels", "corp", "1.0", headers=["Requires-Dist: lib"])
    index.add("corp", "99.0")
    index.add("lib", "1")
    project.write(settings.format(host=other.host), "pyproject.toml")
    project.write("corp\n")
    project.lock()
    assert project.pins() == ["corp==1.0", "lib==1"]
    assert "/simple/corp/" not in index.requests


@pytest.mark.parametrize(
    "settings",
    [
        "[tool.uv]\nfind-links = ['{it.links_url}']",
        "[tool.poetry]\nsource = [{{ name = 'x', url = '{it.url}' }}, {{ name = 'PyPI' }}]",
    ],
)
def test_an_unordered_place_in_the_projects_settings_is_guarded(project, index, other, settings):
    other.add("corp", "1.0")
    project.write(settings.format(it=other), "pyproject.toml")
    project.write("corp\n")
    project.lock("--pylock")
    assert project.pins() == ["corp==1.0"]
    index.add("corp", "99.0")
    assert "two places" in project.refuse("--upgrade")


def test_uvs_sources_by_marker_and_by_extra_in_one_lock(project, index, other):
    other.add("corp", "1.0+cpu")
    index.add("corp", "9.0")
    index.add("app", "1", "corp")
    settings = f"""
        [project]
        name = "p"
        dependencies = ["app"]
        optional-dependencies = {{ cpu = ["corp"], any = ["corp"] }}
        [tool.uv]
        index = [{{ name = "cpu", url = "{other.url}", explicit = true }}]
        sources.corp = [{{ index = "cpu", extra = "cpu", marker = "sys_platform == 'linux'" }}]
    """
    project.write(settings, "pyproject.toml")
    project.lock("--extra=cpu")
    linux, elsewhere = "sys_platform == 'linux'", "sys_platform != 'linux'"
    assert project.pins() == ["app==1", f"corp==1.0+cpu ; {linux}", f"corp==9.0 ; {elsewhere}"]
    project.run("--check", "--online")
    project.lock("--extra=any", "-o", "any.txt")
    assert project.pins("any.txt") == ["app==1", "corp==9.0"]
    project.edit('extra = "cpu", ', "", "pyproject.toml")
    assert "applies to direct requirements only" in project.refuse("-o", "indirect.txt")


def test_a_missing_folder_in_uvs_settings_is_not_passed_over(project, index):
    index.add("corp", "99.0")
    project.write("[tool.uv]\nfind-links = ['./private']", "pyproject.toml")
    project.write("corp\n")
    assert "private" in project.refuse(status=2)


def test_a_source_may_be_the_host_that_was_shown_or_the_default(project, index, other):
    other.password, other.token = PASSWORD, "t0ken"
    other.add("corp", "1.0")
    index.add("corp", "99.0")
    project.write("corp\n")
    project.lock("--extra-index-url", other.url, f"--source=corp=http://{other.host}")
    assert project.pins() == ["corp==1.0"]
    project.lock("--extra-index-url", other.url, "--source=corp=default", "-o", "public.txt")
    assert project.pins("public.txt") == ["corp==99.0"]
    assert "NAME" not in project.refuse("--source", other.url, status=2)
    assert "no folder" in project.refuse("--source=corp=absent", status=2)


@pytest.mark.parametrize("answer", ["403", "sign-in page", "redirect to sign in"])
def test_an_index_that_refuses_us_is_an_error(project, index, other, resolver, answer):
    index.add("corp", "99.0")
    other.missing = 403
    other.replies["/simple/"] = other.replies["/login"] = page(SIGN_IN)
    if answer == "sign-in page":
        other.replies["/simple/corp/"] = page(SIGN_IN)
    elif answer != "403":
        other.moved["/simple/corp/"] = "/login"
    project.write("corp\n")
    message = project.refuse(resolver, "--extra-index-url", other.url)
    assert f"extra index 1 (http://{other.host})" in message
    assert ("403" if answer == "403" else "sign-in page") in message


def test_403_for_a_project_that_the_index_lists_is_an_error(project, index, other):
    index.add("corp", "99.0")
    other.missing = 403
    other.replies["/simple/"] = page(b'{"projects": [{"name": "Corp"}]}')
    project.write("corp\n")
    assert "403" in project.refuse("--extra-index-url", other.url)


def test_no_sdist_is_built_while_an_index_refuses_us(project, index, other, resolver):
    add_sdist(index, "corp", "99.0")
    other.missing = 403
    project.write("corp\n")
    assert "403" in project.refuse(resolver, "--extra-index-url", other.url)
    assert downloads(index) == []


def test_403_is_no_such_project_from_an_index_that_lists_others(project, index, other, resolver):
    other.missing = 403
    other.replies["/simple/"] = page(b'<html><a href="torch/">torch</a></html>')
    other.add("torch", "1", "lib")
    index.add("lib")
    project.write("torch\n")
    project.lock(resolver, "--extra-index-url", other.url)
    assert project.pins() == ["lib==1.0", "torch==1"]


@pytest.mark.parametrize(
    ("html", "is_listing"),
    [
        ("<html><body></body></html>", True),
        ("<title>Links for corp</title><h1>Links for corp</h1>", True),
        ("<title>Index of /simple/corp</title><a href='../'>Parent</a>", True),
        ("<a href='corp-1.0-py2.7.egg'>corp-1.0-py2.7.egg</a>", True),
        ("<html><body>Please sign in</body></html>", False),
        ("<div id='root'></div><script src='app.js'></script>", False),
        ("<meta http-equiv='refresh' content='0; url=/login'>", False),
        ("<form><input name='user'></form><a href='vpn-2.zip'>VPN</a>", False),
        ("Access to corp is denied", False),
    ],
)
def test_a_page_with_no_files(html, is_listing):
    parsed = Page.parse("https://example.org/", "text/html", html.encode())
    assert parsed.is_listing("corp") == is_listing


def test_a_sign_in_page_as_find_links_is_an_error(project, index, other):
    index.add("corp", "99.0")
    other.replies["/files/"] = page(SIGN_IN)
    project.write("corp\n")
    assert "sign-in page" in project.refuse("-f", other.links_url)


@indexes({"hashes": False})
@pytest.mark.parametrize("kind", ["wheel", "sdist", "another wheel", "another sdist", "URL"])
def test_only_what_is_the_file_is_hashed(project, index, other, resolver, kind):
    index.add("corp", tag="py2.py3-none-any")
    make = add_sdist if "sdist" in kind else type(index).add
    file = make(index, "corp", "1.0")
    body = make(other, "lib", "1.0").read_bytes() if "another" in kind else SIGN_IN
    if kind != "URL":
        file = file.rename(file.with_name(file.name.replace("py3-none-any", "cp312-cp312-win32")))
    index.replies[f"/files/{file.name}"] = page(body)
    project.write(f"corp @ {index.links_url}{file.name}" if kind == "URL" else "corp")
    if "wheel" in kind and "pip" in resolver:
        index.replies["/files/corp-1.0-py2.py3-none-any.whl"] = page(body)
    message = project.refuse(resolver)
    # uv and pip object themselves to a file that they open.
    assert re.search("that it claims to be|zip file|[Ww]heel .* is invalid|was invalid", message)


@pytest.mark.parametrize("kind", ["md5", "sha512"])
@indexes({"json_pages": True}, {"json_pages": False})
def test_a_hash_of_another_kind_must_be_right(project, index, resolver, kind):
    wheel = index.add("corp")
    project.write("corp\n")
    index.listed[wheel.name] = {kind: hashlib.new(kind, b"other").hexdigest()}
    assert f"does not have the hash that is listed for it ({kind})" in project.refuse(resolver)
    index.listed[wheel.name] = {kind: hashlib.new(kind, wheel.read_bytes()).hexdigest()}
    project.lock(resolver)
    assert project.hashes() == {sha256(wheel)}


def install(site, *requirements, folder=None):
    with Uv.open(folder or site.parent) as uv:
        uv.install(requirements, "--python", sys.executable, "--target", site)
    return sorted(path.stem for path in site.glob("*.dist-info"))


@indexes({"password": PASSWORD})
def test_an_install_takes_no_namesake(project, index, other, monkeypatch, tmp_path):
    index.add("corp", "99.0")
    assert install(tmp_path / "before", "corp") == ["corp-99.0"]
    other.add("corp", "1.0")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    # uv has the stranger's wheel in its cache by now.
    with pytest.raises(Error, match="two places"):
        install(tmp_path / "refused", "corp")
    assert not list(tmp_path.glob("refused/corp*"))
    with Uv.open() as uv, pytest.raises(Error, match="two places"):
        uv.files("corp")
    project.write(f"[tool.tfplug.lock.sources]\ncorp = '{other.url}'", "pyproject.toml")
    docs = project.write("", "docs/index.md").parent
    assert install(tmp_path / "chosen", "corp", folder=docs) == ["corp-1.0"]


@pytest.mark.parametrize("has_copy", [False, True])
def test_what_plain_uv_has_cached_is_not_fetched_again(
    index, other, monkeypatch, tmp_path, has_copy
):
    wheel = index.add("corp")
    immutable = {"Cache-Control": "max-age=600, immutable"}
    index.replies[f"/files/{wheel.name}"] = lambda to: to.send(200, wheel.read_bytes(), immutable)
    plain = [
        "--python",
        sys.executable,
        "--target",
        tmp_path / "plain",
        "--default-index",
        index.url,
    ]
    uv("pip", "install", "corp", *plain)
    if has_copy:
        other.add("corp")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    index.requests.clear()
    assert install(tmp_path / "site", "corp") == ["corp-1.0"]
    assert f"/files/{wheel.name}" not in index.requests + other.requests


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"])
def test_no_file_with_a_wrong_hash_is_installed(index, other, monkeypatch, tmp_path, variable):
    other.listed[other.add("corp").name] = {"md5": "0" * 32}
    monkeypatch.setenv(variable, other.url)
    with pytest.raises(Error, match="Hash mismatch"):
        install(tmp_path / "site", "corp")
    assert not list(tmp_path.glob("site/corp*"))


def test_the_guard_serves_only_those_who_have_its_password(index):
    index.add("corp")
    with IndexClient(IndexOptions()) as client:
        places = Places(client, index.url, [], [], {})
        with Guard.serving(places) as guard:
            assert client.listing(guard.url("all"), "corp")
            with pytest.raises(Error, match="401"):
                client.listing(f"http://{guard.url('all').rpartition('@')[2]}", "corp")


def test_a_source_is_refused_where_uv_would_pass_it_over(project, index, other, monkeypatch):
    other.add("corp", "1.0")
    index.add("corp", "99.0")
    project.write("corp\n")
    source = f"--source=corp={other.url}"
    for settings, cause in {
        "offline = true": "offline",
        "no-index = true": "no-index",
        f"find-links = ['{index.folder}']": "also in the find-links",
    }.items():
        project.write(settings, "uv.toml")
        assert cause in project.refuse(source, status=2)
    project.write(
        f"index-strategy = 'unsafe-best-match'\n[[index]]\nurl = '{index.url}'", "uv.toml"
    )
    project.lock(source)
    assert project.pins() == ["corp==1.0"]
