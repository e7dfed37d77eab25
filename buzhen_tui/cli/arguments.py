"""The commands and their flags."""

import argparse
from argparse import ArgumentParser

from buzhen_tui import __version__

TEXT = "`-` reads it from standard input"
WORKFLOWS = {
    "debate": ("Advocates argue two or three options, and a judge decides", "QUESTION"),
    "debug": ("Two debuggers find a cause; one writer adds a test and the fix", "SYMPTOM"),
    "design": ("Two architects work a design out", "PROBLEM"),
    "deepwork": ("Large work in phases, each a plan with a review gate", "GOAL"),
    "research": ("A sourced document on a topic", "TOPIC"),
    "verify": ("Tests a claim about a change", "CLAIM"),
    "codemap": ("Describes the source folders that are new or changed", None),
    "reflect": ("Proposes an agent, command or rule for work that repeats", None),
    "council": ("Asks two to five models, and sums up their answers", "QUESTION"),
}


def amount(text: str) -> float:
    """JSON has no NaN or infinity: one would reach the engine as no limit at all."""
    if not 0 < (value := float(text)) < 1e15:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text}")
    return value


def whole(text: str) -> int:
    amount(text)
    return int(text)


def _running(parser: ArgumentParser, *, starts: bool = True) -> None:
    flags = parser.add_argument_group("limits and attendance")
    flags.add_argument("--tokens", type=whole, metavar="N", help="for each lane")
    flags.add_argument("--minutes", type=amount, metavar="M", help="for each lane")
    flags.add_argument("--run-tokens", type=whole, metavar="N", help="for the run")
    flags.add_argument("--run-minutes", type=amount, metavar="M", help="for the run")
    flags.add_argument("--max-cost", type=amount, metavar="USD", help="for the run")
    flags.add_argument("--parallel", type=whole, metavar="N", help="lanes at once")
    flags.add_argument("--allow", action="append", metavar="PATTERN", help="approve commands")
    flags.add_argument(
        "--unattended", action="store_true", help="refuse approvals, record questions"
    )
    flags.add_argument("--detach", action="store_true", help="return at once")
    _json(parser)
    _yes(parser)
    if starts:
        parser.add_argument("--model", action="append", dest="models", metavar="PROVIDER/ID")
        parser.add_argument("--effort", choices=("thrifty", "normal", "deep"))


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _yes(parser: ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="confirm without asking")


