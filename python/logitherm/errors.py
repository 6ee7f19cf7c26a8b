class Error(Exception):
    """Anything that logitherm refuses or fails at."""


class UsageError(Error, ValueError):
    """The call itself is wrong."""


class InputError(Error):
    """A file or one of its items cannot be read, or cannot be written."""


class ModelError(Error, RuntimeError):
    """The model or the server cannot be had, or cannot do what was asked."""
