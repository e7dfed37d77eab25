"""The files that a piece plainly reads, writes or removes."""

import os
import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from buzhen_tui.guard.git import as_git
from buzhen_tui.guard.pieces import Arguments, Piece, Touch, Use
from buzhen_tui.guard.wrappers import find_starts


def _each(programs: str, use: Use, valued: str = "") -> dict[str, tuple[Use, str]]:
    return dict.fromkeys(programs.split(), (use, valued))


# What a program does to all its operands, and its options that take a value.
UNIFORM = (
    _each("cat tac rev less more strings hexdump cmp comm wc file cksum source . zcat", "read")
    | _each("md5sum sha1sum sha256sum sha512sum shasum base64 base32 column expand", "read")
    | _each("head tail od nl fold fmt", "read", "-n -c -w -N -j -A -t")
    | _each("cut paste join", "read", "-d -f -c -b -t")
    | _each("diff", "read", "-x --exclude -I -U --label")
    | _each("ls stat du tree realpath readlink cd pushd", "list", "-I --ignore --exclude")
    | _each("tee", "write")
    | _each("touch truncate mkdir mkfifo", "write", "-d -t -r -s -m --size --date --mode")
    | _each("rm rmdir unlink shred gzip gunzip bzip2 xz", "remove")
)
SEARCHERS = ("grep", "egrep", "fgrep", "rg", "ag")
# Their arguments are not files, or they only ask whether one is there.
NO_FILES = frozenset(
    """echo printf test [ true false : pwd which type command basename dirname seq sleep date
    uname whoami id nproc tr set export unset local declare readonly read exit return wait popd
    dotenv""".split()  # noqa: SIM905
)
_SEARCH_VALUED = (
    "-e --regexp -f --file -A -B -C -m --max-count --include --exclude --exclude-dir --context"
)
_RG_VALUED = "-g --glob --iglob -t --type -T --type-not -r --replace -M -d --max-depth --sort"
_NOT_OPENED = re.compile(r"--(env-?file|dotenv|exclude[\w-]*|ignore[\w-]*)", re.I)
_PATCHED = re.compile(
    r"^(?:(?:\+\+\+|---) (?:[ab]/)?|(?:rename|copy) (?:to|from) )([^\t\r\n]+)", re.M
)


def touches(piece: Piece) -> list[Touch]:
    return [*piece.redirects, *(touch for touch in _operands(piece) if touch.path not in ("", "-"))]


def _all(use: Use, paths: Iterable[str]) -> list[Touch]:
    return [Touch(use, path) for path in paths]


def _operands(piece: Piece) -> list[Touch]:
    program = piece.program
    if git := as_git(piece):
        return git.touches() + (_patch(piece) if git.command == "apply" else [])
    if program in UNIFORM:
        use, valued = UNIFORM[program]
        given = Arguments(piece.args, valued.split())
        if use == "remove" and "z" in program and given.has("-c --stdout -k --keep -l -t"):
            use = "read"
        paths = given.operands[:1] if program in ("source", ".") else given.operands
        in_options = [value for name, value in given.options if name.endswith(("-file", "-from"))]
        return _all(use, paths or ["."] * (use == "list")) + _all("read", in_options)
    if program in NO_FILES:
        return []
    return _SPECIAL.get(program, _named)(piece)


def _named(piece: Piece) -> list[Touch]:
    """Of any other program we know only that it is handed these names."""
    pairs = pairwise(["", *piece.args])
    args = (b for a, b in pairs if not (_NOT_OPENED.fullmatch(a) or _NOT_OPENED.match(b)))
    names = (re.sub(r"^([\w.-]*=)?(@|file://)?", "", arg) for arg in args if len(arg) < 1000)
    return _all("name", names)


def _search(piece: Piece) -> list[Touch]:
    rg = piece.program in ("rg", "ag")
    given = Arguments(piece.args, f"{_SEARCH_VALUED} {_RG_VALUED * rg}".split())
    lists = any(name == "--files" for name, _ in given.options)
    paths = given.operands[not (lists or given.has("-e --regexp -f --file")) :]
    recursive = (rg and not piece.piped) or given.has("-r -R --recursive")
    globs = [g for g in given.values("--include -g --glob --iglob") if not g.startswith("!")]
    searched = [*(paths or ["."] * recursive), *globs]
    return _all("list" if lists else "read", searched) + _all("read", given.values("-f --file"))


def sed_arguments(piece: Piece) -> tuple[Arguments, list[str], list[str]]:
    """Its options, its scripts and its files."""
    args = [re.sub(r"^(-[nErsuz]*i).+", r"\1", arg) for arg in piece.args if arg]
    given = Arguments(args, ("-e", "--expression", "-f", "--file", "-l"))
    own = not given.has("-e --expression -f --file")
    return given, given.values("-e --expression") + given.operands[:own], given.operands[own:]


def _sed(piece: Piece) -> list[Touch]:
    given, scripts, paths = sed_arguments(piece)
    found = re.findall(r"(?:^|[;{/\d$])\s*[gp]?([rRwW]) +(\S+)$", "\n".join(scripts), re.M)
    inside = [Touch("read" if c in "rR" else "write", p) for c, p in found if p[-1] not in "/|#"]
    use: Use = "write" if given.has("-i --in-place") else "read"
    return _all(use, paths) + _all("read", given.values("-f --file")) + inside


def _filter(piece: Piece) -> list[Touch]:
    """awk, jq and yq: a program, then files."""
    jq = piece.program.endswith("q")
    given = Arguments(piece.args, ("-f", "--from-file", *(() if jq else ("-F", "-v", "-i"))))
    skipped = 2 * len(given.values("--arg --argjson")) + (not given.has("-f --from-file"))
    use: Use = "write" if given.has("-i --inplace") else "read"
    extra = [b for a, b in zip(piece.args, piece.args[2:], strict=False) if a.endswith("file")]
    return _all(use, given.operands[skipped:]) + _all(
        "read", given.values("-f --from-file") + extra
    )


