"""A library that answers in Markdown, and a model that plays each of the parts."""

import re
from pathlib import Path

from tests.support.cli import cli
from tests.support.mcp_servers import Raw, tool
from tests.support.model_api import call

MEMBERS = {"Ada": "K-1", "Bert": "K-2", "Cleo": "K-3", "Dov": "K-4", "Edda": "K-5", "Finn": "K-6"}
BOOKS = ["Dune", "Emma", "Ulysses", "Beloved", "Walden", "Ivanhoe", "Solaris"]
LOANS = [
    (card, BOOKS[(n + number) % 7], "returned" if n % 4 == 3 else "open", f"${n}.50")
    for number, card in enumerate(MEMBERS.values())
    for n in range(number + 10)
]
FILE = Path("q.xml")


def text(words):
    return Raw(content=[{"type": "text", "text": words}], structuredContent={"result": words})


def find_member(name):
    return text(
        f"**Card:** {MEMBERS[name]}\n**Password:** opensesame{len(name)}" if name in MEMBERS else "No results"
    )


def list_loans(card, state="open"):
    rows = [
        "| " + " | ".join(loan[1:]) + " |" for loan in LOANS if loan[0] == card and state in (loan[2], "all")
    ]
    return text("\n".join(["| Book | State | Fee |", "|---|---|---|", *rows]) if rows else "No results")


def proof(name, derive="length(table(loans))"):
    return f"""<proof>
      <call tool="find_member" as="who">{{"name": "{name}"}}</call>
      <call tool="list_loans" as="loans">{{"state": "all"}}<arg name="card">field(who, 'Card')</arg></call>
      <derive>{derive}</derive>
    </proof>"""


def question(name):
    return f"How many books has {name} ever borrowed?"


def loans_of(name):
    return str(10 + list(MEMBERS).index(name))


def name_in(prompt):
    return next(name for name in MEMBERS if name in prompt)


def counts_loans(turn, **arguments):
    """Two calls, and the number of rows."""
    if not turn.results:
        return call("find_member", name=name_in(turn.prompt))
    if len(turn.results) == 1:
        card = re.search(r"K-\d", turn.results[0].text)[0]
        return call("list_loans", card=card, **({"state": "all"} | arguments))
    return f"<response>{turn.results[-1].text.count('$')}</response>"


def in_turn(*replies):
    """One reply a step, in each conversation."""
    return lambda turn: replies[turn.step] if turn.step < len(replies) else "That is all."


class Library:
    def __init__(self, server, play):
        self.server = server
        self.serve()
        self.write = lambda turn: call("submit_proof", proof=proof(name_in(turn.prompt)))
        self.answer = counts_loans
        self.api = play(lambda turn: (self.write if self.is_writer(turn) else self.answer)(turn))

    def serve(self, description="Lists a member's loans.", **handlers):
        tools = [
            tool("find_member", "Finds a member.", name="string"),
            tool("list_loans", description, card="string", state="string"),
            tool("waive_fees", read_only=False, card="string"),
        ]
        self.server.reset(
            tools, {"find_member": find_member, "list_loans": list_loans, "waive_fees": "Done."} | handlers
        )

    @staticmethod
    def is_writer(turn):
        return any(name.startswith("submit_") for name in turn.tools)

    @property
    def writer_turns(self):
        return list(filter(self.is_writer, self.api.turns))

    def ask(self, *names, **answers):
        answers = {name: loans_of(name) for name in names} | answers
        pairs = (
            f"  <qa_pair>\n    <question>{question(name)}</question>\n"
            f"    <answer>{answer}</answer>\n  </qa_pair>\n"
            for name, answer in answers.items()
        )
        FILE.write_text(f"<!-- Ours. -->\n<evaluation>\n{''.join(pairs)}</evaluation>\n")
        return FILE.read_bytes()

    def command(self, name, *flags, file=FILE, **options):
        return cli(name, file, "--url", self.server.url, *flags, **options)


def statuses(outcome):
    return [each["status"] for each in outcome.json["questions"]]
