"""Real broken environments, made with uv from packages on the index.

Each case has its install steps, a snippet that fails until the environment is mended, and its true
cause. The snippets owe nothing to `doctor`, so they can judge it.
"""

import json
import re
import shlex
from dataclasses import dataclass

from tests.support.environments import Environment, find_python
from tests.support.processes import tfplug, uv

TENSORFLOW = "tensorflow-cpu==2.18.1"
TORCH = "torch==2.9.1 numpy==2.2.6"

# A crash ends the probe, so it prints as it goes, and runs the snippet in a fork.
_PROBE = """
import importlib.metadata, os, sys

if os.fork() == 0:
    exec(sys.argv[1], {})
    os._exit(0)
print("\\n@works", os.wait()[1] == 0, flush=True)
for name in sorted(filter(str.isidentifier, importlib.metadata.packages_distributions())):
    try:
        __import__(name)
    except BaseException:
        continue
    print("\\n@imports", name, flush=True)
"""


@dataclass(frozen=True)
class Result:
    """How `doctor --fix --yes` did on one case."""

    found: bool
    named: bool
    mended: bool
    harmed: set[str]
    """The top-level modules that imported before, and no longer do."""
    status: int
    printed: str


@dataclass(frozen=True)
class Case:
    name: str
    cause: str
    culprits: tuple[str, ...]
    """The distributions that a true account of the cause must name, every one."""
    snippet: str
    steps: tuple[str, ...]
    """Arguments of `uv pip`, or "truncate GLOB" for files that a full disk cut short."""
    python: str

    def create(self, folder):
        uv("venv", "--python", find_python(self.python), folder)
        environment = Environment(folder)
        for step in self.steps:
            action, *arguments = shlex.split(step)
            if action == "truncate":
                (file,) = environment.site.glob(arguments[0])
                start = file.read_bytes()[:100]
                file.unlink()  # It is a hard link into uv's cache.
                file.write_bytes(start)
            else:
                uv("pip", action, "--python", environment.python, *arguments, timeout=1800)
        return environment

    def probe(self, environment):
        """Whether the snippet works, and which top-level modules import."""
        printed = environment.run("-c", _PROBE, self.snippet, status=None).stdout
        (works,) = re.findall(r"(?m)^@works (\w+)", printed)
        return works == "True", set(re.findall(r"(?m)^@imports (\w+)", printed))

    def mend(self, environment):
        """Run `doctor --fix --yes` on an environment from `create`, and judge the result."""
        worked, imported = self.probe(environment)
        assert not worked, f"{self.name} is not broken"
        options = ["--fix", "--yes", "--json", "--python", environment.prefix]
        finished = tfplug("doctor", *options, cwd=environment.prefix, status=None, timeout=1800)
        problems = "\n".join(json.loads(finished.stdout).get("problems", ()))
        works, imports = self.probe(environment)
        return Result(
            found=bool(problems),
            named=self.is_named_in(problems),
            mended=works,
            harmed=imported - imports,
            status=finished.returncode,
            printed=f"{problems}\n{finished.stderr}",
        )

    def is_named_in(self, text):
        """Whether `text` names every culprit as a distribution, and not just in a file's path."""
        prose = re.sub(r"\S*/\S*", "", text).lower().replace("_", "-")
        return set(self.culprits) <= set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", prose))


def _case(name, cause, culprits, snippet, *steps, python="3.11"):
    return Case(name, cause, tuple(culprits.split()), snippet, steps, python)


REMOVED_NAME = "a dependency with no upper bound removed a name"
UNMET = "a requirement is unmet"
MISSING = "a dependency is missing"
NUMPY = "an extension was built for NumPy 1"
PROTOBUF = "generated code does not fit protobuf"
HALF_REMOVED = "uninstalling a twin took shared files"
OVERWRITTEN = "a twin overwrote files"
DAMAGED = "a file is damaged"
PYTHON = "a package does not fit this Python"
LINK = "a library was built for another version of its framework"
ORDER = "two libraries export the same symbols"

