from skillseam.conversations.live import LiveEvents
from skillseam.protocol.events import ConversationsChanged, Delta


async def test_changes_to_the_list_wait_as_one_and_a_later_one_still_comes():
    live, changed = LiveEvents(), ConversationsChanged()
    with live.subscribe("topic") as reader:
        for event in (changed, Delta(text="a"), *[changed] * 500, Delta(text="b")):
            live.publish("topic", event)
        assert [await reader.get() for _ in range(3)] == [changed, Delta(text="a"), Delta(text="b")]
        live.publish("topic", changed)
        reader.reset()
        live.publish("topic", changed)
        assert await reader.get() == changed
