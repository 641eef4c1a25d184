"""Giving built wheels and sdists a new version or name, without building them again.

`stamping` runs one call: `plan` decides the new names and versions, `wheel` and `sdist` work out
the edits, and `outputs` puts all the new files in place, or none. Both kinds of file use `package`
for the Python code, and `compiled_versions` for code that checks the version against a binary's.
"""

from .outputs import MemberChange, Stamped
from .plan import make_plan
from .stamping import stamp

__all__ = ["MemberChange", "Stamped", "make_plan", "stamp"]
