"""Renders a page with the headers that keep users' text from running as part of it."""

import secrets
from typing import Any

from flask import Response, render_template

_POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; sandbox allow-downloads",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",  # the address is a credential
    "Cache-Control": "no-store",
}


def render(template: str, status: int = 200, **values: Any) -> Response:
    nonce = secrets.token_urlsafe(16)
    policy = f"{_POLICY}; form-action 'self'; style-src 'nonce-{nonce}'"
    page = render_template(template, nonce=nonce, **values)
    return Response(page, status, HEADERS | {"Content-Security-Policy": policy})
