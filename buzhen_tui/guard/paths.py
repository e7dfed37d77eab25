"""The rules on reading, writing and removing one path."""

import os
import re
import stat
from pathlib import Path

from buzhen_tui.guard.layout import Layout, layout, nearest, within
from buzhen_tui.guard.names import fold, is_protected, is_secret
from buzhen_tui.guard.scope import ALLOW, Scope, Verdict, refuse, strictest
from buzhen_tui.guard.survey import Survey

__all__ = ["is_secret", "judge_read", "judge_write", "resolve"]

LONGEST = 4096
_PROCESS = re.compile(r"/+(proc/(self|thread-self|\d+)|dev/fd)(/|$)")
_NO_PATH = refuse(f"That is no path: it is over {LONGEST} characters, or holds one that none can.")


def _is_path(raw: str) -> bool:
    return len(raw) <= LONGEST and not re.search("[\0\ud800-\udc7f\udd00-\udfff]", raw)


def _absolute(scope: Scope, raw: str, cwd: Path | None = None) -> str:
    if raw == "~" or raw.startswith("~/"):
        return f"{scope.home}{raw[1:]}"
    return os.path.join(scope.root, cwd or "", raw)


def resolve(scope: Scope, raw: str, cwd: Path | None = None) -> Path:
    """The file that opencode's tools reach: they drop `..` before any symlink is followed."""
    path = os.path.normpath(_absolute(scope, raw, cwd))
    return Path(os.path.realpath(path) if _is_path(raw) else path)


def judge_read(scope: Scope, raw: str) -> Verdict:
    return strictest([reading(scope, path) for path in _meanings(scope, raw)])


def judge_write(scope: Scope, raw: str) -> Verdict:
    return strictest([writing(scope, path) for path in _meanings(scope, raw)])


def _meanings(scope: Scope, raw: str) -> list[str]:
    """`link/..` means one folder to opencode and another to the system, so both are judged."""
    path = _absolute(scope, raw)
    return [os.path.normpath(path), path] if ".." in raw else [os.path.normpath(path)]


def entry(path: str) -> str:
    """`path` resolved but for its last name: a symlink itself, not what it points to."""
    folder, name = os.path.split(path)
    if name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def reading(scope: Scope, path: str, *, contents: bool = True) -> Verdict:
    """Judge an absolute path. Without `contents` only names are seen, as by `ls`."""
    if not _is_path(path):
        return _NO_PATH
    places, real = layout(scope), os.path.realpath(path)
    for spelling in dict.fromkeys((os.path.normpath(path), real)):
        if _PROCESS.match(spelling) or places.is_closed(spelling):
            return _closed(spelling)
        name = places.name(spelling)
        if contents and is_secret(name, scope.unprotected):
            return secret(name)
    if contents and _has_other_names(real) and _is_linked_secret(scope, real):
        return secret(places.name(real))
    if nearest(real, places.readable):
        return ALLOW
    return Verdict("ask", f"reads {real}, outside the project")


def writing(scope: Scope, path: str) -> Verdict:
    """Judge new contents for an absolute path."""
    if not _is_path(path):
        return _NO_PATH
    real = os.path.realpath(path)
    verdict = _changing(scope, path, real)
    if verdict is ALLOW and _has_other_names(real):
        return refuse(
            f"{layout(scope).name(real)} is a hard link, so a write would change another file"
            " too. Remove it first, then write it anew."
        )
    return verdict


def removing(scope: Scope, path: str) -> Verdict:
    """Judge the moving or deleting of an absolute path, with all that is below it."""
    if not _is_path(path):
        return _NO_PATH
    places, real = layout(scope), entry(path)
    verdict = _changing(scope, path, real)
    if verdict is not ALLOW or os.path.islink(real) or not os.path.isdir(real):
        return verdict
    kept = [p for p in (*places.closed, *places.config) if within(p, real) and os.path.exists(p)]
    kept += [places.root] if within(places.root, real) else []
    kept = kept or Survey(real, scope.unprotected, places.name(real)).protected()
    if kept:
        return refuse(
            f"{places.name(real) or real} holds {places.name(kept[0]) or 'the whole project'},"
            " which is protected. Name the files that you mean one by one."
        )
    return ALLOW


def _changing(scope: Scope, path: str, real: str) -> Verdict:
    places = layout(scope)
    if scope.mode == "read":
        return refuse("Your role changes no files. Put what should change in your answer.")
    if scope.mode == "plan":
        if scope.document and real == os.path.normpath(f"{places.root}/{scope.document}"):
            return ALLOW
        own = f"only {scope.document}" if scope.document else "no files"
        return refuse(f"Your role writes {own}. Put what else should change in your plan.")
    for spelling in dict.fromkeys((os.path.normpath(path), real)):
        if _PROCESS.match(spelling) or places.is_closed(spelling):
            return _closed(spelling)
        name = places.name(spelling)
        if is_protected(name, scope.unprotected) or nearest(fold(spelling), _config(places)):
            return protected(name)
    return _inside(places, real)


def _config(places: Layout) -> list[str]:
    return [fold(folder) for folder in places.config]


def _inside(places: Layout, real: str) -> Verdict:
    folder = nearest(real, places.writable)
    if places.root != places.project and nearest(real, (folder, places.project)) == places.project:
        return refuse(
            f"{real} is in the main checkout, and you work in a worktree."
            f" Write {places.root}{real[len(places.project) :]} instead."
        )
    if not folder:
        return refuse(f"{real} is outside your root. Write only below {places.root}.")
    return ALLOW


def _has_other_names(path: str) -> bool:
    try:
        found = os.stat(path)
    except OSError:
        return False
    return stat.S_ISREG(found.st_mode) and found.st_nlink > 1


def _is_linked_secret(scope: Scope, real: str) -> bool:
    """Package managers make many hard links, so only the likely places are searched."""
    places = layout(scope)
    folders = map(Path, {places.root, places.project, os.path.dirname(real)})
    near = [p for f in folders for p in f.glob("*") if is_secret(p.name, scope.unprotected)]
    closed = [p for f in map(Path, places.closed) for p in (f, *f.glob("*"))]
    return any(os.path.isfile(other) and other.samefile(real) for other in near + closed)


def secret(name: str) -> Verdict:
    return refuse(
        f"{name} holds secrets and is never read. For the names of settings see .env.example or"
        " the code; if you need more, ask the user."
    )


def protected(name: str) -> Verdict:
    return refuse(
        f"{name} is protected: agents never write, move or delete it. Leave it, and tell the"
        " user what it needs. Sample settings can go in .env.example."
    )


def _closed(path: str) -> Verdict:
    return refuse(f"{path} is private to the user and closed to agents. Go on without it.")
