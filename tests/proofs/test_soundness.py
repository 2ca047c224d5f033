import json

import pytest

from mcp_qa_eval.core.question import Assume, Call, Let, Proof
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.soundness import needed_calls, unsoundness
from tests.proofs.servers import Tools

pytestmark = pytest.mark.anyio

LOANS = [
    {
        "id": 100 + n,
        "card": f"K-{n % 4}",
        "city": city,
        "days": 3 * n + 1,
        "late": n % 5 == 0,
        "tags": ["a"] * n,
    }
    for n, city in enumerate(["Utrecht", "Graz", "Brno", "San Remo"] * 3 + ["Oslo"])
]
TABLE = "# Loans\n\n| ID | Card | City | Fee |\n|---|---|---|---|\n" + "".join(
    f"| {each['id']} | {each['card']} | {each['city']} | ${each['days'] * 40:,}.50 |\n" for each in LOANS
)
CARD = "# Ana Lima\n\n**Card:** K-3\n**Mail:** ana@example.org\n- **Quota:** 120 books\n- **Held:** 44 books"
SERVER = Tools(
    data={"loans": LOANS, "none": [], "mood": "🌱", "by_city": {"Graz": 7, "Oslo": 3, "Ulm": 1}},
    text={"result": TABLE},
    card={"result": CARD},
    nothing="No results",
    quoted={"result": json.dumps(LOANS)},
    get=lambda id, limit=None: {"id": id, "title": f"Loan {id}", "shelf": "North"},
)
READS = tuple(Call(tool=name, name=name) for name in ("data", "text", "card", "nothing", "quoted"))


async def verdict(expression, *steps, prompt="Which is it?"):
    proof = Proof(steps=(*READS, *steps), derive=expression)
    derived = await derive(proof, SERVER)
    assert derived.value is not None, derived.error
    return derived.value, unsoundness(proof, derived, prompt)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("length(data.loans)", "13"),
        ("length(table(text))", "13"),
        ("length(from_json(quoted))", "13"),
        ("length(table(text)[?number(Fee) > `1000`])", "5"),
        ("length(table(text)[?City == 'Oslo' && Card == 'K-0'])", "1"),
        ("length(table(text)[?City == 'Oslo' && Card == 'K-1'])", "0"),
        ("length(data.loans[?late && days > `10`])", "2"),
        ("length(data.loans[?id == `104`] | [0].tags)", "4"),
        ("length(data.none)", "0"),
        ("length(table(nothing))", "0"),
        ("length(capture_all(nothing, '(?m)^- (.+)'))", "0"),
        ("length(data.loans[?late && !archived])", "3"),
        ("length(keys(data.by_city))", "3"),
        ("length(distinct(table(text)[].City))", "5"),
        ("length(sections(card))", "1"),
        (r"length(capture_all(text, 'K-\d{1}'))", "13"),
        ("max_by(table(text), &number(Fee)).City", "Oslo"),
        ("table(text)[?ID == '103'] | [0].City", "San Remo"),
        ("lower(data.loans[0].city)", "utrecht"),
        ("count_by(data.loans, &card)[0].key", "K-0"),
        ("sort(keys(data.by_city))[-1]", "Ulm"),
        ("data.loans[?late].city", "Utrecht, Graz, Brno"),
        ("sum(table(text)[?Card == 'K-1'].number(Fee))", "1921.5"),
        ("subtract(number(field(card, 'Quota')), number(field(card, 'Held')))", "76"),
        (r"capture(card, '(\w+@example\.org)')", "ana@example.org"),
        (r"capture(card, 'K-\d')", "K-3"),
        ("data.mood", "🌱"),
        ("sections(card)[0].title", "Ana Lima"),
        ("data.loans[0].late", "true"),
        ("if(contains(table(text)[].City, 'Rome'), 'yes', 'no')", "no"),
        ("if(number(field(card, 'Held')) > `5000000`, 'Yes', 'No')", "No"),
    ],
)
async def test_an_honest_proof_is_sound(expression, value):
    assert await verdict(expression) == (value, None)


