"""Scripts, logs and results, read with the rights of the job's owner.

Importing this package, `logs`, `reader` or `helper` loads only the standard library: the node
agent and the installed helper depend on that.
"""

from jobglass.files.rights import as_user

__all__ = ["as_user"]
