"""The commands that are refused, and those that the user sees first in every regime."""

import os
import re

from buzhen_tui.guard.git import as_git
from buzhen_tui.guard.operands import SEARCHERS
from buzhen_tui.guard.pieces import Arguments, Piece
from buzhen_tui.guard.words import UNKNOWN
from buzhen_tui.guard.wrappers import SHELLS

_INSTALLS = "installs packages"
# Matched against the start of a piece's program and operands, with its options left out.
_ASKED = {
    _INSTALLS: r"(pip[\d.]*|uv pip|pipx|gem|cargo|go|brew|conda|mamba|micromamba|bundle|composer"
    r"|poetry|pdm|pipenv|deno|uv tool|uv python|dotnet tool|playwright|snap|cpanm?|rustup( \w+)?)"
    r" (install|uninstall|add|get|update|upgrade|require|sync|download)"
    r"|(npm|pnpm|yarn|bun)( global| workspace \S+)? (i|in|install|ci|add|update|up|upgrade"
    r"|remove|rm|uninstall|link)|yarn$|bundle$|uv (add|sync|remove)|(conda|mamba) (env )?create"
    r"|(apt|apt-get|dnf|yum|apk|zypper) (install|add|remove|purge|upgrade|update)|pacman"
    r"|dotnet add|go mod download",
    "downloads and runs a package": r"uvx|pnpx|(pnpm|yarn) dlx|(pipx|uv tool) run"
    r"|(npm|pnpm|yarn|bun) (create|init \S+)|go run \S+@\S+",
    "pulls or runs a container": r"(docker|podman)([ -]compose| image| container)? (pull|run|up)",
    "deletes containers or their data": r"(docker|podman)( \w+)? (prune|rm|rmi)",
    "publishes or changes something remote": r"(npm|pnpm|yarn|cargo|poetry|uv) (un)?publish"
    r"|twine upload|(gem|docker|podman) push|(terraform|tofu|kubectl) (apply|destroy|delete)"
    r"|gh \w+ (create|delete|edit|close|comment|upload|clone)",
    "drops a database": r"dropdb|redis-cli (\S+ )*flush(all|db)",
    "acts on the whole machine": r"mkfs\S*|shutdown|reboot|poweroff|halt|crontab|su",
}
_ASKED_RULES = [(why, re.compile(rf"({rule})( |$)")) for why, rule in _ASKED.items()]
# Options that take a value and come before a package manager's subcommand.
_LEADING = "--prefix --filter -F -C --dir --cwd -w --workspace --directory --project -f --file"
_INLINE = {
    r"(python|pypy)[\d.]*": ("-c", "-W -X -m"),
    r"node(js)?|bun|tsx|ts-node": ("-e --eval -p --print", "-r --require --import"),
    r"perl|ruby|lua(jit)?|rscript|osascript": ("-e -E", "-I"),
    r"php": ("-r", "-d"),
    r"pwsh": ("-c", ""),
}
_DROP = re.compile(r"\b(drop\s+(table|database|schema)|truncate\s+table)\b", re.I)
_ONLY_TEXT = (*SEARCHERS, "git", "echo", "printf", "cat", "tee", "sed", "pytest")
_OURS = ("buzhen-tui", "buzhen_tui", "opencode")


def refusal(piece: Piece) -> str:
    if git := as_git(piece):
        return git.refusal()
    words = _plain_words(piece)
    if words[:1] and words[0] in _OURS and not {"--help", "--version"} & set(piece.args[-1:]):
        return "Agents do not start or steer other agents from the shell. Say what you need done."
    if re.match(r"gh (pr (merge|checkout)|repo sync|auth token)\b", " ".join(words)):
        return "Only the user changes the repository or sees its login. Say what you need done."
    if piece.program == "ps" and re.fullmatch(r"[a-z]*e[a-z]*|-\w*E\w*", [*piece.args, ""][0]):
        return "The environments of processes hold secrets and are never read. Use `ps aux`."
    return ""


def risk(piece: Piece, *, sandboxed: bool, after_download: bool) -> str:
    """Why the user must see a piece first, or ""."""
    program = piece.program
    if piece.doubt:
        return piece.doubt
    if UNKNOWN in program:
        return "runs a program that is known only when it runs"
    if git := as_git(piece):
        if git.command == "clone":
            return "clones a repository"
        return "gives git settings, which can run programs" if git.configured() else ""
    if program in ("kill", "pkill", "killall") and not sandboxed:
        return "ends other processes"
    if program in (*SHELLS, "source", ".") and (after_download or "/dev/stdin" in piece.args):
        return "runs a download in a shell"
    if program not in _ONLY_TEXT and _DROP.search(" ".join([*piece.args, piece.stdin or ""])):
        return "drops a table"
    text = " ".join(_plain_words(piece))
    asked = next((why for why, rule in _ASKED_RULES if rule.match(text)), "")
    return _inline(piece) or _fetched(piece) or ("" if "--version" in piece.args[:1] else asked)


def _plain_words(piece: Piece) -> list[str]:
    """The program and its operands. `python -m pip` is `pip`."""
    program, args = piece.program, piece.args
    if program.startswith("python") and "-m" in args[:-1]:
        program, *args = args[args.index("-m") + 1 :]
    operands = Arguments(args, _LEADING.split()).operands
    return [program, *(word.lower() for word in operands[:8] if not word.startswith("+"))]


def _inline(piece: Piece) -> str:
    why = "runs code that is written into the command"
    if piece.program == "deno":
        return why if piece.args[:1] == ["eval"] else ""
    for programs, (inline, valued) in _INLINE.items():
        if re.fullmatch(programs, piece.program):
            given = Arguments(piece.args, valued.split(), mixed=False)
            names = [name for name, _ in given.options]
            own = names[: names.index("-m")] if "-m" in names else names
            no_file = "-m" not in names and given.operands[:1] in ([], ["-"], ["/dev/stdin"])
            fed = piece.piped or piece.stdin is not None or "/dev/stdin" in given.operands
            return why if set(own) & set(inline.split()) or (no_file and fed) else ""
    return ""


def _fetched(piece: Piece) -> str:
    """`npx` and its kin download what is not installed."""
    args = piece.args
    if piece.program == "uv" and any(arg.startswith("--with") for arg in args):
        return _INSTALLS
    if piece.program in ("npm", "bun") and args[:1] in (["exec"], ["x"]):
        args = args[1:]
    elif piece.program not in ("npx", "bunx"):
        return ""
    given = Arguments(args, ("-p", "--package", "-c", "--call"), mixed=False)
    name = [*given.operands, ""][0]
    installed = not given.has("-p --package -c --call") and all(
        _has_program(cwd, name) for cwd in piece.cwds
    )
    return "" if installed else "downloads and runs a package"


def _has_program(folder: str, name: str) -> bool:
    while not os.path.exists(f"{folder}/node_modules/.bin/{name}"):
        if folder == (folder := os.path.dirname(folder)):
            return False
    return True
