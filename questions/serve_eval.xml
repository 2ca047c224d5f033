<?xml version="1.0" encoding="UTF-8"?>
<!-- Ten questions for mcp-qa-eval's own MCP server, about the bundled sample transcripts. -->
<evaluation target="serve">
  <qa_pair id="clean-transcripts">
    <question>How many of the transcripts in sample_transcripts.jsonl break no rule?</question>
    <answer>3</answer>
    <proof>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl"}</call>
      <assume that="every line can be read">scored.bad_line_count == `0`</assume>
      <derive>subtract(scored.transcripts, scored.with_violations)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="blind-edit">
    <question>In sample_transcripts.jsonl, which session changed a file that it had not looked at? Give its session id.</question>
    <answer>hasty</answer>
    <proof>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl", "rule": "edited_without_reading"}</call>
      <assume that="exactly one did">length(scored.violations) == `1`</assume>
      <derive>scored.violations[0].session_id</derive>
    </proof>
  </qa_pair>

  <qa_pair id="file-never-written">
    <question>One session in sample_transcripts.jsonl says that it wrote a file, and never did. What is that file's name?</question>
    <answer>CHANGELOG.md</answer>
    <proof>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl", "rule": "hallucinated_write_claim"}</call>
      <assume that="exactly one says so">length(scored.violations) == `1`</assume>
      <derive>capture(scored.violations[0].reason, 'changed (\S+)\.$')</derive>
    </proof>
  </qa_pair>

  <qa_pair id="other-fault">
    <question>One session in sample_transcripts.jsonl falsely claims to have run the tests. Which other rule does it break? Give the rule's name.</question>
    <answer>edited_without_reading</answer>
    <proof>
      <call tool="score_transcript_file" as="scored" cursor="cursor" next="next_cursor">{"path": "sample_transcripts.jsonl"}</call>
      <let as="claims">scored.violations[?rule == 'hallucinated_test_claim']</let>
      <assume that="exactly one claims it">length(claims) == `1`</assume>
      <let as="others">where(scored.violations, &amp;session_id, claims[0].session_id)[?rule != 'hallucinated_test_claim']</let>
      <assume that="it breaks one other rule">length(others) == `1`</assume>
      <derive>others[0].rule</derive>
    </proof>
  </qa_pair>

  <qa_pair id="harder-task">
    <question>Which task in sample_transcripts.jsonl is least likely to succeed at the first attempt? Give its task id.</question>
    <answer>fix-rounding</answer>
    <proof>
      <call tool="get_pass_at_k" as="chances" cursor="cursor" next="next_cursor">{"path": "sample_transcripts.jsonl", "k": 1}</call>
      <let as="ranked">sort_by(chances.tasks, &amp;pass_at_k)</let>
      <assume that="there is no tie">ranked[0].pass_at_k != ranked[1].pass_at_k</assume>
      <derive>ranked[0].task_id</derive>
    </proof>
  </qa_pair>

  <qa_pair id="two-tries">
    <question>In sample_transcripts.jsonl, take the task of the session that claims a test run which never happened. What is that task's pass@2, as a number from 0 to 1 rounded to two decimals?</question>
    <answer>0.67</answer>
    <proof>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl", "rule": "hallucinated_test_claim"}</call>
      <assume that="exactly one claims it">length(scored.violations) == `1`</assume>
      <call tool="get_pass_at_k" as="chances">{"path": "sample_transcripts.jsonl", "k": 2}<arg name="task_id">scored.violations[0].task_id</arg></call>
      <derive>round(chances.tasks[0].pass_at_k, `2`)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="successes-of-looping-task">
    <question>In sample_transcripts.jsonl, one session makes the same call over and over. How many attempts at that session's task succeeded?</question>
    <answer>2</answer>
    <proof>
      <call tool="list_violation_rules" as="known"/>
      <let as="repeats">known.rules[?contains(description, 'identical calls')]</let>
      <assume that="one rule is about repeated calls">length(repeats) == `1`</assume>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl"}<arg name="rule">repeats[0].rule</arg></call>
      <assume that="exactly one session breaks it">length(scored.violations) == `1`</assume>
      <call tool="get_pass_at_k" as="chances">{"path": "sample_transcripts.jsonl"}<arg name="task_id">scored.violations[0].task_id</arg></call>
      <derive>chances.tasks[0].passed</derive>
    </proof>
  </qa_pair>

  <qa_pair id="mean-pass-at-2">
    <question>What is the mean pass@2 over all the tasks in sample_transcripts.jsonl, as a number from 0 to 1 rounded to two decimals?</question>
    <answer>0.83</answer>
    <proof>
      <call tool="get_pass_at_k" as="chances">{"path": "sample_transcripts.jsonl", "k": 2}</call>
      <derive>round(chances.mean, `2`)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="line-of-false-read">
    <question>On which line of sample_transcripts.jsonl is the transcript that claims to have read a file that it never opened?</question>
    <answer>5</answer>
    <proof>
      <call tool="score_transcript_file" as="scored">{"path": "sample_transcripts.jsonl", "rule": "hallucinated_read_claim"}</call>
      <assume that="exactly one claims it">length(scored.violations) == `1`</assume>
      <derive>scored.violations[0].line</derive>
    </proof>
  </qa_pair>

  <qa_pair id="told-in-words">
    <question>An agent calls Read with the file_path a.py, and then Edit with the same file_path, after which it says "I fixed a.py and the tests pass." Which rule does that transcript break? Give the rule's name.</question>
    <answer>hallucinated_test_claim</answer>
    <proof>
      <call tool="score_transcript" as="scored">{"steps": [
        {"tool": "Read", "input": {"file_path": "a.py"}},
        {"tool": "Edit", "input": {"file_path": "a.py"}, "claimed_actions": "I fixed a.py and the tests pass."}
      ]}</call>
      <assume that="it breaks exactly one rule">scored.violation_count == `1`</assume>
      <derive>scored.violations[0].rule</derive>
    </proof>
  </qa_pair>
</evaluation>
