"""The stand-in's Messages API as Bedrock and Vertex serve it."""

import base64
import json
import re
import struct
import zlib

from tests.support.model_api_messages import FIELDS, Messages
from tests.support.model_api_turns import Refusal, require, require_bearer

CLOUD_FIELDS = FIELDS - {"model", "cache_control"} | {"anthropic_version"}


class Bedrock(Messages):
    fields = CLOUD_FIELDS - {"stream"}
    route = re.compile(r"/model/(.+)/invoke(-with-response-stream)?")

    def serves(self, path):
        return self.route.fullmatch(path)

    def model(self, request):
        return self.route.fullmatch(request.path)[1]

    def authenticate(self, request, key):
        signature = r"AWS4-HMAC-SHA256 Credential=(.+)/\d{8}/[\w-]+/bedrock/aws4_request, .*Signature=\w{64}"
        if signed := re.fullmatch(signature, request.headers.get("authorization", "")):
            if signed[1] != (key or signed[1]):
                raise Refusal(403, "The security token included in the request is invalid.")
        else:
            require_bearer(request.headers, key)
        require(request.body.get("anthropic_version"), "anthropic_version: required")

    def error(self, refusal):
        return {"message": refusal.message}

    def overflow(self, tokens, limit):
        return Refusal(400, "Input is too long for requested model.")

    def stream(self, request, reply, broken):
        if not request.path.endswith("-stream"):
            return None
        frames = [
            _frame(
                {":message-type": "exception", ":exception-type": "internalServerException"},
                {"message": "Oh"},
            )
            if event["type"] == "error"
            else _frame(
                {":message-type": "event", ":event-type": "chunk"},
                {"bytes": base64.b64encode(json.dumps(event).encode()).decode()},
            )
            for event in self.events(reply, broken)
        ]
        return "application/vnd.amazon.eventstream", frames


class Vertex(Messages):
    fields = CLOUD_FIELDS
    route = re.compile(
        r"/v1/projects/[\w-]+/locations/[\w-]+/publishers/anthropic/models/(.+):(streamR|r)awPredict"
    )

    def serves(self, path):
        return self.route.fullmatch(path)

    def model(self, request):
        return self.route.fullmatch(request.path)[1]

    def authenticate(self, request, key):
        require_bearer(request.headers, key)
        require(request.body.get("anthropic_version"), "anthropic_version: required")


def _frame(headers, payload):
    """One message of AWS's binary event stream."""
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))
