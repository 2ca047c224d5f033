"""A tiny server, its question files, and a stand-in that answers them only by looking."""

from pathlib import Path

from tests.support.mcp_servers import tool
from tests.support.model_api import call

CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi", "Japan": "Tokyo"}
TOOLS = [
    tool("capital", "A country's capital.", country="string"),
    tool("rename", "Rename a city.", read_only=False, city="string"),
]


def stock(server, capitals=CAPITALS, **options):
    handlers = {"capital": lambda country: {"city": capitals[country]}, "rename": "renamed"}
    return server.reset(TOOLS, handlers, **options)


def write_quiz(name="quiz.xml", answers=CAPITALS, *, proofs=False):
    def pair(country, city):
        look = f'<call tool="capital" as="found">{{"country": "{country}"}}</call>'
        proof = f"<proof>{look}<derive>found.city</derive></proof>" * proofs
        return f"<qa_pair><question>Capital of {country}</question><answer>{city}</answer>{proof}</qa_pair>"

    pairs = "\n".join(pair(*each) for each in answers.items())
    Path(name).write_text(f"<evaluation>\n{pairs}\n</evaluation>\n")
    return name


def looks_it_up(turn):
    if not turn.results:
        return call("capital", country=turn.prompt.split()[-1])
    city = turn.results[-1].data["city"]
    return f"<summary>Asked once.</summary><feedback>capital is clear.</feedback><response>{city}</response>"
