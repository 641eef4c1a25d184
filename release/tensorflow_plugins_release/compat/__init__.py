"""Whether packages link against TensorFlow, told from the binaries, and what to install if not.

`check` answers `tfplug compat`. It finds the packages (`arguments`, `packages`) and the builds
(`tensorflow_builds`), links them (`verdicts`), and looks for versions that fit (`install_line`).
`advisor` and `resolution` find those versions with uv, for `doctor --fix` as well, and `namesakes`
checks that a printed command would fetch the same projects.
"""

from ..binaries.linker import LinkProblem
from .advisor import Advice, Attempt, advise
from .check import Compatibility, compat
from .resolution import Change, Resolver, Target
from .scratch import installed_beside
from .verdicts import Verdict

__all__ = [
    "Advice",
    "Attempt",
    "Change",
    "Compatibility",
    "LinkProblem",
    "Resolver",
    "Target",
    "Verdict",
    "advise",
    "compat",
    "installed_beside",
]
