from pathlib import Path

import pytest

from buzhen_tui.catalog import settings
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.reference import reference
from buzhen_tui.core.errors import Problem

SAMPLE = "# 我的设置\nsandbox: off\nmodels:\n  fast: p/m\nlane: {minutes: 0.5}\ncheck: true\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))


@pytest.fixture
def file(places):
    return places.config / "config.yaml"


def test_the_reference_page_is_current():
    assert (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8") == reference()


@pytest.mark.parametrize("text", ["", "# nothing\n", "models:\nallow:\n", "---\n"])
def test_a_file_that_sets_nothing_gives_the_defaults(places, put, file, text):
    put(file, text)
    assert settings.load(places, trusted=True) == settings.Settings()


@pytest.mark.parametrize(
    "text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), SAMPLE.replace(" ", "\xa0")]
)
def test_words_are_taken_as_typed(places, put, file, text):
    put(file, text)
    found = settings.load(places, trusted=False)
    assert (found.sandbox, found.check, found.models.fast) == ("off", "true", ("p/m",))
    assert (found.lane.minutes, found.lane.tokens) == (0.5, 50_000)


def test_the_project_counts_once_trusted_and_never_for_the_users_own_keys(places, put, file):
    put(file, "lane: {tokens: 1, steps: 2}\nallow: a\nnotify: mine")
    theirs = "lane: {tokens: 9}\nallow: b\nnotify: x\nwritable: /\nreadable: /\nunprotected: .env"
    put(places.shared / "config.yaml", theirs)
    assert settings.load(places, trusted=False).lane.tokens == 1
    found = settings.load(places, trusted=True)
    assert (found.lane.tokens, found.lane.steps, found.allow) == (9, 2, ("a", "b"))
    assert (found.notify, found.writable, found.readable, found.unprotected) == ("mine", (), (), ())


def test_an_edit_is_seen_at_once(places, put, file):
    for parallel in (2, 3):
        put(file, f"parallel: {parallel}")
        assert settings.load(places, trusted=False).parallel == parallel


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nparalel: 2", ":2: unknown key 'paralel'. Did you mean 'parallel'?"),
        ("lane:\n  token: 2", ":2: unknown key under lane: 'token'. Did you mean 'tokens'?"),
        ("agents:\n\n  fixr: {}", ":3: unknown agent 'fixr'. Did you mean 'fixer'?"),
        ("effort: thrifti", ":1: unknown effort 'thrifti'. Did you mean 'thrifty'?"),
        ("parallel: 257", ":1: parallel cannot be '257'"),
        ("parallel: true", ":1: parallel cannot be 'true'"),
        ("lane:\n  tokens: 50k", ":2: lane.tokens cannot be '50k'"),
        ("run: {cost: .nan}", ":1: run.cost cannot be"),
        ("run: {minutes: .inf}", ":1: run.minutes cannot be"),
        ("run: {tokens: 0}", ":1: run.tokens cannot be"),
        ("run:\n  cost:\n", ":2: run.cost has no value"),
        ("parallel: 2027-13-45", ":1: parallel cannot be"),
        ("parallel: !!python/name:os.system", ":1: parallel cannot be"),
        ("lane: 5", ":1: lane must be `key: value` lines"),
        ("allow:\n  - a: b", ":2: allow takes a plain value"),
        ("parallel: 2\nparallel: 3", ":2: 'parallel' is already set on line 1"),
        ("lane:\n\ttokens: 2", ":2: not valid YAML"),
        ("theme: a\n---\ntheme: b", ":2: not valid YAML"),
        ("# 中文\ntheme: \x00", ":2: there is a control character"),
        ("- a", ":1: the file must be"),
        ("allow: &a [*a]", "aliases expand"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
        pytest.param("allow: " + "[" * 40 + "]" * 40, "nest too deeply", id="deep"),
        pytest.param("#" * (2**20 + 1), "over the limit", id="large"),
    ],
)
def test_an_error_names_the_file_and_the_line(places, put, file, text, words):
    put(file, text)
    with pytest.raises(Problem) as caught:
        Catalog.load(places, trusted=False)
    assert str(caught.value).startswith(str(file))
    assert words in str(caught.value)


def test_an_update_keeps_comments_and_other_keys(places, put, file):
    put(file, "# top\npreset: mixed  # why\nsandbox: off\nmodels:\n  # cheap\n  fast: p/a\n# end\n")
    settings.update(places, {"preset": "inherit", "models": {"deep": ["p/b#high"]}})
    found = settings.load(places, trusted=False)
    assert (found.preset, found.sandbox) == ("inherit", "off")
    assert (found.models.fast, found.models.deep) == (("p/a",), ("p/b#high",))
    assert all(comment in file.read_text() for comment in ("# top", "# why", "# cheap", "# end"))


@pytest.mark.parametrize("before", ["", "# only a comment", "\ufeff# 注释\r\n", "{}", "models:\n"])
def test_an_update_starts_from_any_empty_file(places, put, file, before):
    put(file, before)
    settings.update(places, {"models": {"fast": ("p/a",)}, "check": "a: b # c"})
    found = settings.load(places, trusted=False)
    assert (found.models.fast, found.check) == (("p/a",), "a: b # c")
    assert before.partition("#")[2].strip() in file.read_text("utf-8")


def test_an_update_leaves_an_alias_as_it_was(places, put, file):
    put(file, "agents:\n  fixer: &small {tokens: 5}\n  tester: *small\n")
    settings.update(places, {"agents": {"fixer": {"tokens": 6}}})
    agents = settings.load(places, trusted=False).agents
    assert (agents["fixer"].tokens, agents["tester"].tokens) == (6, 5)


def test_an_update_goes_through_a_symlink(places, put, file):
    real = put(places.home / "dotfiles/buzhen.yaml", "parallel: 2\n")
    real.chmod(0o600)
    file.parent.mkdir()
    file.symlink_to(real)
    settings.update(places, {"parallel": 3})
    assert file.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("parallel: 3\n", 0o600)


@pytest.mark.parametrize(("before", "parallel"), [("parallel: 2", 0), ("lane: [", 3)])
def test_a_failed_update_leaves_the_file_alone(places, put, file, before, parallel):
    put(file, before)
    with pytest.raises(Problem):
        settings.update(places, {"parallel": parallel})
    assert file.read_text() == before
