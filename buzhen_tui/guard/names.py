"""Which files are secret or protected, by name alone and in any letter case."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from buzhen_tui.core.patterns import matches

# Below the home: never read or written.
CREDENTIALS = """
    .ssh .aws .azure .gnupg .kube .docker .oci .password-store .netrc .git-credentials .npmrc
    .pypirc .pgpass .my.cnf .vault-token .s3cfg .boto .bash_history .zsh_history .Xauthority
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
    .gradle/gradle.properties .terraform.d/credentials.tfrc.json .cache/huggingface/token
    .config/gh .config/glab-cli .config/gcloud .config/git/credentials .config/rclone .config/op
    .config/github-copilot .config/google-chrome .config/chromium .mozilla .local/share/keyrings
    .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json
    .config/opencode .local/share/opencode .local/state/opencode Library/Keychains
""".split()  # noqa: SIM905
# Below the home: never written, even where the user's settings add the home.
HOME_CONFIG = (".config/buzhen", ".cache/opencode")
DEPENDENCIES = frozenset({"node_modules", "site-packages", "dist-packages"})

_SAMPLE = r"\.env\.(example|sample|template)$"
_VIRTUAL_ENV = r"[^/]*/(bin|lib|lib64|include|share|pyvenv\.cfg|\.gitignore)(/|$)"
_ENV = re.compile(rf"(^|/)(?!{_SAMPLE}|{_VIRTUAL_ENV})\.env")
_BUNDLE = re.compile(
    rf"(^|/)({'|'.join(DEPENDENCIES)}|vendor)/(.*/)?(ca-?certs?|ca-?bundle|cert|roots)\.pem$"
)
_PROTECTED = re.compile(r"(^|/)(\.git|\.opencode|\.bu-zhen|opencode\.json[^/]*)(/|$)")
# macOS file systems skip these when they compare names.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def fold(path: str) -> str:
    """One spelling for all that some file system takes as the same name."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", path)).casefold()


def excepted(path: str, unprotected: Sequence[str]) -> bool:
    return bool(unprotected) and any(
        matches(spelling, unprotected) for spelling in (path, os.path.basename(path))
    )


def is_env(path: str) -> bool:
    return bool(_ENV.search(fold(path)))


def is_secret(path: str | Path, unprotected: Sequence[str] = ()) -> bool:
    """Whether a file is never read. Give the path from the root, as `unprotected` does."""
    name = fold(os.fspath(path))
    key = name.endswith((".key", ".pem")) and not _BUNDLE.search(name)
    return (key or is_env(name)) and not excepted(name, unprotected)


def is_protected(path: str, unprotected: Sequence[str] = ()) -> bool:
    """Whether a file is never written, moved or deleted."""
    if _PROTECTED.search(fold(path)):
        return not excepted(path, unprotected)
    return is_secret(path, unprotected)
