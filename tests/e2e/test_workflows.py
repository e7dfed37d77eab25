import threading

from world import Step, done, endless, report, until

THREE = {"fast": "mock/c", "standard": "mock/b", "deep": "mock/a"}
APPROVE = report(verdict="APPROVE", summary="Fine.")


def by_report(world, **answers):
    """Answers by a field of the report that is due: a step, a list for its turn, or a function."""

    def pick(call):
        fields = call.tools["report"]["properties"]
        call.script = next(name for name in answers if name in fields)
        answer = answers[call.script]
        if isinstance(answer, list):
            return answer[min(len(world.model.of(call.script)), len(answer)) - 1]
        return answer(call) if callable(answer) else answer

    world.settings(models=THREE)
    world.model.calls.clear()  # a world is costly, so one serves several stories
    world.scripts["*"] = pick


def heard(world, script):
    return [call.said("user")[-1] for call in world.model.of(script)]


SUMMARY = report(
    answer="Bucket.", agreement=[], disagreements=["B wants a window"], confidence="low"
)


def test_a_council_sits_at_once_keeps_the_dissent_and_goes_on_while_two_remain(world):
    everyone = threading.Barrier(3, timeout=60)

    def opinion(call):
        everyone.wait()
        return report(answer=f"As mock/{call.model} I say {call.model * 3}")

    by_report(world, confidence=SUMMARY, answer=opinion)
    run = world.json("council", "Which?")
    assert sorted(seat["model"] for seat in run["result"]["seats"]) == sorted(THREE.values())
    assert run["result"]["disagreements"] == ["B wants a window"]
    (summed,) = heard(world, "confidence")
    assert "mock/" not in summed and all(name * 3 in summed for name in "abc")
    outcome, document = world.ask("Result", run="R1"), world.read(run["saved"])
    assert outcome["markdown"] == document and document.startswith("# Which?\n\nBucket.")
    assert outcome["prose"].startswith("Bucket.") and "B wants a window" in outcome["prose"]
    assert "I say aaa" in document and "I say" not in outcome["prose"]

    failing = {"c"}
    by_report(
        world,
        confidence=SUMMARY,
        answer=lambda call: (
            Step("Bad key", status=401) if call.model in failing else report(answer="A")
        ),
    )
    for cause, models in (("two to five", ["mock/b"]), ("twice", ["mock/b", "mock/b"])):
        flags = [word for model in models for word in ("--model", model)]
        assert cause in world.cli("council", "Which?", *flags, status=2).stderr
    assert not world.model.calls
    (failure,) = world.json("council", "Which?")["result"]["failed"]
    assert "mock/c" in failure and "Bad key" in failure
    failing.add("b")
    assert "fewer than two" in world.json("council", "Which?", status=1)["reason"]

    by_report(
        world,
        confidence=SUMMARY,
        answer=lambda call: endless() if call.model == "c" else report(answer="A"),
    )
    run = world.json("council", "Which?", "--detach")["id"]
    until(lambda: [x["state"] for x in world.status(run)["lanes"]].count("done") == 2)
    slow = next(x["id"] for x in world.status(run)["lanes"] if x["state"] != "done")
    world.cli("stop", run)
    world.cli("stop", slow, "--give-up")
    assert world.status(run)["state"] == "stopped" and not heard(world, "confidence")
    world.cli("shutdown")
    (failure,) = world.json("resume", run)["result"]["failed"]
    assert "given up" in failure and len(world.model.of("answer")) <= 3


def debating(world, *rulings):
    def case(call):
        own = call.said("user")[0].partition("case for: ")[2][0]
        attacks = [
            {"option": other, "text": f"{own} hits {other}"} for other in "XYZ" if other != own
        ]
        return report(case=f"{own} is best", attacks=attacks)

    framed = [report(options=options, facts="F") for options in (["X", "x"], ["X", "Y"])]
    by_report(world, facts=framed, attacks=case, decision=list(rulings))


def test_a_close_debate_hears_a_missing_option_and_a_rebuttal_and_needs_evidence(world):
    close = report(decision="winner", option="Z", close=True)
    debating(world, report(decision="missing_option", option="Z"), close)
    run = world.json("debate", "X or Y?")
    assert (run["result"]["option"], run["result"]["options"]) == ("Z", ["X", "Y", "Z"])
    assert len({call.model for call in world.model.of("attacks")}) == 3
    rebuttals = [text for text in heard(world, "attacks") if "Attacks on your" in text]
    assert len(rebuttals) == 3 and len(world.model.of("decision")) == 3
    assert all(
        len({line[-1] for line in text.splitlines() if "hits" in line}) == 1 for text in rebuttals
    )

    debating(world, report(decision="missing_evidence", reasons=["No benchmark"]))
    result = world.json("debate", "X or Y?", status=1)["result"]
    assert (result["decision"], result["reasons"]) == ("missing_evidence", ["No benchmark"])


