"""Turns a service's error into advice for the user, and says whether a retry can help."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

from ..agent.provider import BadCall, KeyRefused, ModelError, NotServed
from .adapter import as_object, mend
from .choice import NO_KEY, Endpoint
from .quirks import Quirk

_WAIT = re.compile(
    r"(?:(?:retry|try again) (?:in|after)|please wait|retryDelay\W+)\s*((?:[\d.]+ ?[a-z]+)+)", re.I
)
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hou": 3600}
# An error inside a stream has no status of its own.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "invalid_image": 400,
    "context_length_exceeded": 400,
    "exceed_context_size_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "throttlingException": 429,
    "validationException": 400,
}


class Refusal(Exception):
    """What a service said, as an HTTP error or, with no status, as an event in a stream."""

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        error = _error_in(body)
        fields = as_object(error)
        kind, code = str(fields.get("type")), str(fields.get("code"))
        numbered = int(code) if re.fullmatch(r"[45]\d\d", code) else None
        self.status = status or numbered or _STATUS_OF_KIND.get(code) or _STATUS_OF_KIND.get(kind)
        # OpenRouter says only "Provider returned error", and quotes that provider beside it.
        cause = _error_in(as_object(fields.get("metadata")).get("raw")) or error
        words = as_object(cause)
        self.message = str(
            words.get("message") or words.get("Message") or words.get("detail") or cause or ""
        )
        self.complaint = f"{self.status} {self.message[:5000]} {str(error)[:5000]}"
        """The message with its status and its codes, to search in."""
        self.headers = headers or {}
        self.is_late = False
        """Part of the reply has been shown."""

    @property
    def is_of_the_form(self) -> bool:
        """Whether the same request in another form might pass."""
        # llama.cpp answers an image with 500, and OpenRouter with 404.
        return not self.is_late and self.status in (400, 404, 405, 422, 500, 501)

    def explain(self, endpoint: Endpoint) -> ModelError:
        host, status, said = endpoint.host, self.status, _quote(self.message, endpoint)
        access = endpoint.access
        if status == 401 or (status in (400, 403) and Quirk.BAD_KEY.fits(self.message)):
            # The service's own words are left out, as they tend to quote part of the key.
            has_key = endpoint.key not in (None, NO_KEY) or access.key_command
            fault = "rejected the key" if has_key else "needs a key"
            fault = "rejected the sign-in" if access.cloud else fault
            return KeyRefused(f"{host} {fault}. {endpoint.to_sign_in}")
        if Quirk.BAD_CALL.fits(self.complaint):
            message = f"The model's tool call was refused by its service{said}"
            return BadCall(message, retryable=True, retry_after=0)
        if status == 402 or Quirk.NO_CREDIT.fits(self.complaint):
            return ModelError(f"The account at {host} is out of credit or over its limit{said}")
        too_long = Quirk.OVER_THE_RATE if status == 429 else Quirk.OVERFLOW
        if status == 413 or too_long.fits(self.complaint):
            return ModelError(f"The conversation is too long for the model{said}", overflow=True)
        if status == 403:
            advice = endpoint.to_sign_in if access.cloud else "Check what the key may use."
            return ModelError(f"{host} denied access{said} {advice}")
        if status in (404, 405):
            advice = "Check the model's name and the base URL."
            return NotServed(f"{host} has no such model or path{said} {advice}")
        passing = status is None or status in (408, 409, 429) or status >= 500
        if status == 429:
            what = "is limiting the rate of requests"
        else:
            what = "failed" if passing else "refused the request"
        wait = _retry_after(self.headers)
        told = {"true": True, "false": False}.get(self.headers.get("x-should-retry", ""))
        return ModelError(
            f"{host} {what}{f' ({status})' if status else ''}{said}",
            retryable=passing if told is None else told,
            retry_after=wait or _wait_in(self.complaint) or wait,
        )


def _error_in(body: object) -> object:
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, list) and body:  # Gemini wraps its error in a list.
        body = cast(list[Any], body)[0]
    body = cast(object, body)
    return as_object(body).get("error") or body


def _wait_in(complaint: str) -> float | None:
    """From such words as "try again in 1m26.4s" or "retry after 20 seconds"."""
    found = _WAIT.search(complaint)
    amounts = re.findall(r"(\d+(?:\.\d+)?) ?([a-z]+)", found[1].lower() if found else "")
    return sum(float(amount) * _SECONDS.get(unit[:3], 0) for amount, unit in amounts) or None


def _quote(message: str, endpoint: Endpoint) -> str:
    text = endpoint.redact(message)[:10_000]
    if text.lstrip().startswith("<"):  # A gateway's error page.
        title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
        text = title[1] if title else ""
    text = " ".join(mend(text).split())
    if len(text) > 500:
        return f": {text[:500]}…"
    return f": {text.rstrip('.')}." if text else "."


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if headers.get("retry-after-ms", "0") != "0":
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in (value := headers.get("retry-after", "")):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    except ValueError:
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
