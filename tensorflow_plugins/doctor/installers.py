"""The installer that changes an environment, and how its commands begin.

Each command names the interpreter. A bare `pip` would change whichever environment is active.
"""

from __future__ import annotations

from typing import Literal

from tensorflow_plugins_release.environment import Environment

Installer = Literal["pip", "uv"]


def installer_of(environment: Environment) -> Installer:
    """pip, unless it is missing or uv installed more of the environment."""
    installers = [found.installer for found in environment.distributions.values()]
    if "pip" in environment.distributions and installers.count("pip") >= installers.count("uv"):
        return "pip"
    return "uv"


def pip_command(environment: Environment, action: str, uv: str = "uv") -> list[str]:
    """The start of an "install" or "uninstall" command. `uv` is how that program is called."""
    python = str(environment.python)
    if installer_of(environment) == "pip":
        return [python, "-m", "pip", action]
    return [uv, "pip", action, "--python", python]
