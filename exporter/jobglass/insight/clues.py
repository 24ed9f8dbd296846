"""Well-known error messages, and what each means for the person who reads it."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Clue(NamedTuple):
    meaning: str  # completes "its error output says that …"
    remedy: str
    cluster: bool = False  # points at the cluster and not at the job


NO_MEMORY = Clue("it ran out of memory", "Ask for more memory, or make the program use less.")
_REPORT = "Submit it again, and tell the administrators which nodes it ran on."

# Within one line, the first match wins.
_CLUES = {
    r"uncorrectable ecc|fallen off the bus": Clue("a GPU had a hardware fault", _REPORT, True),
    r"stale (nfs )?file handle|input/output error|transport endpoint is not connected": Clue(
        "a file system stopped answering", _REPORT, True
    ),
    r"(cuda|hip)\b.{0,20}out of memory": Clue(
        "the GPU ran out of memory",
        "Use smaller batches or a GPU with more memory: asking for more RAM will not help.",
    ),
    r"memoryerror|bad_alloc|cannot allocate (memory|vector)|out of memory|oom.kill": NO_MEMORY,
    r"segmentation fault": Clue(
        "a program crashed with a segmentation fault", "Look for a bug or bad input."
    ),
    r"disk quota exceeded": Clue(
        "a disk quota is used up", "Delete or move some files, then submit it again."
    ),
    r"no space left on device": Clue(
        "a disk is full", "Free some space or write elsewhere, then submit it again."
    ),
    r"\$'\\r'|\^M: bad interpreter": Clue(
        "a script has Windows line endings", "Convert it with dos2unix."
    ),
    r"modulenotfounderror|no module named|there is no package called": Clue(
        "a package is missing", "Activate the right environment in the script, or install it."
    ),
    r"error while loading shared libraries": Clue(
        "a shared library is missing", "Load the modules that the program was built with."
    ),
    r"command not found": Clue(
        "a command was not found", "Check its spelling, and load its module in the script."
    ),
    r"licen[cs]e (checkout failed|server)|licensed number of users": Clue(
        "it could not get a licence", "Request the licence with the job, so that it waits for one."
    ),
    r"no such file or directory|filenotfounderror": Clue(
        "a file is missing", "Check the path, and that the compute nodes can see it."
    ),
    r"permission denied": Clue("it was denied access to a file", "Check the file's permissions."),
}
_PATTERNS = [(re.compile(pattern, re.IGNORECASE), clue) for pattern, clue in _CLUES.items()]


def find_clue(lines: Sequence[str]) -> Clue | None:
    """The clue in the latest line that holds one."""
    found = (clue for line in reversed(lines) for rx, clue in _PATTERNS if rx.search(line))
    return next(found, None)
