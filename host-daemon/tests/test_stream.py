import asyncio
from types import SimpleNamespace

from sxmctl.api.stream import stream
from sxmctl.state.events import EVENTS_KEPT
from sxmctl.state.timeline import Timeline


def test_a_stalled_client_holds_up_nobody_and_nothing_piles_up_for_it():
    view = SimpleNamespace(model_dump_json=lambda: "{}")
    board = SimpleNamespace(timeline=Timeline(), view=lambda: view, forgotten=False)
    daemon = SimpleNamespace(stream_clients=0, closing=asyncio.Event())
    scope = {"type": "http", "app": SimpleNamespace(state=SimpleNamespace(context=daemon))}

    async def client():
        """A socket whose buffer takes one message."""
        inbox, response = asyncio.Queue(1), await stream(daemon, board)
        return inbox, asyncio.create_task(response(scope, asyncio.Event().wait, inbox.put))

    async def ids_until(inbox, last):
        ids = []
        while last not in ids[-1:]:
            if b"\nid: " in (body := (await inbox.get()).get("body", b"")):
                ids.append(int(body.split()[3]))
        return ids

    async def run():
        (stalled, first), (reading, second) = await client(), await client()
        for start in range(1, 3 * EVENTS_KEPT, EVENTS_KEPT):
            ids = [board.timeline.log.add("a", "b", "info", "").id for _ in range(EVENTS_KEPT)]
            assert await ids_until(reading, ids[-1]) == list(range(start, start + EVENTS_KEPT))
        assert len(await ids_until(stalled, ids[-1])) <= 2 * EVENTS_KEPT
        assert daemon.stream_clients == 2
        first.cancel(), second.cancel()
        await asyncio.wait([first, second])
        assert daemon.stream_clients == 0

    asyncio.run(run())
