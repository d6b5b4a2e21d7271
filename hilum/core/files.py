"""Finding users' files, replacing them atomically, and versioned JSON."""

import json
import os
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hilum.core.errors import InputError, UsageError

StrPath = str | os.PathLike[str]


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn a failure to open or decode `path` into a message that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from error
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a path to write a file or folder to; it takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}.partial{target.suffix}")
    displaced = temporary.with_name(f"{temporary.name}.old")
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise InputError(f"cannot write {path}: not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if temporary.is_file():
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        if target.exists() and target.is_dir() == temporary.is_dir():
            shutil.copymode(target, temporary)
            if target.is_dir():
                target.rename(displaced)
        temporary.replace(target)
        shutil.rmtree(displaced, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        elif temporary.exists():
            temporary.unlink()


def check_apart(output: StrPath | None, *inputs: object) -> None:
    """Refuse to write over an input. Lists are looked into, and what is not a path is passed over."""
    given = (one for source in inputs for one in (source if isinstance(source, list | tuple) else [source]))
    paths = (Path(path).resolve() for path in given if isinstance(path, str | os.PathLike))
    if output and Path(output).resolve() in paths:
        raise UsageError(f"{output} is an input too, and would be lost; choose another name")


@dataclass(frozen=True, slots=True)
class Found:
    """A file to read, or with `error` a path that gave none."""

    id: str
    path: Path
    error: str | None = None


def find_files(paths: Iterable[StrPath], keep: Callable[[Path], bool] = lambda _: True) -> list[Found]:
    """The given files, and those in the given folders that are not hidden and pass `keep`, in order.

    An id is the file's name, or its path below the folder; where two would clash, each is its path as given.
    """
    found: dict[Path, Found] = {}
    for given in map(Path, paths):
        if given.is_dir():
            below = list(_walk(given, given, keep, set())) or [
                Found(given.name or str(given), given, "the folder holds no file to read")
            ]
        else:
            below = [Found(given.name, given, None if given.exists() else "no such file or folder")]
        for file in below:
            found.setdefault(file.path.absolute(), file)
    uses = Counter(file.id for file in found.values())
    return [f if uses[f.id] == 1 else Found(f.path.as_posix(), f.path, f.error) for f in found.values()]


def _walk(folder: Path, root: Path, keep: Callable[[Path], bool], seen: set[Path]) -> Iterator[Found]:
    if folder.resolve() in seen:  # a link that leads in a circle
        return
    seen.add(folder.resolve())
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield Found(folder.relative_to(root).as_posix(), folder, error.strerror)
        return
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(path, root, keep, seen)
        elif keep(path):
            problem = None if entry.is_file() else "not a regular file"
            yield Found(path.relative_to(root).as_posix(), path, problem)


def check_version(path: StrPath, kind: str, found: object, newest: int) -> None:
    """Refuse a stored file whose format version this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path}: not a Hilum {kind} (it has no format version)")
    if found > newest:
        raise InputError(
            f"{path}: this {kind} has format version {found}, and this Hilum reads up to {newest}; upgrade Hilum"
        )


def read_stored(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """Read JSON that `write_stored` wrote for this kind, at this format version or an earlier one."""
    with reading(path):
        text = Path(path).read_text(encoding="utf-8-sig")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a Hilum {kind} (not JSON: {error})") from error
    if not isinstance(content, dict) or content.get("format") != f"hilum-{kind}":
        raise InputError(f"{path}: not a Hilum {kind}")
    check_version(path, kind, content.get("format_version"), version)
    return content


def write_stored(path: StrPath, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Write readable JSON that starts with its kind and format version."""
    stored = {"format": f"hilum-{kind}", "format_version": version, **content}
    with replacing(path) as temporary:
        temporary.write_text(
            json.dumps(stored, indent=1, ensure_ascii=False, allow_nan=False) + "\n", "utf-8"
        )