def test_a_design_that_is_agreed_becomes_a_plan_and_three_rounds_are_the_most(world):
    planned = report(title="From the design", tasks=[{"title": "Build it"}])
    by_report(world, design=report(design="Use a queue", agree=True), tasks=planned)
    world.cli("answer", world.json("design", "Jobs", status=3)["inbox"][0]["id"], "accept")
    assert world.wait("done")["result"]["rounds"] == 2
    world.cli("answer", "R1", "plan")
    world.wait("done", "R2")
    assert "Use a queue" in heard(world, "tasks")[0]

    by_report(world, design=lambda call: report(design=f"Way {call.model}", differences=["All"]))
    (asked,) = world.json("design", "Jobs", "--yes", status=3)["inbox"]
    assert len(world.model.calls) == 6
    world.cli("answer", asked["id"], "B")
    run = world.wait("done", "R3")
    assert run["result"]["design"] == f"Way {run['lanes'][1]['model'][-1]}"
    assert not run["result"]["agreed"]


def test_debug_finds_the_cause_then_a_failing_test_then_the_fix(world):
    debugged(world, one_fails=False)
    (world.project / "fixed").unlink()
    debugged(world, one_fails=True)


def debugged(world, one_fails):
    def cause(call):
        if one_fails and call.model == "b":
            return Step("No quota", status=401)
        return report(cause=f"cause {call.model}", evidence="seen", logging="print x")

    def work(call):
        asked = call.said("user")[-1]
        fixing = "Now fix" in asked and call.messages[-1][0] == "user"
        return Step("", [world.write("fixed")]) if fixing else done()

    compared = [report(cause="?", same=False, probe="Try it"), report(cause="the cause", same=True)]
    tests = [report(command="true"), report(command="test -f fixed")]
    by_report(world, evidence=cause, same=compared, command=tests, findings=APPROVE, status=work)
    result = world.json("debug", "It crashes")["result"]
    assert (result["fixed"], result["test"], result["agreed"]) == (
        True,
        "test -f fixed",
        not one_fails,
    )
    assert (len(result["failed"]), result["independent"]) == (one_fails, not one_fails)
    assert len(world.model.of("evidence")) == (2 if one_fails else 4)
    assert ("print x" in heard(world, "status")[0]) != one_fails
    assert "+++ b/fixed" in heard(world, "findings")[0]


def test_deepwork_closes_each_phase_and_resumes_where_the_reviews_ran_out(world):
    strict = {"two"}

    def plan(call):
        name = "one" if "Phase P1" in call.said("user")[0] else "two"
        return report(
            title=name, tasks=[{"title": name, "files": [name], "verify": f"test -s {name}"}]
        )

    def work(call):
        return done() if call.turn else Step("", [world.write(call.said("user")[0].split()[2])])

    def gate(call):
        harsh = any(f"+++ b/{name}" in call.said("user")[0] for name in strict)
        return report(verdict="NEEDS_FIXES", summary="No.") if harsh else APPROVE

    phases = [{"title": name, "goal": name} for name in ("First", "Second")]
    name = "b" * 48
    world.put(f".bu-zhen/deepwork/{name}.md", "- [ ] P1 Other work of the same title\n")
    by_report(
        world, phases=report(title=name, phases=phases), tasks=plan, findings=gate, status=work
    )
    (asked,) = world.json("deepwork", "Do much", "--model", "mock/c", status=3)["inbox"]
    assert len(world.model.of("findings")) == 1 + 3
    assert {call.model for call in world.model.of("tasks")} == {"c"}
    world.cli("answer", asked["id"], "fail")
    assert world.wait("failed")["result"]["phases"] == {"P1": "done", "P2": "failed"}
    strict.clear()
    assert world.json("deepwork", f"{name}-2")["result"]["phases"] == {"P1": "done", "P2": "done"}
    assert (len(world.model.of("phases")), len(world.model.of("tasks"))) == (1, 3)
    assert world.read(f".bu-zhen/deepwork/{name}-2.md").count("[x]") == 2


def test_research_writes_its_one_document_and_cannot_report_without_it(world):
    found = report(findings=["F"], sources=["S"], counter_evidence=[], confidence="low")
    document = "docs/dev/research/限流-ways.md"
    by_report(
        world, sources=[found, Step("", [world.write("src/x.py"), world.write(document)]), found]
    )
    assert world.json("research", "限流 ways")["result"]["document"] == document
    assert world.read(document) and not world.read("src/x.py")
    assert "not written yet" in world.told()[0] and "webfetch" in world.model.calls[0].tools
    by_report(world, sources=found)
    assert "could not be accepted" in world.json("research", "限流 ways", status=1)["reason"]
    assert "限流-ways-2.md is not written yet" in world.told()[0]


