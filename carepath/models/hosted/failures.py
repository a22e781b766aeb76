"""What an HTTP error means for the run: retry, fail this call, or stop."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from carepath.confidence.tokens import OTHER_WAYS
from carepath.errors import (
    CallError,
    CarePathError,
    ContextOverflow,
    InputError,
    StopRun,
    TransientError,
)
from carepath.models.base import CONTEXT_HINT, Forbidden

_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key")
_SPENT = re.compile(r"insufficient_quota|billing_hard_limit|credit balance is too low|PerDay")
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long"
    r"|maximum (model length|number of tokens)|max_model_len|too many tokens",
    re.IGNORECASE,
)
_NOT_TAKEN = {
    "mm_processor_kwargs": "processor_kwargs",
    "chat_template_kwargs": "chat_template_kwargs",
}
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt")


def is_refusal(status: int, body: str) -> bool:
    """A content filter's rejection is the service's answer, and would be the same on resuming."""
    return status == 400 and bool(_FILTERED.search(body))


def failure(status: int, body: str, headers: Mapping[str, str]) -> CarePathError:
    """`body` must already be free of the key."""
    said = f"HTTP {status}: {_gist(body)}"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        return InputError(f"The service refused the key ({said}). Check it and model.api_key_env.")
    if status == 403:
        return Forbidden(said)
    if status == 407:
        return InputError(f"The proxy wants a login ({said}). Export it in https_proxy.")
    if status == 404:
        return InputError(
            f"The service knows no such model or path ({said}). "
            "Check model.name, and model.base_url, which often ends in /v1."
        )
    if 300 <= status < 400:
        return InputError(
            f"The service redirects ({said}), and patient data follows no redirect. "
            "Put the final address in model.base_url."
        )
    if status == 402 or (status in (400, 429) and _SPENT.search(body)):
        return StopRun(f"The quota is spent ({said}). Run the same command when it is back.")
    # llama.cpp gives 500 for this too. With 429, "too many tokens" is a rate limit.
    if status in (400, 413, 422, 500) and _TOO_LONG.search(body):
        return ContextOverflow(f"{said} {CONTEXT_HINT}")
    if status in (408, 409, 429) or status >= 500:
        wait = _retry_after(headers, body)
        return TransientError(said, retry_after=wait, overloaded=status in (429, 503, 529))
    if "--trust-request-mm-kwargs" in body:
        return InputError(
            "This vLLM server refuses settings for pictures and clips in a request. Clips need "
            "them to keep all their frames, and so does model.processor_kwargs. Start the server "
            "with --trust-request-mm-kwargs, and run the same command."
        )
    if "Function tools with reasoning_effort" in body:
        return InputError(
            f"This model takes no tool calls while it reasons ({said}). Add model.tools=false and "
            "another out=, so that the agent asks for things in its text."
        )
    if re.search(r"log_?probs", said, re.IGNORECASE):
        return InputError(f"The service refuses to give log-probabilities ({said}). {OTHER_WAYS}")
    for field, key in _NOT_TAKEN.items():
        if field in body:
            said += f" If this server does not take {field}, add 'model.{key}={{}}'."
    return CallError(said)


def late_failure(body: str) -> CarePathError | None:
    """What an error inside a response of status 200 means, if it is one that will not pass."""
    error = failure(400, body, {})
    return error if isinstance(error, ContextOverflow | StopRun) else None


def _gist(body: str) -> str:
    text = re.sub(r"<[^<>]{0,500}>", " ", body[:20_000])
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        text = str(json.loads(body)["error"]["message"])
    return " ".join(text.split())[:300] or "no message"


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """From `retry-after-ms`, `Retry-After` as seconds or a date, or Gemini's `retryDelay`."""
    delay = re.search(r'retryDelay\W+([\d.]+)s"', body)
    header = headers.get("retry-after", "")
    for text, unit in (
        (headers.get("retry-after-ms", ""), 0.001),
        (header, 1),
        (delay[1] if delay else "", 1),
    ):
        with suppress(ValueError):
            if math.isfinite(seconds := float(text) * unit):
                return max(0.0, seconds)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
