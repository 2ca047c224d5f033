import base64
import io

import anyio
import PIL.Image

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.tools import Exchange, Image, Tool, ToolResult
from mcp_qa_eval.core.trial import Conversation, Step
from mcp_qa_eval.models.api_model import open_model

CLAUDE = "claude-sonnet-5-5"
BEDROCK = "bedrock:us.anthropic.claude-sonnet-4-6"
VERTEX = "vertex:claude-sonnet-4-6"
RESPONSES = "openai:gpt-5"
CHAT = "ollama:qwen3:8b"
EACH_FORMAT = [CLAUDE, RESPONSES, CHAT]
EACH_PROVIDER = [*EACH_FORMAT, BEDROCK, VERTEX]

SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}
TOOLS = (Tool(name="find", description="Finds.", input_schema=SCHEMA),)
QUESTION = Conversation("Be brief.", TOOLS, "What?")


def opened(name, concurrency=10, **settings):
    return open_model(name, ModelSettings(**settings), concurrency=concurrency)


async def ask(name, conversation=QUESTION, **settings):
    async with opened(name, **settings) as model:
        return await model.reply(conversation)


async def converse(model, prompt="What?", tools=TOOLS, result=None):
    """The tool loop, with the same result for every call. Returns each reply."""
    result = result or ToolResult(text="found")
    replies, steps = [], ()
    while not replies or replies[-1].calls:
        replies.append(reply := await model.reply(Conversation("Be brief.", tools, prompt, steps)))
        exchanges = tuple(Exchange(call=call, result=result) for call in reply.calls)
        steps += (Step(text=reply.text, exchanges=exchanges, state=reply.state),)
    return replies


async def together(*jobs):
    """Each job's result, or its error."""
    outcomes = [None] * len(jobs)

    async def run(index):
        try:
            outcomes[index] = await jobs[index]
        except Exception as error:
            outcomes[index] = error

    async with anyio.create_task_group() as group:
        for index in range(len(jobs)):
            group.start_soon(run, index)
    return outcomes


def image(data, media_type="image/png"):
    return Image(media_type=media_type, base64=base64.b64encode(data).decode())


def picture(kind, width=1, height=1, **options):
    saved = io.BytesIO()
    PIL.Image.new("RGB", (width, height)).save(saved, kind, **options)
    return saved.getvalue()


def png(padding=0):
    return picture("png") + bytes(padding)