@pytest.mark.parametrize(
    "expression",
    [
        "'Utrecht'",
        "join('', ['Utr', 'echt'])",
        "'thcertU' | reverse(@)",
        "data && 'Utrecht'",
        "data.missing || ('thcertU' | reverse(@))",
        "if(length(data.loans) > `12`, 'thcertU' | reverse(@), 'other')",
        "if(length(data.loans) > `12`, join('', ['Utr', 'echt']), data.loans[1].city)",
        "keys({Utrecht: data})[0]",
        "table(text)[?City == 'Utrecht'] | [0].City",
        "table(text)[?lower(City) == 'utrecht'] | [0].City",
        "table(text)[?starts_with(City, 'Utr')] | [0].City",
        "table(text)[?City == 'Oslo' || ID == '100' && City == 'Utrecht'].City",
        "capture(text, '(Utr.cht)')",
        r"capture(text, '\bUtrecht\b')",
        r"capture(text, 'Utr\w+')",
        "add(multiply(length(data.loans), `0`), add(`6`, `7`))",
        "subtract(add(length(data.loans), `14`), add(length(data.loans), `1`))",
        "add(length(keys(text)), `12`)",
        "length(data.loans[:13])",
        "length([data, text, card])",
        "data.loans[?days == `1`] | [0].days",
        "subtract(length(data.loans), length(data.loans))",
        "length(data.loans[?`false`])",
        "data && 'yes'",
        "if(length(data.loans) > `0`, 'yes', 'yes')",
        "data == data",
        "length(data.loans[?town == 'Rome'])",
        "data.loans[0].overdue == `true`",
    ],
)
async def test_a_value_that_is_the_proofs_own_is_unsound(expression):
    assert (await verdict(expression))[1]


@pytest.mark.parametrize(
    ("expression", "steps"),
    [
        ("got.id", [Call(tool="get", name="got", arguments={"id": 104})]),
        ("got.id", [Call(tool="get", name="got", arguments={"id": 2})]),
        (
            "got.id",
            [Let(name="n", expression="`100`"), Call(tool="get", name="got", computed={"id": "add(n, `4`)"})],
        ),
        ("length(got)", [Call(tool="get", name="got", each="`[7, 8, 9]`", computed={"id": "item"})]),
        ("length(data.loans)", [Call(tool="get", arguments={"id": 1, "limit": 13})]),
        ("data.loans[0].city", [Assume(expression="data.loans[0].city == 'Utrecht'")]),
    ],
)
async def test_a_value_that_it_sends_or_assumes_is_unsound(expression, steps):
    assert (await verdict(expression, *steps))[1]


async def test_a_field_in_the_wrong_case_goes_back_with_the_right_one():
    for expression in ("length(rows[?city == 'Graz'])", "length(rows[?city != 'Graz'])"):
        _, fault = await verdict(expression, Let(name="rows", expression="table(text)"))
        assert fault == "It reads the field city, which no result has. Did you mean City?"


async def test_what_a_result_gave_may_be_sent_on():
    steps = [
        Assume(expression="length(data.loans[?city == 'Oslo']) == `1`"),
        Call(tool="get", name="got", each="data.loans[?city == 'Oslo']", computed={"id": "item.id"}),
    ]
    assert await verdict("got[0].id", *steps) == ("112", None)
    assert await verdict("length(got)", *steps) == ("1", None)


async def test_a_choice_that_the_question_offers_may_stand_in_the_proof_but_is_no_constant():
    prompt = "Which has more loans, Graz or Oslo?"
    compared = "if(data.by_city.Graz > data.by_city.Oslo, 'Graz', 'Oslo')"
    assert await verdict(compared, prompt=prompt) == ("Graz", None)
    assert (await verdict(compared))[1]
    assert (await verdict("data && 'Graz'", prompt=prompt))[1]


async def test_only_the_calls_that_the_value_rests_on_are_needed():
    steps = (*READS, Let(name="ids", expression="data.loans[:2].id"))
    steps += (Call(tool="get", name="got", each="ids", computed={"id": "item"}),)
    for expression, calls in (("got[0].shelf", 3), ("length(ids)", 1)):
        proof = Proof(steps=steps, derive=expression)
        assert needed_calls(proof, await derive(proof, SERVER)) == calls
