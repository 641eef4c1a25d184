"""Programs and installs as users have them. Each is the code that runs before the import.

In the code, FOLDER holds `libdriver.so`, which no search path names unless the set-up says so.
"""

from dataclasses import dataclass, field

from tests.loader import native
from tests.support.templates import compile_library


@dataclass(frozen=True)
class Host:
    before: str = ""
    importing: str = "import tensorflow"
    plugin: str = "plain"
    """A key of `plugin_library`."""
    options: tuple = ()
    variables: dict = field(default_factory=dict)
    packages: tuple = ()
    is_tried: bool = True
    """Whether a child can run, so that a plugin which crashes is kept out."""


def driver():
    flags = ["-Wl,-soname,libdriver.so"]
    return compile_library("void driver(void) {}", name="libdriver.so", flags=flags, language="c")


def plugin_library(kind, then):
    """A library that first does what that kind does, and `then` these statements."""
    habits = {
        "plain": "",
        "linked": "driver();",
        "symbol": "driver();",
        "dlopen": 'if (!dlopen("libdriver.so", RTLD_NOW)) abort();',
        "variable": 'if (!getenv("LICENCE")) abort();',
        "lock": native.TAKE_LOCK,
    }
    source = f"void driver(void); void TF_InitKernel(void) {{ {habits[kind]} {then} }}"
    return native.plain(source, flags=[driver()] if kind == "linked" else [])


_IN_WORKER = """
import multiprocessing
def work():
    import tensorflow
    finish()
if __name__ == "__main__":
    worker = multiprocessing.get_context({!r}).Process(target=work)
    worker.start(); worker.join(); os._exit(worker.exitcode)
"""
_COLLECT_CHILDREN = """
def collect(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]: pass
signal.signal(signal.SIGCHLD, collect)
"""
_ODD_SIGNALS = """
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGCHLD, signal.SIGABRT})
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
"""
_FORBID_PROCESSES = """
def audit(event, arguments):
    if event in ("os.posix_spawn", "os.fork", "os.exec"):
        raise RuntimeError("no processes here")
sys.addaudithook(audit)
"""
_FORBID_CTYPES = """
def audit(event, arguments):
    if event == "ctypes.dlopen" and "imported" not in globals():
        raise RuntimeError("no ctypes here")
sys.addaudithook(audit)
"""
GEVENT, EVENTLET, GUNICORN = "gevent==25.5.1", "eventlet==0.40.0", "gunicorn==23.0.0"
_OPEN_DRIVER = 'ctypes.CDLL(f"{FOLDER}/libdriver.so")'
_SHADOW_MODULES = 'for name in "resource", "mmap": open(f"{FOLDER}/{name}.py", "w").close()'

MANY_HABITS = Host(
    f"""
{_OPEN_DRIVER}
{_SHADOW_MODULES}
{_ODD_SIGNALS}
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.environ["PYTHONHOME"] = "/nowhere"
os.closerange(0, 3); sys.stdout = sys.stderr = None
""",
    plugin="linked",
)

HOSTS = {
    "gevent": Host("from gevent import monkey; monkey.patch_all()", packages=(GEVENT,)),
    "eventlet": Host("import eventlet; eventlet.monkey_patch()", packages=(EVENTLET,)),
    "a dependency opened by path": Host(_OPEN_DRIVER, plugin="linked"),
    "a dependency that the plugin opens by name": Host(_OPEN_DRIVER, plugin="dlopen"),
    "a global symbol": Host(
        'ctypes.CDLL(f"{FOLDER}/libdriver.so", ctypes.RTLD_GLOBAL)', plugin="symbol"
    ),
    "LD_LIBRARY_PATH reassigned": Host(
        'os.environ["LD_LIBRARY_PATH"] = "/opt/cuda"',
        plugin="linked",
        variables={"LD_LIBRARY_PATH": "{folder}"},
    ),
    "the environment cleared": Host(
        "os.environ.clear()", plugin="symbol", variables={"LD_PRELOAD": "{folder}/libdriver.so"}
    ),
    "putenv, asyncio, and a handler that collects every child": Host(
        f'os.putenv("LICENCE", "1"){_COLLECT_CHILDREN}',
        "import asyncio\nasync def main():\n import tensorflow\nasyncio.run(main())",
        plugin="variable",
    ),
    "a resource.py beside the script": Host(_SHADOW_MODULES),
    "a lock file": Host(plugin="lock"),
    "two threads": Host(
        "import threading; other = threading.Thread(target=__import__, args=['tensorflow'])",
        "other.start(); import tensorflow; other.join()",
    ),
    "a forked worker": Host(importing=_IN_WORKER.format("fork")),
    "a spawned worker": Host(importing=_IN_WORKER.format("spawn")),
    "few descriptors, and a working folder that is gone": Host(
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))\n"
        'os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone")'
    ),
    "python -I -S, in the C locale": Host(
        "import site; site.main()", options=("-IS", "-X", "utf8=0"), variables={"LC_ALL": "C"}
    ),
    "an audit hook against processes": Host(_FORBID_PROCESSES, is_tried=False),
    "an audit hook against ctypes": Host(
        _FORBID_CTYPES, "import tensorflow as imported", is_tried=False
    ),
}
