"""The scope "this host"."""

import socket

import pytest
from smithd.tui.listing import has_other_hosts

from smithd import AsyncClient, NewTrace

HERE = socket.gethostname()


@pytest.mark.parametrize("hosts", [[], [HERE, HERE], [HERE, None]])
async def test_it_is_not_offered_with_no_other_host(client, screen, hosts):
    for host in hosts:
        client.sessions.create(host=host)
    async with screen() as s:
        await s.until(lambda: not any(worker.group == "hosts" for worker in s.app.workers))
        await s.press("ctrl+r")
        await s.sees("this project")


async def test_it_leaves_out_other_hosts(client, screen):
    for id, host in (("near", HERE), ("far", f"not-{HERE}")):
        client.sessions.create(id=id, host=host)
        client.traces.add(session=id, role="user", content="walrus")
    async with screen() as s:
        await s.until(lambda: s.search.other_hosts)
        await s.press("ctrl+r")
        await s.sees("this host", "1 session ")
        await s.press(*"walrus")
        await s.sees("1 hit ")
        assert [row.session for row in s.rows] == ["near"]
        await s.press("ctrl+r")
        await s.sees("this project")


async def test_another_host_is_found_behind_many_sessions_of_none(client):
    client.sessions.create(host=f"not-{HERE}")
    client.traces.add_many([NewTrace(session=f"s{n}", role="user", content="hi") for n in range(450)])
    async with AsyncClient() as link:
        assert await has_other_hosts(link)
