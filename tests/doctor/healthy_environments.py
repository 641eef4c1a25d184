"""Real healthy environments, in which nothing of ours is installed. Never alter a cached one."""

from tests.support.downloads import cached
from tests.support.environments import Environment, find_python
from tests.support.processes import uv

# akracer and py-mini-racer share files, and tensorflow-text asks for the other flavour.
_LARGE = """
    aiohttp==3.14.5 akracer==0.0.14 cryptography==50.0.2 duckdb==2.0.1 fastapi==0.165.0 flask==3.1.2
    httpx==0.29.0 ipykernel==7.4.0 lightgbm==4.7.0 lxml==6.2.1 numba==0.68.1 onnxruntime==1.32.0
    opencv-python-headless==5.1.0.95 orjson==3.13.0 polars==2.2.0 py-mini-racer==0.6.0
    pyarrow==26.0.1 pytest==9.2.0 scikit-image==0.26.0 scikit-learn==1.9.1 seaborn==0.13.2
    sentencepiece==0.2.3 shapely==2.2.0 sqlalchemy==2.1.9 statsmodels==0.15.0 sympy==1.14.0
    tensorflow-cpu==2.20.0 transformers==5.25.0 uvicorn==0.55.0
"""


def create(folder, python, *requirements):
    uv("venv", "--python", find_python(python), folder)
    options = ["--python", folder, "--exclude-newer", "2026-12-01"]
    uv("pip", "install", *options, *requirements, timeout=1800)
    return Environment(folder)


def large():
    """Over 150 distributions, with TensorFlow and an op package."""

    def install(folder):
        create(folder, "3.11", *_LARGE.split())
        uv("pip", "install", "--python", folder, "--no-deps", "tensorflow-text==2.20.1")

    return Environment(cached("healthy", "large", install))
