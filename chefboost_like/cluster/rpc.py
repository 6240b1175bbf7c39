"""One call to many Dask actors at once, straight to their workers.

Only this file uses Dask's internals, and pyproject.toml bounds Dask's version for its sake.
A tree takes over 30 round trips. With two workers, the public `Actor` costs the client 1.4 times
the processor time for each, and 2.4 times by its default route through the scheduler. It also
never answers if the worker has forgotten the actor.
"""

import asyncio
from collections.abc import Sequence

from distributed import Client, Future

type Actor = tuple[str, Future]  # its worker's address, and the future that keeps it alive

_CHECK_SECONDS = 1.0  # between checks that a slow answer can still come


def call_actors(
    client: Client, actors: Sequence[Actor], method: str, message: bytes, *, inline: bool
) -> list[bytes]:
    """Each actor's answer, or an OSError if one is gone. `inline` runs on the workers' loops."""

    async def call(address: str, future: Future) -> bytes:
        try:
            reply = await client.rpc(address).actor_execute(
                actor=future.key,
                function=method,
                args=[message],
                kwargs={"separate_thread": not inline},
            )
            if reply["status"] != "OK":
                raise reply["exception"]
        except (KeyError, RuntimeError) as error:  # its worker forgot it, or is closing
            raise ConnectionError("an actor is gone") from error
        return reply["result"]

    async def check_workers() -> None:
        """Left alone, Dask would try a closed worker's port until its timeout."""
        workers = await client.nthreads(asynchronous=True) if client.status == "running" else {}
        if any(address not in workers for address, _ in actors):
            raise ConnectionError("an actor's worker is gone")

    async def call_all() -> list[bytes]:
        calls = asyncio.gather(*(call(*actor) for actor in actors))
        try:
            while True:
                await asyncio.wait([calls], timeout=_CHECK_SECONDS)
                if calls.done():
                    return calls.result()
                await check_workers()
        finally:
            calls.cancel()
            calls.add_done_callback(asyncio.Future.exception)  # or asyncio logs it as unread

    return client.sync(call_all)