SMALL = (
    _case(
        "flask-werkzeug",
        REMOVED_NAME,
        "flask werkzeug",
        "import flask; flask.Flask('app')",
        "install flask==2.2.2 werkzeug==3.1.3",
    ),
    _case(
        "jinja2-markupsafe",
        REMOVED_NAME,
        "jinja2 markupsafe",
        "import jinja2; assert jinja2.Template('{{ 1 + 1 }}').render() == '2'",
        "install jinja2==2.11.3 markupsafe==3.0.2",
    ),
    _case(
        "pyopenssl-cryptography",
        REMOVED_NAME,
        "pyopenssl cryptography",
        "from OpenSSL import crypto; crypto.X509Store()",
        "install pyopenssl==22.0.0 cryptography==42.0.8",
    ),
    _case(
        "environs-marshmallow",
        REMOVED_NAME,
        "environs marshmallow",
        "import environs; assert environs.Env().int('UNSET', 3) == 3",
        "install environs==9.5.0 marshmallow==4.0.0",
    ),
    _case(
        "toolbelt-urllib3",
        REMOVED_NAME,
        "requests-toolbelt urllib3",
        "from requests_toolbelt import MultipartEncoder; MultipartEncoder({'a': 'b'}).read()",
        "install requests-toolbelt==0.10.1 requests==2.32.3 urllib3==2.2.3",
    ),
    _case(
        "gensim-scipy",
        REMOVED_NAME,
        "gensim scipy",
        "from gensim.corpora import Dictionary; Dictionary([['a']])",
        "install gensim==4.3.2 scipy==1.13.1 numpy==1.26.4",
    ),
    _case(
        "old-flask-three-dependencies",
        REMOVED_NAME,
        "flask jinja2",
        "import flask; flask.Flask('app')",
        "install flask==1.1.2 jinja2==3.1.4 itsdangerous==2.2.0 werkzeug==3.1.3",
    ),
    _case(
        "apscheduler-pkg-resources",
        REMOVED_NAME,
        "apscheduler setuptools",
        "from apscheduler.schedulers.background import BackgroundScheduler",
        "install apscheduler==3.9.1.post1 setuptools==82.0.0",
    ),
    _case(
        "pydantic-core",
        UNMET,
        "pydantic pydantic-core",
        "import pydantic; assert pydantic.TypeAdapter(int).validate_python('1') == 1",
        "install pydantic==2.12.3",
        "install pydantic-core==2.33.2",
    ),
    _case(
        "typing-extensions",
        UNMET,
        "typing-extensions",
        "import pydantic; assert pydantic.TypeAdapter(int).validate_python('1') == 1",
        "install pydantic==2.12.3",
        "install typing-extensions==4.5.0",
    ),
    _case(
        "numba-numpy",
        UNMET,
        "numba numpy",
        "import numba",
        "install numba==0.60.0",
        "install numpy==2.2.6",
    ),
    _case(
        "requests-without-urllib3",
        MISSING,
        "requests urllib3",
        "import requests; requests.Session()",
        "install requests==2.32.3",
        "uninstall urllib3",
    ),
    _case(
        "h5py-numpy",
        NUMPY,
        "h5py numpy",
        "import h5py; h5py.File('memory', 'w', driver='core', backing_store=False)",
        "install h5py==3.10.0 numpy==2.2.6",
    ),
    _case(
        "shapely-numpy",
        NUMPY,
        "shapely numpy",
        "import shapely; assert shapely.box(0, 0, 1, 2).area == 2",
        "install shapely==2.0.1 numpy==2.2.6",
    ),
    _case(
        "two-extensions-numpy",
        NUMPY,
        "h5py shapely numpy",
        "import h5py, shapely",
        "install h5py==3.10.0 shapely==2.0.1 numpy==2.2.6",
    ),
    _case(
        "pandas-numpy",
        NUMPY,
        "pandas numpy",
        "import pandas; assert pandas.Series([1, 2]).sum() == 3",
        "install pandas==2.0.3 numpy==2.2.6",
    ),
    _case(
        "tensorboardx-protobuf",
        PROTOBUF,
        "tensorboardx protobuf",
        "from tensorboardX.proto.summary_pb2 import Summary; Summary()",
        "install tensorboardx==2.4.1 protobuf==4.25.8 numpy==1.26.4 six",
    ),
    _case(
        "grpc-health-protobuf",
        PROTOBUF,
        "grpcio-health-checking protobuf",
        "from grpc_health.v1 import health_pb2; health_pb2.HealthCheckRequest()",
        "install grpcio-health-checking==1.71.0 grpcio==1.71.0",
        "install protobuf==5.27.5",
    ),
    _case(
        "pyjwt-half-removed",
        HALF_REMOVED,
        "pyjwt",
        "import jwt; jwt.encode({}, 'k' * 32)",
        "install pyjwt==2.10.1",
        "install jwt==1.3.1",
        "uninstall jwt",
    ),
    _case(
        "opencv-half-removed",
        HALF_REMOVED,
        "opencv-python-headless",
        "import cv2; cv2.getBuildInformation()",
        "install opencv-python-headless==4.11.0.86 numpy==2.2.6",
        "install opencv-python==4.11.0.86",
        "uninstall opencv-python",
    ),
    _case(
        "jwt-over-pyjwt",
        OVERWRITTEN,
        "jwt pyjwt",
        "import flask_jwt_extended, jwt; jwt.encode({}, 'k' * 32)",
        "install flask-jwt-extended==4.7.1 pyjwt==2.10.1",
        "install jwt==1.3.1",
    ),
    _case(
        "onnxruntime-over-gpu",
        OVERWRITTEN,
        "onnxruntime onnxruntime-gpu",
        "import onnxruntime; assert 'CUDA' in str(onnxruntime.get_available_providers())",
        "install onnxruntime-gpu==1.22.0 numpy==2.2.6",
        "install onnxruntime==1.22.0",
    ),
    _case(
        "truncated-extension",
        DAMAGED,
        "rpds-py",
        "import jsonschema; jsonschema.validate(1, {'type': 'integer'})",
        "install jsonschema==4.23.0 rpds-py==0.22.3",
        "truncate rpds/rpds.*.so",
    ),
    _case(
        "wheel-for-another-python",
        PYTHON,
        "pydantic-core",
        "import pydantic; assert pydantic.TypeAdapter(int).validate_python('1') == 1",
        "install --python-version 3.12 pydantic==2.12.3",
    ),
    _case(
        "requests-older-than-python",
        PYTHON,
        "urllib3",
        "import requests; requests.Session()",
        "install requests==2.18.4",
    ),
    _case(
        "httpx-older-than-python",
        PYTHON,
        "httpx",
        "import httpx; httpx.URL('http://localhost')",
        "install httpx==0.13.3",
        python="3.13",
    ),
    _case(
        "two-faults",
        REMOVED_NAME,
        "flask werkzeug environs marshmallow",
        "import environs, flask; flask.Flask('app')",
        "install flask==2.2.2 werkzeug==3.1.3 environs==9.5.0 marshmallow==4.0.0",
    ),
)

