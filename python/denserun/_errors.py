"""The exceptions. Each but ConversionError stands for one of the library's error codes."""


class Error(Exception):
    """What denserun raises. The message names the file, the place and the cause."""


class InvalidArgumentError(Error, ValueError):
    """The call itself is wrong: a shape, a dtype, a name."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class BadModelError(Error, ValueError):
    """The model is damaged, inconsistent or of another format."""


class UnsupportedModelError(Error, ValueError):
    """The model is sound, but this version cannot run it."""


class ConversionError(Error, ValueError):
    """A framework could not export its model, or the result gives other answers."""


class BadPolicyError(Error, ValueError):
    """A policy has a syntax error, an unknown key or a bad value."""


class GpuUnavailableError(Error, RuntimeError):
    """The GPU cannot serve, and the policy forbids the CPU."""


class DeadlineExceededError(Error, TimeoutError):
    """The GPU did not answer within the timeout, and the policy forbids the CPU."""


class ResourceExhaustedError(Error, MemoryError):
    """The host ran out of memory or threads."""
