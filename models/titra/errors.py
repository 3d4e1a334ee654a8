"""Mistakes that a user can put right. Messages name the cause and never hold patient values."""


class TitraError(Exception):
    """The root of every error that is shown to a user without a traceback."""


class TaskError(TitraError):
    """A task file is missing or says something impossible."""


class DataError(TitraError):
    """Patient data cannot be read, or cannot serve the purpose it was given for."""


class BundleError(TitraError):
    """A bundle is incomplete, altered or of a format this release does not know."""


class RegistryError(TitraError):
    """A change to the registry would break one of its rules."""


class ModelNotFoundError(RegistryError):
    """The registry has no such name or version."""
