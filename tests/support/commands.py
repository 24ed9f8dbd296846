"""Runs the command line in the test's own process, and reads what doctor prints."""

import re

from click.testing import CliRunner

from jobglass.cli import main

_CLEARED = dict.fromkeys(
    ("JOBGLASS_CONFIG", "JOBGLASS_GRAFANA_TOKEN", "GRAFANA_SERVICE_ACCOUNT_TOKEN")
)


def jobglass(*arguments, env=None, input=None):
    """A traceback fails the test."""
    words = [str(word) for word in arguments]
    runner = CliRunner(env=_CLEARED | (env or {}))
    return runner.invoke(main, words, input=input, catch_exceptions=False)


class Diagnosis:
    """Each of `ok`, `skipped`, `warning` and `broken` maps a link to its text and remedy."""

    def __init__(self, result):
        self.output, self.exit_code = result.output, result.exit_code
        self.ok, self.skipped, self.warning, self.broken = {}, {}, {}, {}
        line = r"^(ok|skipped|warning|BROKEN) +(.{12}) (.*(?:\n  .*)*)"
        for level, link, text in re.findall(line, self.output, re.MULTILINE):
            found = getattr(self, level.lower())
            found[link.strip()] = " ".join([found.get(link.strip(), ""), *text.split()]).strip()
            assert ("Mend: " in text) == (level in ("warning", "BROKEN")), self.output
        assert self.exit_code == int(bool(self.broken)), self.output
        assert "the check itself failed" not in self.output, self.output

    def __repr__(self):
        return self.output
