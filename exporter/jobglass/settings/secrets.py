"""Tokens and passwords, which live in files of their own and never in the settings."""

import os
import secrets
from pathlib import Path

from jobglass.errors import JobglassError
from jobglass.settings.schema import Settings

TOKEN_VARIABLE = "JOBGLASS_GRAFANA_TOKEN"


def read_secret(path: str | Path) -> str:
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise JobglassError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise JobglassError(f"{path} is not UTF-8 text") from None
    if not secret or not secret.isprintable():
        raise JobglassError(f"{path} must hold one secret, on one line")
    return secret


def ensure_secret(path: Path) -> str:
    """Reads a secret, generating it first if the file is missing or was left empty."""
    try:
        if not path.exists() or not path.stat().st_size:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(secrets.token_urlsafe(32) + "\n")
    except OSError as error:
        raise JobglassError(f"cannot write {path}: {error.strerror}") from None
    return read_secret(path)


def grafana_token(settings: Settings, data_dir: Path, *, create: bool = False) -> str:
    """The API's bearer token: from the environment, else its file, else the data folder."""
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    if settings.access.token_file:
        return read_secret(settings.access.token_file)
    return (ensure_secret if create else read_secret)(data_dir / "token")
