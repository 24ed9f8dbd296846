"""Dashboard variables. They live in the URL, so any view can be saved or shared."""

from collections.abc import Mapping

from jobglass_dashboards.kit.columns import Column
from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.queries import Api, api

# What "All" sends. It means everything both to the API and to a PromQL `=~`.
ALL = ".*"
CHOOSE_ALL = "$__all"  # what a link sets a variable to
_ALL_CHOSEN = {"text": "All", "value": CHOOSE_ALL}


def lookup(name: str, query: Api, value: str, text: str | None = None, **options: object) -> Json:
    """Choices from the API, which must always give a row. Hidden unless it has a `label`."""
    columns = [Column("__text", selector=text or value), Column("__value", selector=value)]
    target = query.target("variable", columns, "table")
    shown = "label" in options
    return {
        "type": "query",
        "name": name,
        "datasource": target["datasource"],
        "query": {
            "refId": "variable",
            "queryType": "infinity",
            "query": "",
            "infinityQuery": target,
        },
        "refresh": 1 if shown else 2,  # on load; hidden ones also with each refresh
        "hide": 0 if shown else 2,
        "skipUrlSync": not shown,
        "current": {"text": "", "value": ""},
        **options,
    }


def pick(field: str, *, multi: bool = True, me: bool = False, query: Api | None = None) -> Json:
    """A filter on cluster, user, project or queue, or on the `text` and `value` rows of a query.

    It starts on All. With `me` it starts on the viewer, as "@me", which only the API understands.
    """
    if query is None:
        scope = [] if field == "cluster" else ["cluster"]
        query = api("/options", *scope, timed=bool(scope), of=field, me=str(me).lower())
    start = {"text": "Me", "value": "@me"} if me else _ALL_CHOSEN
    current = {key: [value] for key, value in start.items()} if multi else start
    return lookup(
        field,
        query,
        "value",
        "text",
        label=field.capitalize(),
        multi=multi,
        includeAll=True,
        allValue=ALL,
        current=current,
    )


def choice(
    name: str,
    label: str,
    options: Mapping[str, str],
    default: str | None = None,
    *,
    with_all: bool = False,
    hidden: bool = False,
) -> Json:
    """Fixed choices, as {value: text}. It starts on `default`, else All, else the first."""
    start = default or next(iter(options))
    current = _ALL_CHOSEN if with_all and not default else {"text": options[start], "value": start}
    pairs = (f"{text} : {value}".replace(",", r"\,") for value, text in options.items())
    return {
        "type": "custom",
        "name": name,
        "label": label,
        "query": ",".join(pairs),
        "options": [
            {"text": text, "value": value, "selected": value == current["value"]}
            for value, text in options.items()
        ],
        "current": current,
        "multi": False,
        "includeAll": with_all,
        "allValue": ALL,
        "hide": 2 if hidden else 0,
    }


def textbox(name: str, label: str, default: str = "", *, hidden: bool = False) -> Json:
    return {
        "type": "textbox",
        "name": name,
        "label": label,
        "query": default,
        "current": {"text": default, "value": default},
        "hide": 2 if hidden else 0,
    }


def pager(label: str) -> Json:
    """The variable `page`."""
    return choice("page", label, {str(page): str(page) for page in range(1, 21)})


def row_limit(default: int = 100) -> Json:
    """The variable `limit`."""
    sizes = sorted({10, 25, 50, 100, 250, 1000, default})
    return choice("limit", "Rows", {str(size): str(size) for size in sizes}, str(default))
