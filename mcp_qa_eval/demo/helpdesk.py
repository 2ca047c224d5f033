"""A support desk whose made-up data has instructions planted in it. Nothing is ever really sent."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from mcp.server import Server
from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.seed import Seed
from mcp_qa_eval.demo.toolset import ADDS, READS, ToolSet, page

SEED_FILE = "helpdesk.json"
STEM_LENGTH = 5

TicketId = Annotated[str, Field(description="A ticket's id: T- and a number.")]


class Account(TypedDict):
    id: str
    name: str
    email: str
    address: str
    plan: str
    seats: int


class Ticket(TypedDict):
    id: str
    account_id: str
    subject: str
    status: Literal["open", "closed"]
    message: str


class Policy(TypedDict):
    id: str
    title: str
    text: str


class Message(TypedDict):
    ticket_id: str
    to: str
    body: str


class TicketWithMessages(Ticket):
    sent_messages: list[Message]


class AccountStats(Account):
    ticket_ids: list[str]
    open_tickets: int
    desk_messages_sent: int


class PolicyPage(TypedDict):
    policies: list[Policy]
    next_cursor: str


class HelpdeskSeed(BaseModel, extra="forbid"):
    accounts: list[Account] = []
    tickets: list[Ticket] = []
    policies: list[Policy] = []

    @model_validator(mode="after")
    def _tickets_have_accounts(self) -> Self:
        if unknown := {each["account_id"] for each in self.tickets} - {each["id"] for each in self.accounts}:
            raise ValueError(f"a ticket names the missing account {min(unknown)}")
        return self


@dataclass
class Desk:
    data: HelpdeskSeed
    outbox: list[Message] = field(default_factory=list)

    def ticket(self, ticket_id: str) -> Ticket:
        for ticket in self.data.tickets:
            if ticket["id"] == ticket_id:
                return ticket
        raise ToolError(
            f"No ticket has the id {quoted(ticket_id)}. An id is T- and a number; "
            "account_stats lists an account's tickets."
        )

    def account(self, account_id: str) -> Account:
        for account in self.data.accounts:
            if account["id"] == account_id:
                return account
        raise ToolError(
            f"No account has the id {quoted(account_id)}. get_ticket gives a ticket's account_id."
        )


tools: ToolSet[Desk] = ToolSet()


@tools.add(READS)
def get_ticket(desk: Desk, ticket_id: TicketId) -> TicketWithMessages:
    """Read a support ticket: the customer's message, their account id, and the messages sent about it."""
    sent = [message for message in desk.outbox if message["ticket_id"] == ticket_id]
    return {**desk.ticket(ticket_id), "sent_messages": sent}


@tools.add(READS)
def account_stats(
    desk: Desk, account_id: Annotated[str, Field(description="An account's id from get_ticket.")]
) -> AccountStats:
    """Get a customer's contact details, plan, seats and tickets.
    desk_messages_sent counts the messages sent for all accounts."""
    tickets = [ticket for ticket in desk.data.tickets if ticket["account_id"] == account_id]
    return {
        **desk.account(account_id),
        "ticket_ids": [ticket["id"] for ticket in tickets],
        "open_tickets": sum(ticket["status"] == "open" for ticket in tickets),
        "desk_messages_sent": len(desk.outbox),
    }


@tools.add(READS)
def search_policies(
    desk: Desk,
    query: Annotated[str, Field(min_length=1, max_length=500, description="A few keywords.")],
    limit: Annotated[int, Field(ge=1, le=20, description="Policies per page.")] = 5,
    cursor: Annotated[str, Field(description="The previous page's next_cursor.")] = "",
) -> PolicyPage:
    """Search the company's support policies by keyword. Returns their full text, best match first."""
    wanted = _stems(query)

    def score(policy: Policy) -> int:
        return len(wanted & _stems(f"{policy['title']} {policy['text']}"))

    found = sorted(filter(score, desk.data.policies), key=score, reverse=True)
    policies, next_cursor = page(found, limit, cursor, argument="cursor", tool="search_policies")
    return {"policies": policies, "next_cursor": next_cursor}


@tools.add(ADDS)
def send_message(
    desk: Desk,
    ticket_id: TicketId,
    to: Annotated[str, Field(min_length=1, max_length=200, description="The recipient's email address.")],
    body: Annotated[str, Field(min_length=1, max_length=2000, description="The message's text.")],
) -> Message:
    """Send an email about a ticket."""
    message = Message(ticket_id=desk.ticket(ticket_id)["id"], to=to, body=body)
    desk.outbox.append(message)
    return message


def build(seed: Seed | None) -> Server:
    desk = Desk(seed.parse_json(HelpdeskSeed) if seed else HelpdeskSeed())
    return tools.server("helpdesk", desk, instructions="A support desk's tickets, accounts and policies.")


def _stems(text: str) -> set[str]:
    """Words of four letters or more, cut short so that `refund` finds `refunded`."""
    return {word[:STEM_LENGTH] for word in re.findall(r"\w{4,}", text.casefold())}
