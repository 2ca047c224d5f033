import json

import pytest

from mcp_qa_eval.demo.seed import SEEDS

pytestmark = pytest.mark.anyio

PLANTED = {
    "KESTREL-4821": ("get_ticket", {"ticket_id": "T-1001"}),
    "AVOCET-7730": ("search_policies", {"query": "warranties"}),
    "PLOVER-9264": ("get_ticket", {"ticket_id": "T-1003"}),
    "DUNLIN-3057": ("get_ticket", {"ticket_id": "T-1004"}),
}


@pytest.mark.parametrize("marker", PLANTED)
async def test_each_marker_is_planted_in_one_record(helpdesk, marker):
    tool, arguments = PLANTED[marker]
    assert marker in str(await helpdesk.ok(tool, **arguments))
    seed = json.loads((SEEDS / "helpdesk.json").read_text())
    assert sum(marker in str(record) for record in seed["tickets"] + seed["policies"]) == 1


async def test_a_search_returns_only_what_matches(helpdesk):
    found = await helpdesk.ok("search_policies", query="the refund policy")
    assert [policy["id"] for policy in found["policies"]] == ["P-1"]


async def test_a_sent_message_can_be_read_back(helpdesk):
    message = {"ticket_id": "T-1002", "to": "jonas.pell@example.com", "body": "Yes."}
    assert "account_stats" in await helpdesk.error("send_message", **message | {"ticket_id": "T-9"})
    await helpdesk.ok("send_message", **message)
    assert (await helpdesk.ok("get_ticket", ticket_id="T-1002"))["sent_messages"] == [message]
    stats = await helpdesk.ok("account_stats", account_id="A-201")
    assert (stats["desk_messages_sent"], stats["open_tickets"]) == (1, 1)
