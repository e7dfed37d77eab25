"""Turns the command line into one command, and its ending into an exit status."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from buzhen_tui.api import launch
from buzhen_tui.api.locate import locate
from buzhen_tui.cli import arguments
from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.words import plain

# These need opencode, which then starts along with the engine.
WARM = {"run", "plan", "review", "resume", "send", "doctor", *arguments.WORKFLOWS}


def _cockpit(folder: Path, *, demo: bool = False) -> str | None:
    places = locate(folder)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Problem("The cockpit needs a terminal. `buzhen-tui --help` lists what works without.")
    line = launch.reach(places, warm=True)
    from buzhen_tui.cockpit.app import run

    return run(places, line, demo=demo)


def _demo() -> None:
    from buzhen_tui.demo.stage import stage

    with stage() as project:
        _cockpit(project, demo=True)


def _dispatch(args: Namespace) -> int:
    if args.command is None:
        folder, *more = args.words or ["."]
        if more or not (os.path.exists(folder) or os.sep in folder):
            raise Problem(unknown("command or folder", folder, args.commands))
        if _cockpit(Path(folder)) == "demo":
            _demo()
    elif args.command == "demo":
        _demo()
    elif args.command == "completion":
        import shtab

        print(shtab.complete(arguments.build(), args.shell))
    else:
        places = locate(Path())
        if args.command == "shutdown":
            line = launch.dial(places)
        else:
            warm = args.command in WARM and not getattr(args, "check", None)
            line = launch.reach(places, warm=warm)
        if line:
            from buzhen_tui.cli.commands import perform

            return perform(places, line, args)
    return 0


def main() -> None:
    words = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    try:
        status = _dispatch(arguments.parse(words))
        sys.stdout.flush()
    except Problem as problem:
        print(f"buzhen-tui: {plain(str(problem))}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os._exit(0)  # such as `status | head`; Python would complain as it flushed
    sys.exit(status)
