"""What a stand-in's policy sees and says, whichever API format carried it."""

import functools
import json
import re
from dataclasses import dataclass, field

KEY = "stand-in-key-0123456789"

DROP = object()
DROP_MIDWAY = object()
ERROR_MIDWAY = object()
HTML = object()
TORN_JSON = object()


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str


@dataclass(frozen=True)
class Say:
    text: str
    calls: tuple
    stop: str | None


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    schema: dict


@dataclass(frozen=True)
class Result:
    name: str
    arguments: dict
    text: str
    is_error: bool = False
    images: tuple = ()

    @property
    def data(self):
        return json.loads(self.text)


@dataclass
class Turn:
    model: str
    system: str
    prompt: str
    tools: dict
    """Each `OfferedTool`, by its name."""
    results: list = field(default_factory=list)
    step: int = 0
    """How many replies came before."""
    effort: str | None = None


class Refusal(Exception):
    def __init__(self, status, message, code=None, headers=None):
        self.status, self.message, self.code, self.headers = status, message, code, headers


def call(name, /, **arguments):
    return Call(name, arguments)


def say(text="", *calls, stop=None):
    """`stop` is one of Anthropic's stop reasons; the other formats translate it."""
    return Say(text, calls, stop)


def status(code, message="The stand-in was told to fail", *, retry_after=0, error_code=None):
    """By default it asks for no wait, so that tests are quick."""
    return Refusal(code, message, error_code, {} if retry_after is None else {"retry-after": retry_after})


SPEND_LIMIT = status(429, "You have used this month's allowance", error_code="enforced_spend_limit_reached")


def require(condition, message):
    if not condition:
        raise Refusal(400, message)


def require_only(found, allowed, where=""):
    for key in found:
        require(key in allowed, f"{where}{key}: Extra inputs are not permitted")


def require_bearer(headers, key):
    given = headers.get("authorization", "").removeprefix("Bearer ")
    if not given or given != (key or given):
        raise Refusal(401, f"Invalid key: {given}")


def offered(tools, longest=64):
    """Check (name, description, schema) triples as the strictest API does."""
    _check_tools(json.dumps(tools), longest)
    return {name: OfferedTool(name, description, schema) for name, description, schema in tools}


@functools.lru_cache(maxsize=64)
def _check_tools(text, longest):
    from jsonschema import Draft202012Validator
    from jsonschema_specifications import REGISTRY

    vocabularies = [uri for uri in REGISTRY if "2020-12" in uri]
    standard = {key for uri in vocabularies for key in REGISTRY.contents(uri).get("properties", ())}
    tools = json.loads(text)
    require(len({name for name, _, _ in tools}) == len(tools), "tools: Tool names must be unique")
    for index, (name, _, schema) in enumerate(tools):
        where = f"tools.{index}"
        require(
            re.fullmatch(rf"[a-zA-Z0-9_-]{{1,{longest}}}", name), f"{where}.name: String should match pattern"
        )
        require(schema.get("type") == "object", f"{where}.input_schema.type: Input should be 'object'")
        require(
            not {"oneOf", "anyOf", "allOf"} & set(schema), f"{where}.input_schema: union at the top level"
        )
        valid = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
        require(valid, f"{where}.input_schema: JSON schema is invalid. It must match draft 2020-12")
        for node in subschemas(schema):
            require_only(node, standard, f"{where}.input_schema.")
            require(_resolves(schema, node.get("$ref", "#")), f"{where}.input_schema: unresolved $ref")
            for key in node.get("properties", ()):
                require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"{where}.input_schema: bad property key")


def subschemas(schema):
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        yield schema
        for child in DRAFT202012.subresources_of(schema):
            yield from subschemas(child)


def _resolves(schema, reference):
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
    except Unresolvable:
        return False
    return True
