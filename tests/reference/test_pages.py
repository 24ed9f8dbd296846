import re
from pathlib import Path

import jsonschema
import pytest

from jobglass.reference.__main__ import pages
from jobglass.reference.api import openapi

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(("name", "text"), pages().items(), ids=list(pages()))
def test_a_generated_page_is_current(name, text):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make generated`"


def test_every_route_is_described_and_answers_as_described(demo):
    document = openapi()
    job = demo.rows("/jobs", state="running", limit=1)[0]
    for path, item in document["paths"].items():
        operation = item["get"]
        assert operation["description"], path
        needed = {
            p["name"]: p["schema"]["enum"][0] for p in operation["parameters"] if p["required"]
        }
        reply = demo.get(path, cluster=job["cluster"], job_id=job["job_id"], limit=5, **needed)
        assert reply.ok, (path, reply.text)
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        validator = jsonschema.Draft202012Validator(schema | {"components": document["components"]})
        validator.validate(reply.json() | {"rows": reply.json()["rows"][:5]})


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        other = page.parent / name if name else page
        assert other.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", other.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
