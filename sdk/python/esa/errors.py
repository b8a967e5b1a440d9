"""The interface's typed errors. The host acts on the class, so choose it with care."""

from traceback import walk_tb


class Error(Exception):
    """Any of the errors below. Every other exception fails the run, with its source line."""


class RecordFailed(Error):
    """This record failed, and nothing was written. Give its `id` if a listing yields it."""

    def __init__(self, message: str, *, field: str | None = None, id: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.id = id


class NotFound(Error):
    """The record does not exist. Never use it for "access denied"."""


class OptimisticLockFailure(Error):
    """The record changed after `last_seen`."""


class Delayed(Error):
    """The write is not done yet. The host hands `token` to `check_delayed`, `after` seconds on."""

    def __init__(self, token: str, after: float = 0) -> None:
        super().__init__(token)
        self.after = after


class TryAgain(Error):
    """The system is busy, and nothing was written. It asked for a wait of `after` seconds."""

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class OutcomeUnknown(Error):
    """A write was sent and its answer was lost. The host finds out what became of it."""


class CheckpointExpired(Error):
    """The system no longer accepts the query's checkpoint. The host lists again without one."""


class AuthenticationFailed(Error):
    """The system refused the credentials."""


class ConfigurationInvalid(Error):
    """A parameter or grant is wrong. Say which, and how to mend it."""


class Unsupported(Error):
    """The adapter does not offer this call."""


class Fatal(Error):
    """The run cannot go on."""


def explain(error: BaseException) -> str:
    """An exception's message, and the last lines of the author's own code that led to it."""
    places = []
    for frame, line in walk_tb(error.__traceback__):
        # componentize-py mounts its library at /python, and each other folder at a number.
        _, mount, file = ["", "", *frame.f_code.co_filename.split("/", 2)][-3:]
        if mount != "python" and frame.f_globals.get("__package__") != __package__:
            places.append(f"{file}:{line}")
    where = ", from ".join(reversed(places[-4:]))
    return f"{type(error).__name__}: {error}" + (f", at {where}" if where else "")
