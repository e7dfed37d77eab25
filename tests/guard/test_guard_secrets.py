import base64
import os

import guard_cases as cases
import pytest

from buzhen_tui.guard import survey
from buzhen_tui.guard.environment import command_env, provider_keys
from buzhen_tui.guard.secrets import MASK, Secrets


def names(world, secrets):
    return {name for path, name in secrets.guarded().items() if os.path.lexists(path)}


def test_files(world):
    for name in (
        "sub/.git/HEAD",
        "opencode.json",
        "b/.env/pyvenv.cfg",
        "b/.env/bin/x",
        "sub/pyvenv.cfg",
        ".envs/live",
    ):
        world.write(name, "")
    planted = {name for name in cases.SECRETS if name[0] != "~"}
    protected = {".git", "sub/.git", ".bu-zhen", "opencode.json", ".envs/live"}
    assert names(world, Secrets(world.scope())) == planted | protected
    assert "sub/.env" not in names(world, Secrets(world.scope(unprotected=("sub/**",))))


def test_changes_are_noticed_at_once(world):
    secrets = Secrets(world.scope())
    assert secrets.mask("Second-Value-2") == "Second-Value-2"
    world.write(".env", "TOKEN=Second-Value-2")
    world.write("src/new/a.key", "")
    world.path(".env.local").unlink()
    assert secrets.mask(f"Second-Value-2 {cases.SECRETS['.env']}") == f"{MASK} {MASK}"
    assert names(world, secrets) & {"src/new/a.key", ".env.local"} == {"src/new/a.key"}


def test_a_file_that_becomes_a_folder_is_searched(world):
    secrets = Secrets(world.scope())
    assert "README.md/.env" not in names(world, secrets)
    world.path("README.md").unlink()
    world.write("README.md/.env", "")
    assert "README.md/.env" in names(world, secrets)


def test_a_large_tree_is_not_walked_each_time(world, monkeypatch):
    for number in range(survey.SMALL):
        world.write(f"many/{number}/a.py", "")
    monkeypatch.setattr(survey, "STALE_SECONDS", 1000)
    secrets = Secrets(world.scope())
    assert "sub/.env" in names(world, secrets)
    world.write(".env.new", "")
    world.write("many/7/.env", "")
    world.path("sub/.env").unlink()
    assert names(world, secrets) & {".env.new", "many/7/.env", "sub/.env"} == {".env.new"}
    monkeypatch.setattr(survey, "STALE_SECONDS", 0)
    assert "many/7/.env" in names(world, secrets)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("A=sk-9fK2mQ81", "sk-9fK2mQ81"),
        ("export DB_PASSWORD='hunter two' # mine", "hunter two"),
        ("\ufeffSECRET=第一个秘密\r\nB=1\r\n", "第一个秘密"),
        ("# OLD_TOKEN=abcd1234", "abcd1234"),
        ('TOKEN="unclosed-9', "unclosed-9"),
        ("URL=postgres://shop:p%40ss9@db/shop", "p@ss9"),
        (
            "HOOK=https://hooks.example.invalid/T01/B9x7Qq2",
            "https://hooks.example.invalid/T01/B9x7Qq2",
        ),
        ('KEY="first-Line-01\\nsecond-Line-02"', "second-Line-02"),
        ("TOKEN=abc/def+1", base64.b64encode(b"abc/def+1").decode()),
    ],
)
def test_secret_values_are_masked(world, line, shown):
    world.write(".env", line)
    assert Secrets(world.scope()).mask(f"a {shown} b") == f"a {MASK} b"


def test_plain_settings_stay(world):
    plain = "true 3000 development localhost us-east-1 http://localhost:3000 ./data 127.0.0.1"
    lines = [f"V{number}={value}" for number, value in enumerate(plain.split())]
    world.write(".env", "\n".join([*lines, "AUTH=false", "TOKEN_TTL=3600", "PASSWORD=test"]))
    text = f"{plain} false 3600 pytest"
    assert Secrets(world.scope()).mask(text) == text


def test_keys_are_masked_on_disk_or_not(still):
    secrets = Secrets(still.scope())
    assert secrets.mask(f"+{cases.SECRETS['certs/server.key']}\n") == f"+{MASK}\n"
    lines = [
        "-----BEGIN RSA PRIVATE KEY-----",
        "Qk" * 32,
        "Zx" * 32,
        "Tail==",
        "-----END RSA PRIVATE KEY-----",
    ]
    masked = secrets.mask("".join(f"-{line}\n" for line in lines) + " context\n")
    assert masked == f"-{MASK}\n------END RSA PRIVATE KEY-----\n context\n"


def test_a_worktree_masks_the_main_checkouts_values(world):
    secrets = Secrets(world.scope(root=world.home / "tree"))
    assert secrets.mask(cases.SECRETS[".env"]) == MASK


def test_an_env_file_that_is_a_pipe_is_not_opened(world):
    os.mkfifo(world.path(".env.pipe"))
    assert Secrets(world.scope()).mask(cases.SECRETS[".env"]) == MASK


def test_command_env():
    kept = "PATH HOME PWD OLDPWD LANG GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM AWS_REGION KEYTIMEOUT"
    dropped = """ANTHROPIC_API_KEY OPENCODE_SERVER_PASSWORD OPENCODE_CONFIG_CONTENT BUZHEN_GATE
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD SSH_AUTH_SOCK MINE"""
    env = dict.fromkeys(f"{kept} {dropped}".split(), "x")
    env |= dict.fromkeys(("DATABASE_URL", "HTTPS_PROXY"), "x://me:pw@host")
    assert list(command_env(env, ["MINE"])) == [*kept.split(), "HTTPS_PROXY"]


def test_provider_keys():
    chosen = {"OPENAI_API_KEY": "a", "OPENAI_BASE_URL": "b", "AWS_PROFILE": "c", "X_API_KEY": "d"}
    others = {"PATH": "e", "GROQ_API_KEY": "", "OPENCODE_SESSION_ID": "f", "TERM_SESSION_ID": "g"}
    assert provider_keys(chosen | others) == chosen
