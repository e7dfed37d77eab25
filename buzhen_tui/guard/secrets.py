"""The secret and protected files of one root, and the masking of what the secret ones hold."""

import base64
import io
import json
import os
import re
import stat
import threading
from urllib.parse import quote, unquote

from buzhen_tui.guard.layout import layout
from buzhen_tui.guard.names import is_env, is_secret
from buzhen_tui.guard.scope import Scope
from buzhen_tui.guard.survey import Survey

MASK = "[secret]"
LARGEST = 1 << 20  # bytes read of one secret file

_SECRET_NAME = re.compile(r"key|secret|token|pass|pwd|credential|auth|salt|private|dsn", re.I)
_SETTING = re.compile(r"true|false|none|null|yes|no|on|off|[\d.]{1,5}[a-z]?", re.I)
_PLAIN = re.compile(
    r"[a-z]{1,15}([-_ ./][a-z]{1,15})*(-?\d{1,2})?"  # words: `development`, `us-east-1`
    r"|(\w+://)?([a-z\d-]+(\.[a-z\d-]+)+|localhost|[a-z]{1,15})(:\d+)?(/[a-z]{0,15}\d{0,2})*"
    r"|[.~]{0,2}(/[a-z_.-]{1,20})+/?",
    re.I,
)
_IN_URL = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_COMMENTED = re.compile(r"^[ \t]*#[ \t]*(?=(export )?\w+=)", re.M)
_ASSIGNED = re.compile(r"^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*(\S+)", re.M)
# Also catches a key that is in the history only. Each line may carry a diff's or grep's prefix.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\r?\n(?:[^\n]{0,200}?[\w+/=]{16}\r?(?:\n|\Z)){1,200}"
    r"(?:[^\n]{0,200}\n(?=[^\n]{0,200}-----END ))?"
)


class Secrets:
    """Long-lived and safe to share between threads. It also watches the main checkout."""

    def __init__(self, scope: Scope) -> None:
        places = layout(scope)
        tops = dict.fromkeys((*places.writable, places.project))
        self._surveys = [Survey(top, scope.unprotected) for top in tops]
        self._unprotected = scope.unprotected
        self._lock = threading.RLock()
        self._stamps: dict[str, tuple[int, int, int]] = {}
        self._values: set[str] = set()  # only grows: an old secret is still in the history

    def guarded(self) -> dict[str, str]:
        """The secret and protected paths in all of the scope's trees, each with its name there."""
        with self._lock:
            return {p: survey.name(p) for survey in self._surveys for p in survey.protected()}

    def ignored_output(self) -> list[str]:
        with self._lock:
            return self._surveys[0].ignored_output()

    def mask(self, text: str) -> str:
        with self._lock:
            self._learn()
            present = [value for value in self._values if value in text]
        if present:
            text = re.sub("|".join(map(_finder, sorted(present, key=len)[::-1])), MASK, text)
        return _PRIVATE_KEY.sub(f"{MASK}\n", text)

    def _learn(self) -> None:
        for path, name in self.guarded().items():
            if is_secret(name, self._unprotected) and (text := self._read_changed(path)):
                self._values |= _env_values(text) if is_env(name) else _key_values(text)

    def _read_changed(self, path: str) -> str:
        try:
            found = os.stat(path)
            stamp = (found.st_ino, found.st_ctime_ns, found.st_size)
            if self._stamps.get(path) == stamp or not stat.S_ISREG(found.st_mode):
                return ""
            self._stamps[path] = stamp
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(LARGEST)
        except OSError:
            return ""


def _finder(value: str) -> str:
    """A short value is masked only as a whole word."""
    return re.escape(value) if len(value) >= 8 else rf"(?<!\w){re.escape(value)}(?!\w)"


def _is_secret_value(name: str, value: str) -> bool:
    if len(value) < 4 or _SETTING.fullmatch(value):
        return False
    if _SECRET_NAME.search(name):
        return True
    one_case = value in (value.lower(), value.upper(), value.title())
    return len(value) >= 8 and not (one_case and len(value) < 100 and _PLAIN.fullmatch(value))


def _env_values(text: str) -> set[str]:
    from dotenv.parser import parse_stream

    text = _COMMENTED.sub("", text)
    pairs = [(b.key, b.value) for b in parse_stream(io.StringIO(text)) if b.key and b.value]
    # As typed too: that is how `grep` shows a value with escapes, or a line that does not parse.
    pairs += [(name, value.strip("'\"")) for name, value in _ASSIGNED.findall(text)]
    values = set()
    for name, value in pairs:
        if _is_secret_value(name, value):
            values |= _spellings(value) | (_key_values(value) if "\n" in value else set())
        for password in _IN_URL.findall(value):
            values |= {password, unquote(password)} if len(password) >= 4 else set()
    return values


def _spellings(value: str) -> set[str]:
    encoded = base64.b64encode(value.encode()).decode()
    return {value, json.dumps(value)[1:-1], quote(value, safe=""), encoded}


def _key_values(text: str) -> set[str]:
    lines = (line.strip() for line in text.splitlines())
    return {line for line in lines if len(line) >= 8 and not line.startswith("-----")}
