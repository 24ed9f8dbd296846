"""`python -m jobglass.reference` rewrites the generated pages in docs/."""

from pathlib import Path

from jobglass.reference import api, metrics, runbooks, schedulers, settings


def pages() -> dict[str, str]:
    return {
        "reference/api.md": api.markdown(),
        "reference/metrics.md": metrics.markdown(),
        "reference/openapi.json": api.openapi_text(),
        "reference/settings.md": settings.markdown(),
        "runbooks.md": runbooks.markdown(),
        "schedulers.md": schedulers.markdown(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path("docs", name).write_text(text, encoding="utf-8")