def test_a_claim_is_no_better_than_its_evidence_and_its_lane_falls_back_in_its_tier(world):
    def evidence(call):
        command = "test -f README.md" if "true claim" in call.said("user")[0] else "false"
        probes = [{"command": text, "shows": "It"} for text in (command, "echo $((6 * 7))")]
        return (
            Step("No quota", status=401) if call.model == "a" else report(claim="C", probes=probes)
        )

    for claim, verdict, status in (("true claim", "established", 0), ("other", "limited", 1)):
        by_report(world, probes=evidence, reasons=report(verdict="established", reasons="R"))
        world.settings(models={"deep": ["mock/a", "mock/b"]})
        assert world.json("verify", claim, status=status)["result"]["verdict"] == verdict
        assert "\n42" in heard(world, "reasons")[0]


def test_a_second_codemap_asks_about_the_changed_folder_and_its_parents_only(world):
    for folder in ("src", "src/a", "src/b", "lib"):
        for n in range(6):
            world.put(f"{folder}/m{n}.py", f"x = {n}\n")
    failing = {"lib"}

    def mapped(call):
        folder = call.said("user")[0].split("`")[1]
        return Step("No report.") if folder in failing else report(purpose=f"About {folder}")

    by_report(world, purpose=mapped)
    first = world.json("codemap", status=1)
    assert (first["token_budget"], len(first["result"]["described"])) == (100_000, 5)
    failing.clear()
    assert world.json("codemap")["result"]["described"] == ["lib"]
    world.put("src/a/m0.py", "x = 'changed'\n")
    del world.model.calls[:]
    run = world.json("codemap")
    assert [text.split("`")[1] for text in heard(world, "purpose")] == ["src/a", "src", "."]
    assert "About src/b" in world.read(run["saved"]) and not world.read("AGENTS.md")
    world.cli("answer", run["id"], "pointer")
    until(lambda: "codemap" in (world.read("AGENTS.md") or ""))


def test_reflect_writes_only_what_the_user_accepts(world):
    assert "nothing repeats" in world.cli("reflect", status=2).stderr
    world.run("bump the version")
    world.run("bump the version again")
    agent = "---\ndescription: Bumps\nmode: write\n---\nBump the version."
    ideas = [
        {"kind": kind, "name": "bumper", "content": content, "evidence": ["R1", "R2"]}
        for kind, content in (("agent", agent), ("rule", "Bump last."))
    ]
    twice = report(summary="Versions.", proposals=[ideas[0]] * 2)
    by_report(world, proposals=[twice, report(summary="Versions.", proposals=ideas)])
    (asked,) = world.json("reflect", status=3)["inbox"]
    assert "bump the version again" in heard(world, "proposals")[0]
    assert "Two proposals are named bumper" in world.told()[0]
    assert not world.read(".bu-zhen/agents/bumper.md")
    world.cli("answer", asked["id"], "accept")
    second = until(lambda: [i for i in world.status("R3")["inbox"] if "rule" in i["text"]])
    world.cli("answer", second[0]["id"], "skip")
    world.wait("done", "R3")
    assert world.read(".bu-zhen/agents/bumper.md") and not world.read("AGENTS.md")


def test_no_default_fallback_or_seat_reaches_a_provider_that_was_not_chosen(world):
    providers = world.config["provider"] | {"other": world.model.provider({"x": {}, "y": {}})}
    world.configure(provider=providers, enabled_providers=["mock", "other"])
    world.put("a.txt", "changed")
    world.scripts["*"] = lambda call: Step("No quota", status=401)
    world.cli("council", "Which?", status=2)
    for words in (["run", "x"], ["review"], ["design", "x"], ["debug", "x"], ["plan", "x"]):
        world.cli(*words, status=None)
    assert len(world.model.calls) >= 6 and {call.model for call in world.model.calls} == {"a"}


def test_pictures_go_to_the_observer_for_a_model_that_cannot_see(world):
    def sees(*kinds):
        return {"modalities": {"input": ["text", *kinds], "output": ["text"]}}

    world.configure(
        provider={"mock": world.model.provider({"a": sees(), "v": sees("image", "pdf")})}
    )
    pixel = (
        "89504e470d0a1a0a0000000d4948445200000001000000010806000000"
        "1f15c4890000000d4944415478da63f8cfc0f01f00050001ff56c72f0d0000000049454e44ae426082"
    )
    flags = ["--attach", world.put("shot.png", bytes.fromhex(pixel))]
    flags += ["--attach", world.put("spec.pdf", b"%PDF-1.4\n%%EOF\n")]
    assert "models.vision" in world.cli("run", "Copy this", *flags, status=2).stderr
    world.settings(models={"vision": "mock/v"})
    world.scripts["*"] = lambda call: done("A red dot") if call.model == "v" else Step("Copied.")
    world.run("Copy this", *flags)
    seen, blind = world.model.calls
    assert "image/png" in str(seen.body) and "application/pdf" in str(seen.body)
    assert "A red dot" in blind.said("user")[0] and "base64" not in str(blind.body)
