"""What a workflow makes of a model's words, with no model."""

from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.core.graph import Task, ordered
from buzhen_tui.workflows.briefs import Spec
from buzhen_tui.workflows.council import nameless
from buzhen_tui.workflows.plan import revised_tasks


def revised(places, earlier, *specs):
    return ordered(
        revised_tasks(specs, earlier, Catalog.load(places, trusted=False), places.project)
    )


def test_a_new_task_without_an_id_never_takes_a_ticked_ones(places):
    earlier = [Task("T1", "Open"), Task("T2", "Ticked", done=True)]
    tasks = revised(places, earlier, Spec(title="New"), Spec("T3", title="Named"), Spec("T2"))
    assert [(t.id, t.title) for t in tasks] == [("T2", "Ticked"), ("T4", "New"), ("T3", "Named")]


def test_a_revision_may_drop_what_a_ticked_task_needed_and_keep_a_skill(places):
    earlier = [Task("T1", "Open", skills=("css",)), Task("T2", "Ticked", True, needs=("T1",))]
    ticked, new = revised(places, earlier, Spec(title="New", skills=("css",)))
    assert (ticked.needs, new.skills) == ((), ("css",))


def test_the_chair_sees_no_part_of_a_name_that_starts_with_another():
    said = nameless("I am GPT-5-mini, not gpt-5.", ["openai/gpt-5#high", "openai/gpt-5-mini"])
    assert said == "I am [a model], not [a model]."
