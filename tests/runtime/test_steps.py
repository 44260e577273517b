"""Passes that take several steps or rounds. They need no cluster: `render` runs the same pass."""

from kubebus_engine import Conflict, with_metadata
from kubebus_engine.manifests.files import Document
from kubebus_runtime import Attempt, Condition, Create, Delete, Halt, On, Outcome, Patch, Root, Worker
from kubebus_runtime.offline.render import render
from kubebus_runtime.testing import Harness
from tests.runtime.mirror import CONFIG_MAP, Mirror
from tests.runtime.mirror import worker as mirror_worker
from tests.support.mirrors import config_map, mirror


async def rendered(reconcile):
    return await render([Worker("steps", [Root(Mirror, reconcile)])], [Document(mirror("default"), "m.yaml", 1)])


async def test_each_step_reads_what_the_step_before_wrote():
    async def reconcile(root, reader):
        yield config_map("default", "first", word="one")
        first = await reader.require(CONFIG_MAP, "first")
        yield Outcome([config_map("default", "second", word=first["data"]["word"] + " two")], notes=["halfway"])
        yield Outcome(condition=Condition.stalled("Last", "the last outcome counts"))

    result = await rendered(reconcile)

    assert [each["data"]["word"] for each in result.objects] == ["one", "one two"]
    assert result.notes == ["Mirror default/m: halfway"]
    assert result.problems == ["m.yaml:1: Mirror default/m: the last outcome counts"]


async def test_a_halt_keeps_the_earlier_steps_and_skips_the_later_ones():
    async def reconcile(root, reader):
        yield config_map("default", "first")
        if await reader.get(CONFIG_MAP, "input") is None:
            raise Halt(Condition.waiting("NoInput", "there is no input"))
        yield Delete(await reader.require(CONFIG_MAP, "first"))

    result = await rendered(reconcile)

    assert [each["metadata"]["name"] for each in result.objects] == ["first"]
    assert result.problems == ["m.yaml:1: Mirror default/m: there is no input"]


async def test_steps_clean_up_as_soon_as_a_write_fails():
    events = []

    async def reconcile(root, reader):
        events.append("start")
        try:
            yield "neither a write nor a manifest"
        finally:
            events.append("clean-up")

    result = await rendered(reconcile)

    assert "neither a write nor a manifest" in result.problems[0]
    assert events == ["start", "clean-up"] * (len(events) // 2)


async def test_steps_may_yield_steps_and_catch_what_those_raise():
    async def first_and_halt():
        yield config_map("default", "first")
        raise Halt(Condition.waiting("NoInput", "caught"))

    async def reconcile(root, reader):
        try:
            yield first_and_halt()
        except Halt as halt:
            yield config_map("default", "second", word=halt.condition.message)

    result = await rendered(reconcile)

    assert [each["metadata"]["name"] for each in result.objects] == ["first", "second"]
    assert (result.objects[1]["data"], result.problems) == ({"word": "caught"}, [])


async def test_an_attempt_gives_the_object_or_raises_the_refusal_where_it_was_yielded():
    async def reconcile(root, reader):
        found = await reader.get(CONFIG_MAP, "made")
        made = found or (yield Attempt(On(None, Create(config_map("default", "made", word="one")))))
        stale = with_metadata(made, resourceVersion="999")
        try:
            yield Attempt(On(None, Patch(stale, {"data": {"word": "two"}})))
        except Conflict:
            yield Outcome(condition=Condition.stalled("Outdated", f"it still says {made['data']['word']}"))

    assert (await rendered(reconcile)).problems == ["m.yaml:1: Mirror default/m: it still says one"]


def test_a_status_is_read_when_the_pass_ends_even_if_it_halts():
    async def reconcile(root, reader):
        yield Outcome(status=(status := {"step": "begun"}))
        status["step"] = "halted"
        raise Halt(Condition.waiting("NoInput", "there is no input"))

    harness = Harness(Worker("steps", [Root(Mirror, reconcile)]))
    harness.apply(mirror("default"))
    assert harness.run().get(Mirror.KIND, "m")["status"]["step"] == "halted"


async def test_render_follows_a_long_chain_of_roots_to_its_end():
    # Each root waits for the next one's child, so a round gets only one link further.
    chain = [mirror("default", f"m{number:02}", source=f"m{number + 1:02}-copy") for number in range(30)]
    documents = [Document(each, "chain.yaml", 1) for each in (*chain, config_map("default", "m30-copy", word="end"))]

    result = await render([mirror_worker], documents)

    assert (result.problems, [each["data"] for each in result.objects]) == ([], [{"word": "end"}] * 30)


async def test_render_names_a_root_that_never_settles():
    async def reconcile(root, reader):
        counter = await reader.get(CONFIG_MAP, "counter")
        count = str(int(counter["data"]["count"]) + 1 if counter else 0)
        return Outcome([config_map("default", "counter", count=count)], requeue_after=0)

    (problem,) = (await rendered(reconcile)).problems

    assert problem.startswith("Mirror default/m: still changing objects after")
