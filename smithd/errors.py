"""One exception class for each `error.data.type` of the protocol."""


class SmithError(Exception):
    """Anything that smith refuses or fails to do. The message names the cause."""

    type = "internal"
    code = -32603


class ValidationError(SmithError):
    """The request is malformed. Nothing was changed."""

    type = "validation"
    code = -32602


class NotFoundError(SmithError):
    """What the request names does not exist."""

    type = "not_found"
    code = -32001


class ConflictError(SmithError):
    """The request contradicts what is stored."""

    type = "conflict"
    code = -32002


class LimitError(SmithError):
    """The request is larger than a documented limit."""

    type = "limit"
    code = -32003


class StorageError(SmithError):
    """The database or another file could not be read or written."""

    type = "storage"
    code = -32004


class UnavailableError(SmithError):
    """The daemon could not be reached, or did not answer in time."""

    type = "unavailable"
    code = -32005


class InternalError(SmithError):
    """A fault in smith itself."""


class LeaseLost(ConflictError):
    """A claim or lock lapsed while its work went on, and somebody else may have it now."""


class TaskFailed(ConflictError):
    """A task has failed as often as its namespace allows."""


class WaitTimeout(UnavailableError, TimeoutError):
    """A task or lock was still held when the time to wait for it had passed."""


BY_TYPE = {error.type: error for error in SmithError.__subclasses__()}


def file_error(error: OSError) -> StorageError:
    return StorageError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
