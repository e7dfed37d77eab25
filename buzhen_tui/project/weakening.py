"""Signs in a diff that tests were deleted, skipped or weakened. They call for a review."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from buzhen_tui.core.results import FileDiff
from buzhen_tui.core.words import plural

_TEST_FILE = re.compile(
    r"((^|/)((tests?|specs?|__tests__|e2e)/.*|test_[^/]*|tests|conftest)|[._](test|spec|cy)"
    r"|[a-z](Tests?|Spec))\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs|c|cc|cpp|sh|bats"
    r"|dart|scala|lua)$"
)
_TEST = re.compile(
    r"^(async )?def test|^func (Test|test)|^(it|test|specify|scenario)(\.\w+)*\s*[( ]\s*['\"`\[]"
    r"|^x(it|test)\b|^@(Parameterized)?[Tt]est\b|^#\[(\w+::)?test|^\[(Fact|Theory|Test(Method)?)\b"
    r"|^TEST(_F|_P|_CASE)?\(|^(public )?function test"
)
_SKIP = re.compile(
    r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip)\(|\b[sS]kipTest\b"
    r"|^@(unittest\.)?(skip|expectedFailure)|\b(it|test|describe|context|suite)(\.\w+)?"
    r"\.(skip|only|todo|fixme|failing|skipIf)\b|^(x(it|test|describe|context)|fit|fdescribe)"
    r"\s*[( ]\s*['\"`]|\b(t|this)\.[sS]kip(f|Now)?\(|^#\[ignore|^@(Disabled|Ignore)\b|^\[Ignore"
    r"|\(Skip ?=|^(skip|pending)($| ['\"])|GTEST_SKIP|XCTSkip|markTestSkipped|^//go:build ignore"
)
_LEFT_OUT = re.compile(r"--deselect\b|\bcollect_ignore|\btestPathIgnorePatterns|-DskipTests\b")
_ASSERTION = re.compile(
    r"\b([aA]ssert|XCTAssert|refute)\w*\b|\bexpect\s*[({]|\b(EXPECT|ASSERT)_\w+\(|\bpytest\.raises"
    r"|\bt\.(Error|Fatal|Fail)\w*\(|\brequire\.[A-Z]\w+\(|\.should\b|\b(REQUIRE|CHECK)\("
)
_EXACT = re.compile(r"==|!=|Equal|_eq\b|_EQ\b|\beq\b|\.equal|\.toBe\(|\.toMatch|[rR]aises|toThrow")
_ALWAYS = re.compile(
    r"^assert\w*!?[ (]+(True|true|1)\s*($|[),])|\bor True\b|\|\| true\b|expect\(true\)"
)
_LITERAL = re.compile(r"\"[^\"]*\"|'[^']*'|\b\d[\d._]*|\b([tT]rue|[fF]alse)\b")
_NOT_CODE = re.compile(r"#(?!\[)|//(?!go:)|/\*|\*|(import|from|use|using) ")


def weakened_tests(files: Iterable[FileDiff]) -> list[str]:
    """One sentence for each sign, which starts with the path."""
    code = [(file, _code(file, "-"), _code(file, "+")) for file in files]
    # What turns up again in a test file was only moved.
    moved: Counter[str] = Counter()
    for file, removed, added in code:
        if _holds_tests(file.path):
            moved.update(added - removed)
    return [
        f"{file.path}: {sign}"
        for file, removed, added in code
        for sign in _signs(file, removed - added, added - removed, moved)
    ]


def _holds_tests(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) or path.endswith(".rs")


def _code(file: FileDiff, mark: str) -> Counter[str]:
    lines = (line[1:500] for line in file.patch.split("\n") if line.startswith(mark))
    # A formatter's change of spaces or quotes is no change.
    plain = (" ".join(line.replace("'", '"').split()) for line in lines)
    return Counter(line for line in plain if line and not _NOT_CODE.match(line))


def _count(lines: Counter[str], *patterns: re.Pattern[str]) -> int:
    return sum(n for line, n in lines.items() if all(p.search(line) for p in patterns))


def _signs(
    file: FileDiff, removed: Counter[str], added: Counter[str], moved: Counter[str]
) -> Iterator[str]:
    if _count(added, _LEFT_OUT) > _count(removed, _LEFT_OUT) and not file.path.endswith(".md"):
        yield "tests are left out of the run"
    if not _holds_tests(file.path):
        if file.old_path and _TEST_FILE.search(file.old_path):
            yield f"was {file.old_path}, and is no longer named as a test"
        return
    gone = Counter({line: n - moved[line] for line, n in removed.items() if n > moved[line]})
    if (tests := _count(gone, _TEST) - _count(added, _TEST)) > 0:
        yield f"{plural(tests, 'test')} deleted"
    elif _TEST_FILE.search(file.path) or re.search(r"#\[(cfg\()?test|mod tests", file.patch):
        yield from _looser(gone, added)
    if (skips := _count(added, _SKIP) - _count(removed, _SKIP)) > 0:
        yield f"{plural(skips, 'mark')} added that skips tests"


def _looser(gone: Counter[str], added: Counter[str]) -> Iterator[str]:
    def shapes(lines: Counter[str]) -> Counter[str]:
        asserted = filter(_ASSERTION.search, lines.elements())
        return Counter(_LITERAL.sub("_", line) for line in asserted)

    if _count(added, _ASSERTION, _ALWAYS) > _count(gone, _ASSERTION, _ALWAYS):
        yield "an assertion that cannot fail was added"
    elif (fewer := _count(gone, _ASSERTION) - _count(added, _ASSERTION)) > 0:
        yield f"{plural(fewer, 'assertion')} removed"
    elif (loose := _count(gone, _ASSERTION, _EXACT) - _count(added, _ASSERTION, _EXACT)) > 0:
        yield f"{plural(loose, 'exact assertion')} loosened"
    elif changed := (shapes(gone) & shapes(added)).total():
        yield f"a value changed in {plural(changed, 'assertion')}"
