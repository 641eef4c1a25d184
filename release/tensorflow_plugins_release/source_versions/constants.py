# MOVED: use Project.requires_python
from ..project.reader import setup_arguments
from .python_source import ParsedModule, string_value


def setup_value(data: bytes, name: str) -> object:
    module = ParsedModule(data, ["setup", name])
    return string_value(next(map(module.resolved, setup_arguments(module, name)), None))