def build() -> ArgumentParser:
    parser = ArgumentParser(
        prog="buzhen-tui",
        usage="%(prog)s [DIR] | %(prog)s COMMAND ...",
        description="A cockpit for several opencode agents. With no command, it opens on DIR.",
        epilog="Exit status: 0 done; 1 failed or not approved; 2 bad usage or set-up; "
        "3 frozen, waiting or stopped.",
    )
    parser.add_argument("--version", action="version", version=f"buzhen-tui {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="buzhen-tui")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary}.")

    command("demo", "The cockpit on a throwaway project, with a scripted model and no key")

    run = command("run", "Runs a task or a plan")
    run.add_argument("text", nargs="?", metavar="TASK", help=TEXT)
    run.add_argument("--plan", metavar="FILE", help="run this plan")
    run.add_argument("--agent", metavar="NAME", help="default: the orchestrator")
    run.add_argument("--files", action="append", metavar="GLOB", help="all that it may write")
    run.add_argument("--attach", action="append", metavar="FILE", help="a picture, PDF or text")
    run.add_argument("--no-review", action="store_true", help="skip a plan's final review")
    run.add_argument("--worktree", action="store_true", help="work in a git worktree")
    run.add_argument("--commit-each", action="store_true", help="commit each verified task there")
    _running(run)

    plan = command("plan", "Writes a plan, or checks one")
    plan.add_argument("text", nargs="?", metavar="TASK", help=TEXT)
    plan.add_argument("--check", metavar="FILE", help="check this plan; no model is asked")
    plan.add_argument("--revise", metavar="FILE", help="change this plan as TASK says")
    _running(plan)

    review = command("review", "Has another model review a diff")
    review.add_argument("text", nargs="?", metavar="RANGE|LANE|RUN", help="default: uncommitted")
    _running(review)

    for name, (summary, text) in WORKFLOWS.items():
        workflow = command(name, summary)
        if text:
            workflow.add_argument("text", metavar=text, help=TEXT)
        _running(workflow)

    status = command("status", "Shows runs, lanes and the inbox")
    status.add_argument("id", nargs="?", metavar="ID")
    status.add_argument("--spending", action="store_true", help="by agent, model and day")
    status.add_argument("--timeline", action="store_true", help="when each lane ran or waited")
    status.add_argument("--search", metavar="WORDS", help="past runs that mention these")
    _json(status)

    stop = command("stop", "Stops a lane, a run or everything")
    stop.add_argument("id", nargs="?", metavar="ID")
    stop.add_argument(
        "--give-up", action="store_true", help="for good: its workflow goes on without this lane"
    )
    _json(stop)

    resume = command("resume", "Goes on with a lane, a run or everything")
    resume.add_argument("id", nargs="?", metavar="ID")
    _running(resume, starts=False)

    send = command("send", "Steers a lane, or carries its conversation on")
    send.add_argument("id", metavar="LANE")
    send.add_argument("text", metavar="TEXT", help=TEXT)
    _running(send, starts=False)

    answer = command("answer", "Answers an inbox item, or takes a finished run's offer")
    answer.add_argument("id", metavar="ID")
    answer.add_argument(
        "text", metavar="ANSWER", help="allow, allow-run, allow-project, deny or text"
    )
    answer.add_argument("--pattern", action="append", help="in place of the one proposed")
    answer.add_argument("--env-files", action="store_true", help="the command may read them")
    _json(answer)

    command("shutdown", "Stops what is running, and ends the engine")

    diff = command("diff", "Shows a lane's or a run's changes")
    diff.add_argument("id", nargs="?", metavar="ID")
    _json(diff)

    undo = command("undo", "Takes a lane's or a run's changes back; a second undo restores them")
    undo.add_argument("id", metavar="ID")
    undo.add_argument("paths", nargs="*", metavar="PATH", help="only these files")
    _yes(undo)

    commit = command("commit", "Commits exactly a lane's or a run's changes")
    commit.add_argument("id", metavar="ID")
    commit.add_argument("-m", "--message")
    _yes(commit)

    land = command("land", "Brings a worktree's work into your tree")
    land.add_argument("id", metavar="RUN")
    _yes(land)

    preset = command("preset", "Lists presets, shows what they resolve to, or chooses one")
    preset.add_argument("name", nargs="?", default="status", metavar="list|status|NAME")
    _yes(preset)

    install = command("install", "Writes the agents to opencode's own folder")
    install.add_argument("--dry-run", action="store_true", help="only show what would change")
    install.add_argument("--replace", action="store_true", help="others' files too, with a backup")
    install.add_argument("--remove", action="store_true", help="remove what it wrote")
    _yes(install)

    _json(command("doctor", "Checks the set-up, and gives the fix for what is missing"))

    trust = command("trust", "Shows the project's own plugins and settings, to trust or ignore")
    trust.add_argument("--ignore", action="store_true", help="run without them")
    _yes(trust)

    completion = command("completion", "Prints a shell's completion script")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    parser.set_defaults(commands=tuple(commands.choices))
    return parser


def parse(words: list[str]) -> argparse.Namespace:
    """A first word that is no command is the cockpit's folder."""
    if not words:
        return argparse.Namespace(command=None, words=words)
    parser = build()
    names = parser.get_default("commands")
    if words[0] not in names and not words[0].startswith("-"):
        return argparse.Namespace(command=None, words=words, commands=names)
    return parser.parse_args(words)
