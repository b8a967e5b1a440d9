"""HTTP requests to the URLs in `allow.http`.

The host adds credentials, undoes gzip, keeps to the grant's rate, and follows the redirects of safe
requests and repeats them when that may help. An adapter needs to do none of it.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from . import errors
from .json import dumps, loads

SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT")
# For a server that speaks of a rate limit and names no time.
_UNSTATED_WAIT = 60
_FAILURES = ("error", "fail", "failed", "failure")


@dataclass
class Request:
    """A request as it is sent."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    def __str__(self) -> str:
        """Leaves out the query, which may hold personal data."""
        return f"{self.method} {self.url.partition('?')[0]}"


@dataclass
class Response:
    """An answer. The names of its headers are in lower case."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    request: Request | None = field(default=None, repr=False, compare=False)

    def json(self) -> Any:
        """The body, with exact numbers."""
        try:
            return loads(self.body.decode().removeprefix("\ufeff"))
        except ValueError as error:
            raise errors.Fatal(f"the server's answer is not JSON: {error}") from None

    def array(self, member: str | None = None) -> list[Any]:
        """The array that the body is, or has as this member.

        An answer that lacks it, or reports an error beside an empty one, is not an empty listing.
        """
        found = list(self._part(member, list, "the array of records"))
        if not found and self.complains():
            raise errors.Fatal(self._summary(self.request))
        return found

    def record(self, member: str | None = None) -> dict[str, Any]:
        """The object that the body is, or has as this member. A write must be `done` too."""
        if self.request is None or self.request.method in SAFE_METHODS:
            return dict(self._part(member, dict, "the record"))
        try:
            found = dict(self._part(member, dict, "the record"))
        except errors.Fatal:
            raise self._unconfirmed() from None
        # What looks like a complaint is none in a record that has all that was sent.
        self._confirm(self.complains() and (member is not None or not _covers(found, self.request)))
        return found

    def done(self) -> None:
        """Raises `OutcomeUnknown` if the write was only queued (202), or the body `complains`."""
        self._confirm(self.complains())

    def complains(self) -> bool:
        """Whether, whatever its status, the body is other than JSON or reports an error."""
        try:
            it = self.json()
        except errors.Fatal:
            return bool(self.body.strip())
        return isinstance(it, dict) and (
            any(it.get(name) for name in ("error", "errors"))
            or any(it.get(name) is False for name in ("success", "ok"))
            or str(it.get("status")).lower() in _FAILURES
        )

    def _confirm(self, is_doubtful: bool) -> None:
        if is_doubtful or self.status == 202 or not 200 <= self.status < 300:
            raise self._unconfirmed()

    def _unconfirmed(self) -> errors.Error:
        if self.request and not 200 <= self.status < 300:
            return self.error(self.request)
        return errors.OutcomeUnknown(f"the write is not confirmed; {self._summary(self.request)}")

    def _summary(self, request: Request | None) -> str:
        asked = request or "a request"
        return f"the server answered {asked} with {self.status} {self._start()}".rstrip()

    def _part(self, member: str | None, shape: type, what: str) -> Any:
        found = self.json()
        if member is not None:
            found = found.get(member) if isinstance(found, dict) else None
        if not isinstance(found, shape):
            raise errors.Fatal(f"the server's answer lacks {what}: {self._start()}")
        return found

    def _start(self) -> str:
        return " ".join(self.body[:300].decode(errors="replace").split())

    def _time(self, header: str) -> float | None:
        try:
            return parsedate_to_datetime(self.headers.get(header, "")).timestamp()
        except ValueError:
            return None

    def retry_after(self) -> float | None:
        """The seconds to wait, by `Retry-After` or by an exhausted `X-RateLimit`."""
        after = self.headers.get("retry-after", "").strip()
        reset = self.headers.get("x-ratelimit-reset", "").strip()
        # Its times are on its own clock.
        now = self._time("date") or time.time()
        if after.isdecimal():
            return int(after)
        if (then := self._time("retry-after")) is not None:
            return max(0, then - now)
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            # Some give a time, and some a number of seconds.
            return 1 + (max(0, int(reset) - now) if int(reset) > 1e9 else int(reset))
        return None

    def error(self, request: Request) -> errors.Error:
        """What a status other than 2xx means."""
        start, message = self._start(), self._summary(request)
        after, is_safe = self.retry_after(), request.method in SAFE_METHODS
        match self.status:
            case 408 | 429:
                return errors.TryAgain(message, after)
            case 403 | 503 if after is not None:
                return errors.TryAgain(message, after)
            case 403 if "rate limit" in start:
                return errors.TryAgain(message, _UNSTATED_WAIT)
            case 503 if is_safe:
                return errors.TryAgain(message)
            case 401:
                return errors.AuthenticationFailed(message)
            case 404 | 410:
                return errors.NotFound(message)
            case 412:
                return errors.OptimisticLockFailure(message)
            # A server that failed may have done so after it wrote.
            case status if (status == 303 or status >= 500) and not is_safe:
                return errors.OutcomeUnknown(message)
        return errors.RecordFailed(message)


def _covers(record: dict[str, Any], request: Request) -> bool:
    """Whether a record has every member of the object that was sent."""
    try:
        sent = loads(request.body)
    except ValueError:
        return False
    return isinstance(sent, dict) and sent.keys() <= record.keys()


def _outside(request: Request) -> Response:
    raise RuntimeError(f"no server answers {request}; in a test, use `esa.testing.serve`")


transport: Callable[[Request], Response] = _outside
"""The component sets it, or `esa.testing.serve` does."""


def url(base: str, *segments: str | int) -> str:
    """`base` with these path segments, each of which stays one whatever it holds."""
    texts = [str(segment) for segment in segments]
    if not {"", ".", ".."}.isdisjoint(texts):
        raise errors.RecordFailed(f"the path {texts} cannot be spelled in a URL")
    return "/".join([base.rstrip("/"), *(quote(text, safe="") for text in texts)])


def request(
    method: str,
    url: str,
    *,
    query: Mapping[str, str | int | None] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    body: bytes = b"",
    check: bool = True,
) -> Response:
    """Sends a request and waits.

    Unless `check` is off, a status other than 2xx raises its error, and a DELETE must be `done`.
    A query parameter whose value is `None` is left out.
    """
    head = {name.lower(): value for name, value in (headers or {}).items()}
    if pairs := [pair for pair in (query or {}).items() if pair[1] is not None]:
        url += ("&" if "?" in url else "?") + urlencode(pairs, quote_via=quote)
    if json is not None:
        head.setdefault("content-type", "application/json")
        try:
            body = dumps(json).encode()
        except (TypeError, ValueError) as error:
            raise errors.RecordFailed(f"a value cannot be sent as JSON: {error}") from None
    sent = Request(method.upper(), url, head, body)
    response = transport(sent)
    response.request = sent
    if check and not 200 <= response.status < 300:
        raise response.error(sent)
    if check and sent.method == "DELETE":
        response.done()
    return response


get = partial(request, "GET")
post = partial(request, "POST")
put = partial(request, "PUT")
patch = partial(request, "PATCH")
delete = partial(request, "DELETE")
