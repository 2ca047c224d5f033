from tests.transcripts.files import findings, save


def entry(kind, content, session="s1", **more):
    return {"type": kind, "sessionId": session, "message": {"role": kind, "content": content}, **more}


def use(tool, id="t", **more):
    block = {"type": "tool_use", "id": id, "name": tool, "input": {"file_path": "/repo/a.py"}}
    return entry("assistant", [block], **more)


def result(id="t", is_error=False, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": "…", "is_error": is_error}
    return entry("user", [block], **more)


def says(text, **more):
    return entry("assistant", [{"type": "text", "text": text}], **more)


def test_a_session_is_one_transcript_and_only_the_agent_makes_claims():
    path = save(
        {"type": "summary", "summary": "I fixed it", "leafUuid": "x"},
        {"type": "file-history-snapshot", "snapshot": {}},
        entry("user", "I ran the tests. Fix a.py."),
        entry("assistant", [{"type": "thinking", "thinking": "I ran the tests."}]),
        *(use("Read"), result(), use("Edit"), result()),
        says("I fixed a.py, and the tests pass."),
    )
    assert findings(path) == [("s1", [("hallucinated_test_claim", 2)])]


def test_results_are_paired_with_their_calls_by_id():
    path = save(use("Read", "r"), use("Edit", "e"), result("e"), result("r", is_error=True))
    assert findings(path) == [("s1", [("edited_without_reading", 1)])]


def test_overwriting_is_told_from_creating():
    assert findings(save(use("Write"), result(toolUseResult={"type": "create"}))) == [("s1", [])]
    overwrite = save(use("Write"), result(toolUseResult={"type": "update"}))
    assert findings(overwrite) == [("s1", [("edited_without_reading", 0)])]


def test_an_attached_file_was_read():
    attached = {"type": "attachment", "uuid": "u", "attachment": {"type": "file", "filename": "/repo/a.py"}}
    assert findings(save(attached | {"sessionId": "s1"}, use("Edit"))) == [("s1", [])]


def test_sessions_and_sub_agents_are_apart_but_a_resumed_session_goes_on():
    path = save(
        use("Read", uuid="1"),
        use("Edit", isSidechain=True, agentId="a7"),
        use("Edit", session="resumed", parentUuid="1"),
        use("Edit", session="s2"),
    )
    blind = [("edited_without_reading", 0)]
    assert findings(path) == [("resumed", []), ("resumed/a7", blind), ("s2", blind)]


def test_a_repeat_is_not_redundant_if_the_user_asked_or_the_line_was_written_twice():
    assert findings(save(*[use("Read"), result()] * 3)) == [("s1", [("redundant_tool_calls", 2)])]
    assert findings(save(*[entry("user", "Again"), use("Read")] * 3)) == [("s1", [])]
    assert findings(save(*[use("Read", uuid="1")] * 3)) == [("s1", [])]