def _interpreter(piece: Piece) -> list[Touch]:
    """`perl -pi -e` and `ruby -i`."""
    if not any(re.match(r"-[0-9alnpw]*i", arg) for arg in piece.args):
        return _named(piece)
    args = [re.sub(r"^(-[0-9alnpw]*i)\..*", r"\1", arg) for arg in piece.args]
    given = Arguments(args, ("-e", "-E"))
    return _all("write", given.operands[not given.has("-e -E") :])


def _copy(piece: Piece) -> list[Touch]:
    valued = "-t --target-directory -S --suffix" if piece.program != "rsync" else "-e --exclude"
    given = Arguments(piece.args, (valued + " -m -o -g" * (piece.program == "install")).split())
    folders = given.values("-t --target-directory") if piece.program != "rsync" else []
    alone = ["."] * (piece.program == "ln" and len(given.operands) == 1 and not folders)
    *sources, target = [*given.operands, *folders, *alone] or [""]
    is_folder = any(os.path.isdir(os.path.join(cwd, target)) for cwd in piece.cwds)
    into = (is_folder or target.endswith("/") or len(sources) > 1) and not given.has("-T")
    targets = [f"{target}/{os.path.basename(s.rstrip('/'))}" for s in sources] if into else [target]
    use: Use = "remove" if piece.program == "mv" or given.has("--remove-source-files") else "read"
    if piece.program == "ln" and given.has("-s --symbolic"):
        sources = [os.path.join(target if into else os.path.dirname(target), s) for s in sources]
    emptied = [target] * (piece.program == "rsync" and given.has("--delete"))
    return _all(use, sources) + _all("write", targets) + _all("remove", emptied)


def _owner(piece: Piece) -> list[Touch]:
    """chmod and chown. A mode such as `-x` looks like an option."""
    args = [arg for arg in piece.args if not re.fullmatch(r"-[Rvfch]+|--.*", arg)]
    return _all("remove" if "-R" in piece.args else "write", args[1:])


def _to_output(piece: Piece) -> list[Touch]:
    """sort, uniq and xxd."""
    given = Arguments(piece.args, ("-o", "--output", "-k", "-t", "-f", "-s", "-l"))
    if piece.program != "sort":
        return _all("read", given.operands[:1]) + _all("write", given.operands[1:2])
    given = Arguments(piece.args, ("-o", "--output", "-k", "-t", "-S"))
    inputs = given.operands + given.values("--files0-from")
    return _all("read", inputs) + _all("write", given.values("-o --output"))


def _dd(piece: Piece) -> list[Touch]:
    files = [arg for arg in piece.args if arg.startswith(("if=", "of="))]
    return [Touch("read" if arg[0] == "i" else "write", arg[3:]) for arg in files]


def _download(piece: Piece) -> list[Touch]:
    output = "-o --output" if piece.program == "curl" else "-O --output-document"
    return _all("write", Arguments(piece.args, output.split()).values(output)) + _named(piece)


def _key_maker(piece: Piece) -> list[Touch]:
    options = ("-out", "-keyout") if piece.program == "openssl" else ("-f",)
    return _all("write", (b for a, b in pairwise(piece.args) if a in options)) + _named(piece)


def _tar(piece: Piece) -> list[Touch]:
    args = [f"-{arg.lstrip('-')}" if arg.isalpha() else arg for arg in piece.args[:1]]
    given = Arguments(args + piece.args[1:], ("-f", "--file", "-C", "--directory", "--exclude"))
    archive, folder = given.values("-f --file"), [".", *given.values("-C --directory")][-1]
    if given.has("-c --create -r -u"):
        return _all("write", archive) + _all(
            "read", (os.path.join(folder, p) for p in given.operands)
        )
    return _all("read", archive) + _all("write", [folder] * given.has("-x --extract"))


def _find(piece: Piece) -> list[Touch]:
    outputs = (b for a, b in pairwise(piece.args) if a.startswith(("-fprint", "-fls")))
    return _all("list", find_starts(piece.args)) + _all("write", outputs)


def _patch(piece: Piece) -> list[Touch]:
    named = _named(piece)
    texts = [piece.stdin or ""]
    for touch in (*named, *(t for t in piece.redirects if t.use == "read")):
        path = os.path.join(piece.cwds[0], touch.path)
        if path.endswith((".patch", ".diff")) and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, encoding="utf-8", errors="replace") as file:
                texts.append(file.read(1 << 20))
    use: Use = "name" if {"--check", "--stat", "--dry-run"} & set(piece.args) else "write"
    return named + _all(use, dict.fromkeys(_PATCHED.findall("\n".join(texts))))


_SPECIAL: dict[str, Callable[[Piece], list[Touch]]] = {
    **dict.fromkeys(SEARCHERS, _search),
    **dict.fromkeys(("sed", "gsed"), _sed),
    **dict.fromkeys(("awk", "gawk", "mawk", "jq", "yq"), _filter),
    **dict.fromkeys(("perl", "ruby"), _interpreter),
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync"), _copy),
    **dict.fromkeys(("chmod", "chown", "chgrp"), _owner),
    **dict.fromkeys(("sort", "uniq", "xxd"), _to_output),
    **dict.fromkeys(("curl", "wget"), _download),
    **dict.fromkeys(("openssl", "ssh-keygen"), _key_maker),
    "dd": _dd,
    "tar": _tar,
    "find": _find,
    "patch": _patch,
}
