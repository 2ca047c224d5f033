import genai_prices
import pytest

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.trial import Usage
from mcp_qa_eval.models.api_model import require_price
from mcp_qa_eval.models.routes import pricing_for, route_to
from tests.models.talk import BEDROCK, CHAT, CLAUDE, RESPONSES, VERTEX, ask


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        (CLAUDE, "anthropic"),
        ("claude-haiku-5-5", "anthropic"),
        (BEDROCK, "aws"),
        (VERTEX, "google"),
        (RESPONSES, "openai"),
    ],
)
@pytest.mark.parametrize("prompt", [5000, 100_000, 100_001, 300_000])
def test_agrees_with_the_library_in_every_tier(name, provider, prompt):
    route = route_to(name, ModelSettings())
    usage = Usage(input=prompt - 3000, output=700, cache_read=2000, cache_write=1000)
    theirs = genai_prices.Usage(
        input_tokens=prompt, output_tokens=700, cache_read_tokens=2000, cache_write_tokens=1000
    )
    expected = genai_prices.calc_price(theirs, route.model, provider_id=provider).total_price
    assert pricing_for(route, ModelSettings()).dollars(usage) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    "name", ["claude-unheard-of", CHAT, "llama3", "anthropic:smol", "openai:gpt-oss-20b"]
)
def test_unlisted_and_local_models_have_no_price(name):
    with pytest.raises(SetupError, match="is unknown"):
        require_price(name, ModelSettings(base_url="http://127.0.0.1:9/v1"))


@pytest.mark.parametrize("key", [CHAT, "qwen3:8b"])
def test_the_config_sets_a_price_by_either_name(key):
    settings = ModelSettings(prices={key: {"input": 1, "output": 10, "cache_read": 0}})
    usage = Usage(input=10**6, output=10**6, cache_read=10**6, cache_write=10**6)
    assert pricing_for(route_to(CHAT, settings), settings).dollars(usage) == 12


@pytest.mark.anyio
async def test_each_reply_carries_its_cost_or_none(stand_in):
    stand_in()
    assert (await ask(CLAUDE)).usage.dollars > 0
    assert (await ask("claude-unheard-of")).usage.dollars is None
    usage = (await ask(CLAUDE, prices={CLAUDE: {"input": 0, "output": 10**6}})).usage
    assert usage.dollars == usage.output
