"""Ask the user to approve a call, by elicitation, on every protocol revision."""

from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from mcp_qa_eval.demo.errors import ToolError

# From this revision on, a server asks by returning the question, and the client repeats the call.
ASKS_BY_RESULT = "2026-07-28"
KEY = "approval"
NO_FIELDS = {"type": "object", "properties": {}}


async def ask_approval(
    context: ServerRequestContext[Any], call: types.CallToolRequestParams, question: str
) -> types.InputRequiredResult | None:
    """Return a result to send while the question is open, or None when the call may go ahead."""
    if not _shows_forms(context.session.client_capabilities):
        return None
    answer: object
    if context.protocol_version < ASKS_BY_RESULT:
        answer = await context.session.elicit_form(question, NO_FIELDS, context.request_id)
    elif (answer := (call.input_responses or {}).get(KEY)) is None:
        form = types.ElicitRequestFormParams(message=question, requested_schema=NO_FIELDS)
        return types.InputRequiredResult(input_requests={KEY: types.ElicitRequest(params=form)})
    if isinstance(answer, types.ElicitResult) and answer.action == "accept":
        return None
    raise ToolError(
        f"The user declined, so nothing was deleted. The question was: {question} "
        f"Call {call.name} again only if the user asks."
    )


def _shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    offer = capabilities.elicitation if capabilities else None
    return offer is not None and (offer.form is not None or offer.url is None)
