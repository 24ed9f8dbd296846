"""The dashboards. Every module here that has a `build()` is one."""

import json
import pkgutil
from importlib import import_module

from jobglass_dashboards.kit import Board, Sources, render
from jobglass_dashboards.kit.formats import Json


def build_all() -> list[Board]:
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return [module.build() for module in modules if hasattr(module, "build")]


def dashboards(sources: Sources) -> list[Json]:
    """Every dashboard, as Grafana's API takes it."""
    return [render(each, sources) for each in build_all()]


def dashboard_files(rendered: list[Json]) -> dict[str, str]:
    """File names and their text."""
    return {f"{each['uid']}.json": json.dumps(each, indent=2) + "\n" for each in rendered}
