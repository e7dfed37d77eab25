"""Which pieces plainly change nothing and run no other code."""

import re

from buzhen_tui.guard.git import as_git
from buzhen_tui.guard.operands import NO_FILES, SEARCHERS, UNIFORM, sed_arguments
from buzhen_tui.guard.pieces import Arguments, Piece
from buzhen_tui.guard.wrappers import is_system_program

_READERS = (
    {program for program, (use, _) in UNIFORM.items() if use in ("read", "list")}
    | {*NO_FILES, *SEARCHERS, "find", "sort", "uniq", "xxd", "jq", "df", "env", "printenv"}
) - {"source", ".", "less", "more", "ag", "dotenv", "declare", "local", "readonly"}
# The options with which one of them writes, runs a program, or opens files that we cannot see.
_POTENT = {
    "date": "-s --set -f --file",
    "env": "-S --split-string",
    "file": "-C --compile -f --files-from",
    "grep": "-R --dereference-recursive",
    "printf": "-v",
    "rg": "--pre --hostname-bin -z --search-zip -L --follow",
    "sort": "--compress-program --files0-from -T",
    "base64": "-o --output",
    "test": "-v",
    "tree": "-o -R",
}
_ANY_ARGUMENTS = ("echo", "true", "false", ":", "basename", "dirname", "sleep", "seq", "exit", "tr")
_ADDRESS = r"(\d+|\$|/([^/\\]|\\.)*/)"
_SED_PRINTS = re.compile(
    rf"(\s*({_ADDRESS}(,\+?{_ADDRESS})?)?([pdq=]|s/([^/\\\n]|\\.)*/([^/\\\n]|\\.)*/[gipI\d]*)(;|$))+"
)
_VERSIONED = re.compile(r"python[\d.]*|node|npm|cargo|rustc|ruby|java|gcc|make|pip3?|uv|pytest")


def is_read_only(piece: Piece) -> bool:
    """By its program and options. The files that it names are judged apart."""
    if piece.unparsed or piece.potent_settings:
        return False
    if not piece.words:
        return piece.sure
    if not is_system_program(piece):
        return False
    if piece.program in _ANY_ARGUMENTS:
        return piece.sure or not piece.redirects
    return piece.sure and all(word.sure for word in piece.words) and _only_reads(piece)


def _only_reads(piece: Piece) -> bool:
    if git := as_git(piece):
        return git.read_only()
    match piece.program:
        case "sed":
            given, scripts, _ = sed_arguments(piece)
            return not given.has("-f --file") and all(map(_SED_PRINTS.fullmatch, scripts))
        case "awk":
            risky = r"system|getline|ARGV|@|^-[^Fv]|print[^}]*[>|]"
            return not any(len(arg) > 1000 or re.search(risky, arg) for arg in piece.args)
        case "read" | "unset" | "export":
            return all(re.fullmatch(r"-r|[a-z_]+", arg) for arg in piece.args)
        case "set":
            return all(re.fullmatch(r"[-+][euxo]+|pipefail", arg) for arg in piece.args)
    if piece.args == ["--version"] and _VERSIONED.fullmatch(piece.program):
        return True
    potent = _POTENT.get(piece.program, "")
    return piece.program in _READERS and not Arguments(piece.args).has(potent)
