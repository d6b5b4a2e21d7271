"""Errors and notices that are meant for the user's eyes."""

import importlib
import logging
from collections.abc import Iterable
from types import ModuleType

logger = logging.getLogger("hilum")


class HilumError(Exception):
    """A failure whose message names the cause, so it needs no traceback."""

    exit_status = 1


class InputError(HilumError):
    """A file, or a value in it, cannot be used."""


class UsageError(HilumError):
    """The call itself is wrong: an unknown name, or options that do not fit."""

    exit_status = 2


def notice(text: str) -> None:
    """Tell the user something that does not stop the work."""
    logger.warning("%s", text)


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few items for a message, as in "a, b and 7 more"."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"this needs the package {module}: install Hilum with the extra '{extra}' "
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
