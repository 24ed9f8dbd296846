"""Hides values that look like secrets, in a job's environment and settings."""

import re

MASK = "********"

_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|cookie|api.?key|private.?key|access.?key"
    r"|(?:^|[\W_])(?:key|pass|pw|pat|auth|jwt|dsn|webhook)(?:$|[\W_])|.[\W_]pwd$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|AKIA|ASIA|eyJ)[\w-]{16}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)[^\s/]{1,1024}(@)")
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]{1,128})=")
_VALUE = re.compile(r""""[^"]*"|'[^']*'|[^\s,;&]+""")


def masked(name: str, value: str) -> str:
    """All of a secret's value is hidden; of any other value, the parts that hold one."""
    if value and (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)):
        return MASK
    value = _URL_PASSWORD.sub(rf"\1{MASK}\2", value)
    parts, done = [], 0
    for match in _ASSIGNMENT.finditer(value):
        secret = match.start() >= done and _SECRET_NAME.search(match[1])
        if secret and (hidden := _VALUE.match(value, match.end())):
            parts += [value[done : hidden.start()], MASK]
            done = hidden.end()
    return "".join(parts) + value[done:]
