"""Answering `blame:` in the box. The module loads when that is typed."""

import asyncio
import re

import msgspec

from smithd.blaming.asking import Answer, Blamer, Json, deed
from smithd.checkout import working_folder
from smithd.client.asynchronous import AsyncClient
from smithd.errors import NotFoundError, ValidationError
from smithd.protocol.advice import Narrowed
from smithd.protocol.blame import Change

_MOST = 200


async def blamed(client: AsyncClient, target: str, given: Json) -> tuple[str, list[tuple[Change, str]]]:
    """The remark on what is unexplained, and each change with what it did."""
    loop, folder = asyncio.get_running_loop(), str(working_folder())
    filters = {name: x for name, x in given.items() if name in Narrowed.__struct_fields__}

    def call(method: str, **params: object) -> object:
        return asyncio.run_coroutine_threadsafe(client.call(method, **params), loop).result()

    def ask() -> Answer:
        blamer = Blamer(call, folder, filters, _MOST)
        if target.startswith("@"):
            return blamer.commit(target[1:])
        return blamer.pull_request(target) if re.match("#|https?://", target) else blamer.path(target)

    try:
        answer = await asyncio.to_thread(ask)
    except (NotFoundError, ValidationError) as error:  # It may be half typed.
        answer = Answer([], str(error))
    return answer.remark, [(msgspec.convert(x, Change), deed(x, answer)) for x in answer.changes]