LARGE = (
    _case(
        "tensorflow-half-removed",
        HALF_REMOVED,
        "tensorflow-cpu",
        "import tensorflow as tf; tf.constant(1)",
        f"install {TENSORFLOW}",
        "install --no-deps tensorflow==2.20.0",
        "uninstall tensorflow",
    ),
    _case(
        "tensorflow-jax-ml-dtypes",
        UNMET,
        "jax ml-dtypes",
        "import tensorflow as tf; tf.constant(1)",
        f"install {TENSORFLOW} jax==0.6.2",
        "install ml-dtypes==0.4.1",
    ),
    _case(
        "tensorflow-metadata-protobuf",
        PROTOBUF,
        "tensorflow-metadata protobuf",
        "import tensorflow, tensorflow_metadata.proto.v0.anomalies_pb2",
        f"install {TENSORFLOW} tensorflow-metadata==1.21.0 protobuf==5.29.6",
    ),
    _case(
        "tensorflow-probability-without-tf-keras",
        MISSING,
        "tensorflow-probability tf-keras",
        "import tensorflow_probability as tfp; tfp.distributions.Normal(0.0, 1.0)",
        f"install {TENSORFLOW} tensorflow-probability==0.25.0",
    ),
    _case(
        "tensorflow-text",
        LINK,
        "tensorflow-text tensorflow-cpu",
        "import tensorflow_text as text; text.WhitespaceTokenizer().tokenize('a b')",
        f"install {TENSORFLOW}",
        "install --no-deps tensorflow-text==2.20.1",
    ),
    _case(
        "triton-after-tensorflow",
        ORDER,
        "triton tensorflow",
        "import tensorflow, triton",
        "install tensorflow==2.21.0 triton==3.7.1",
    ),
    _case(
        "torchvision",
        LINK,
        "torchvision torch",
        "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)",
        f"install {TORCH} pillow",
        "install --no-deps torchvision==0.25.0",
    ),
    _case(
        "torchaudio",
        LINK,
        "torchaudio torch",
        "import torch, torchaudio; torchaudio.functional.gain(torch.ones(4))",
        f"install {TORCH} torchaudio==2.11.0",
    ),
)

CASES = {case.name: case for case in (*SMALL, *LARGE)}
