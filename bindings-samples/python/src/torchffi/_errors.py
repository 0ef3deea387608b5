"""The runtime's statuses as exceptions."""

import builtins


class Error(RuntimeError):
    """An op failed. `kind` is the runtime's status, such as "stale_handle".

    Where Python has an exception for the kind, such as IndexError, the error is one of those too.
    """

    kind = "runtime"


class UnknownOpError(Error, AttributeError):
    kind = "unknown_op"


class TypeError(Error, builtins.TypeError):
    kind = "type"


class ValueError(Error, builtins.ValueError):
    kind = "value"


class IndexError(Error, builtins.IndexError):
    kind = "index"


class NotImplementedError(Error, builtins.NotImplementedError):
    kind = "not_implemented"


class LinAlgError(Error):
    kind = "linalg"


class OutOfMemoryError(Error, MemoryError):
    kind = "memory"


class StartupError(Error, ImportError):
    kind = "startup"


class FileError(Error, OSError):
    kind = "file"


_CLASSES = {cls.kind: cls for cls in Error.__subclasses__()}


class ExportError(Error, BufferError):
    """A tensor can't be shared. DLPack's consumers expect a BufferError, whatever the cause."""

    kind = "value"


def error(kind: str, message: bytes) -> Error:
    exception = _CLASSES.get(kind, Error)(message.decode(errors="replace"))
    exception.kind = kind
    return exception
