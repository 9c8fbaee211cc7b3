"""Everything that pymodels raises on purpose."""


class PymodelsError(Exception):
    """Bad input or a refusal. The message names the cause."""


class InputError(PymodelsError, ValueError):
    """The data, a prior or an option cannot be used as given."""


class ToolchainError(PymodelsError):
    """CmdStan or its compiler is missing or broken."""


class ModelError(PymodelsError):
    """A Stan program did not compile, rejected its data, crashed or ran out of time."""


class Refusal(PymodelsError):
    """The number that was asked for does not exist, or cannot be computed reliably."""
