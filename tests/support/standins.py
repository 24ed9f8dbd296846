"""Stand-in commands, so that a scheduler package is tested through its real subprocess path.

    commands = StandIns(tmp_path)
    commands.add("qstat", b"<job_info/>")
    commands.add("qstat", stderr="no such job", code=1, when=r"-j \\d+")
    ClusterSettings(name="lab", scheduler="gridengine", bin_dir=commands.bin_dir)

For detection, put `bin_dir` on PATH instead.
"""

import ast
import marshal
import sys
from pathlib import Path
from typing import NamedTuple

# It imports little, since tests start it hundreds of times.
_COMMAND = """\
#!{python} -IS
import marshal, os, sys

with open({log!r}, "a") as log:
    log.write(ascii((os.path.basename(__file__), sys.argv[1:], dict(os.environ))) + "\\n")
with open({rules!r}, "rb") as file:
    rules = marshal.load(file)
for when, source in rules:
    if when is None or __import__("re").search(when, " ".join(sys.argv[1:])):
        exec(source, {{"__name__": "__main__"}})
        sys.exit()
sys.exit("the stand-in has no reply for " + " ".join(sys.argv))
"""


class Call(NamedTuple):
    name: str
    arguments: list[str]
    env: dict[str, str]


class StandIns:
    """The newest reply wins, among those whose `when` pattern is found in the arguments."""

    def __init__(self, directory):
        self._directory = Path(directory) / "stand-ins"
        self._directory.mkdir(parents=True, exist_ok=True)
        self._log = self._directory / "calls.log"
        self._log.write_text("")
        self._rules = {}
        self.bin_dir = str(self._directory)

    def add(self, name, stdout=b"", *, stderr="", code=0, when=None):
        """Replies with this output and exit code."""
        stdout = stdout.encode() if isinstance(stdout, str) else stdout
        source = (
            f"import sys; sys.stdout.buffer.write({stdout!r}); "
            f"sys.stderr.write({stderr!r}); sys.exit({code})"
        )
        self.script(name, source, when=when)

    def hang(self, name, *, when=None):
        self.script(name, "import time; time.sleep(120)", when=when)

    def script(self, name, source, *, when=None):
        """Replies by running this Python source, which has the standard library and sys.argv."""
        rules = self._rules.setdefault(name, [])
        rules.insert(0, (when, compile(source, name, "exec")))
        path, draft = self._directory / f"{name}.rules", self._directory / "draft"
        draft.write_bytes(marshal.dumps(rules))
        draft.replace(path)  # a server may be running the command right now
        command = self._directory / name
        if not command.exists():
            text = _COMMAND.format(python=sys.executable, log=str(self._log), rules=str(path))
            draft.write_text(text)
            draft.chmod(0o755)
            draft.replace(command)

    def remove(self, name):
        """Uninstalls the command and forgets its replies."""
        del self._rules[name]
        (self._directory / name).unlink()

    def calls(self, name=None):
        """The calls so far, oldest first."""
        calls = (Call(*ast.literal_eval(line)) for line in self._log.read_text().splitlines())
        return [call for call in calls if name in (None, call.name)]
