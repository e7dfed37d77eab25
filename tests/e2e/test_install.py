import os
import shutil
import subprocess
import sys

import pexpect
from world import TOP, Step

from buzhen_tui import __version__


def test_the_wheel_works_from_a_clean_environment_in_an_awkward_folder(world):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", world.top / "dist", TOP], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.top / "venv"], check=True)
    into = ["--python", world.top / "venv/bin/python", "install", "--no-compile"]
    subprocess.run([*pip, *into, *(world.top / "dist").iterdir()], check=True)
    command = str(world.top / "venv/bin/buzhen-tui")
    world.env["PATH"] = os.defpath + os.pathsep + os.path.dirname(shutil.which("rg"))
    world.project = world.project.rename(world.top / f"我的 project's {'x' * 200}")
    world.put("json.py", "raise SystemExit('the project is on the import path')")
    world.scripts["*"] = [Step("", [world.write("a.txt"), world.shell("pwd > where.txt")])]

    def run(*words):
        done = subprocess.run(
            [command, *words], cwd=world.project, env=world.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done
        return done.stdout

    assert run("--version") == f"buzhen-tui {__version__}\n"
    assert "--run-tokens" in run("completion", "bash")
    assert run("run", "go", "--agent", "fixer") == "done\n"
    assert world.read("where.txt") == f"{world.project}\n"
    assert "deepseek" in run("preset", "list")
    demo = pexpect.spawn(command, ["demo"], env=world.env, dimensions=(40, 160), timeout=60)
    demo.expect("token bucket")
    demo.send("Sq")
    while demo.expect([pexpect.EOF, "leave them"], searchwindowsize=4000):
        demo.send("s")


def test_doctor_checks_each_part_and_gives_the_fix(world):
    checks = {check["name"]: check for check in world.json("doctor")["checks"]}
    assert {
        "opencode",
        "relay",
        "models",
        "preset",
        "git",
        "ripgrep",
        "sandbox",
        "terminal",
    } < checks.keys()
    assert {check["state"] for check in checks.values()} == {"ok"}
    assert os.path.exists(checks["log"]["detail"])
    world.cli("shutdown")
    said = world.cli(
        "doctor", status=2, env=world.env | {"PATH": "/none", "BUZHEN_OPENCODE": ""}
    ).stdout
    assert "npm install" in said and "install ripgrep" in said and "bubblewrap" in said


def test_presets_effort_and_install(world):
    world.settings(
        models={"fast": "mock/c", "standard": "mock/b", "deep": ["mock/gone", "mock/[a]"]}
    )
    status = world.cli("preset", "status").stdout
    assert "mock/gone → gone" in status and "mock/[a] → mock/a" in status
    for flags, model in (
        ((), "b"),
        (("--effort", "thrifty"), "c"),
        (("--effort", "deep", "--model", "mock/c"), "c"),
    ):
        assert world.run("go", *flags)["lanes"][0]["model"] == f"mock/{model}"
    world.ask("SetEffort", effort="deep")
    assert world.run("go")["lanes"][0]["model"] == "mock/a"
    fixer = world.home / ".config/opencode/agents/bz-fixer.md"
    assert "bz-fixer" in world.cli("install", "--dry-run").stdout and not fixer.exists()
    world.cli("install")
    assert "mock/b" in fixer.read_text()
    world.cli("install", "--remove")
    assert not fixer.exists()
    assert "goes to deepseek" in world.cli("preset", "deepseek").stdout
    world.settings(preset="deepseek")
    assert "deepseek" in world.cli("run", "go", status=2).stderr
    assert len(world.model.calls) == 4


def test_other_provider_keys_restart_an_idle_engine_and_never_a_busy_one_unasked(world):
    world.run("go")
    first = world.engine().pid
    world.env["OPENAI_API_KEY"] = "another"
    world.scripts["*"] = [Step("On ", chunks=10**6, delay=0.02)]
    world.start("go")
    assert world.engine().pid != first
    world.env["OPENAI_API_KEY"] = "a third"
    assert "other provider keys" in world.cli("run", "go", status=2).stderr
    assert world.status("R2")["state"] == "running"
