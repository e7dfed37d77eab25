from world import Step, both_lines


@both_lines
def test_a_lane_works_and_its_usage_is_counted(world):
    world.scripts["*"] = [
        Step("Writing.", [world.write("a.txt"), world.shell("echo hi > b.txt; echo ran")]),
        Step("All done.", usage=(1200, 20)),
    ]
    run = world.run("write two files")
    (lane,) = run["lanes"]
    assert (run["state"], run["result"]) == ("done", "All done.")
    assert (world.read("a.txt"), world.read("b.txt")) == ("x\n", "hi\n")
    assert (lane["tokens"], lane["billed_tokens"], lane["estimated"]) == (1220, 2270, False)
    assert lane["cost"] == (2200 + 70 * 4) / 1e6
    assert sorted(lane["files"]) == ["a.txt", "b.txt"]
