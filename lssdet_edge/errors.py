"""Every error that the package raises on purpose."""


class LssDetError(Exception):
    """The root class. The message is one line that names the cause."""


class InputError(LssDetError, ValueError):
    """An image, a label file or an argument cannot be used."""


class OutputError(LssDetError, OSError):
    """A result cannot be written."""


class ModelError(LssDetError, ValueError):
    """A bundle or checkpoint is missing, damaged, or of a newer format."""


class BackendError(LssDetError, RuntimeError):
    """A back end is not installed, cannot run here, or gives wrong results."""


class ExportError(LssDetError, RuntimeError):
    """An export could not be built, or did not pass its check."""
