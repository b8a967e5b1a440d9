"""Connects `helper` and `http` to the host. Only a component imports this."""

from typing import Any
from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import helper_api, metadata, outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

from . import errors, json
from .helper import NotMapped
from .http import SAFE_METHODS, Request, Response

# The most that `blocking-write-and-flush` takes.
_WRITE_SIZE = 4096
_READ_SIZE = 1 << 20


def call_helper(call: str, *arguments: Any) -> Any:
    """Makes a call of HelperApi."""
    try:
        match call, arguments:
            case "get_parameter", [name]:
                return [_parameter(value) for value in helper_api.get_parameter(name)]
            case "log", [level, message]:
                return helper_api.log(helper_api.Level[level.upper()], printable(message))
            case "detect_deleted", [structure, order]:
                return helper_api.detect_deleted(structure, helper_api.IdOrder[order.upper()])
        return getattr(helper_api, call)(*arguments)
    except Err as error:
        refused = f"the host refused {call} for `{arguments[0]}`"
        if isinstance(error.value, helper_api.HelperError_NotMapped):
            raise NotMapped(f"{refused}: it is not mapped, or no run is under way") from None
        raise errors.Fatal(f"{refused}: {error.value.value}") from None


def printable(message: str) -> str:
    """Half a surrogate pair would stop the instance."""
    return message.encode(errors="backslashreplace").decode()


def _parameter(it: metadata.ParameterValue) -> Any:
    return json.loads(it.value) if isinstance(it, metadata.ParameterValue_Table) else it.value


def send(request: Request) -> Response:
    """Sends a request through `wasi:http`, and waits for the whole answer."""
    try:
        outgoing = _head(request)
        sink = outgoing.body()
        pending = outgoing_handler.handle(outgoing, None)
    except (Err, ValueError):
        raise errors.Fatal(f"{request} has a URL or a header that is not valid") from None
    with pending:
        _write(sink, request.body)
        with pending.subscribe() as ready:
            ready.block()
        match pending.get():
            case Ok(Ok(incoming)):
                with incoming:
                    if response := _read(incoming):
                        return response
            case Ok(Err(code)):
                raise _failure(request, code)
    raise _failure(request, wasi.ErrorCode_HttpResponseIncomplete())


def _head(request: Request) -> wasi.OutgoingRequest:
    url = urlsplit(request.url)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = [(name, value.encode()) for name, value in request.headers.items()]
    outgoing = wasi.OutgoingRequest(wasi.Fields.from_list(headers))
    outgoing.set_method(wasi.Method_Other(request.method))
    outgoing.set_scheme(wasi.Scheme_Other(url.scheme))
    outgoing.set_authority(url.netloc)
    outgoing.set_path_with_query(quote(target, safe="!$%&'()*+,/:;=?@[]"))
    return outgoing


def _write(sink: wasi.OutgoingBody, body: bytes) -> None:
    try:
        with sink.write() as stream:
            for start in range(0, len(body), _WRITE_SIZE):
                stream.blocking_write_and_flush(body[start : start + _WRITE_SIZE])
        wasi.OutgoingBody.finish(sink, None)
    except Err:
        # The host stops reading only when it has refused the request, and its answer says why.
        pass


def _read(incoming: wasi.IncomingResponse) -> Response | None:
    headers: dict[str, str] = {}
    with incoming.headers() as fields:
        for name, value in fields.entries():
            text = value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
    chunks = []
    with incoming.consume() as source, source.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_READ_SIZE))
        except Err as end:
            if not isinstance(end.value, streams.StreamError_Closed):
                return None
    return Response(incoming.status(), b"".join(chunks), headers)


def _failure(request: Request, code: wasi.ErrorCode) -> errors.Error:
    """The host adds the cause to each of these messages."""
    match code:
        case wasi.ErrorCode_HttpRequestDenied() | wasi.ErrorCode_DestinationIpProhibited():
            return errors.ConfigurationInvalid(f"no grant allows {request}")
        case wasi.ErrorCode_TlsProtocolError() | wasi.ErrorCode_ConfigurationError():
            return errors.ConfigurationInvalid(f"cannot send {request}")
        case wasi.ErrorCode_LoopDetected():
            return errors.Fatal(f"{request} is redirected without end")
        case (
            wasi.ErrorCode_DestinationNotFound()
            | wasi.ErrorCode_DestinationUnavailable()
            | wasi.ErrorCode_ConnectionRefused()
        ):
            return errors.TryAgain(f"cannot send {request}")
    lost = errors.TryAgain if request.method in SAFE_METHODS else errors.OutcomeUnknown
    return lost(f"no answer to {request}")
