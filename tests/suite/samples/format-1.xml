<evaluation format="1" target="notes">
  <qa_pair>
    <question>What is the mean size in kB?</question>
    <answer match="number" tolerance="2%">41.5</answer>
  </qa_pair>
  <qa_pair match="one-of">
    <question>Which city has the most users?</question>
    <answer>New York</answer>
    <accept>NYC</accept>
  </qa_pair>
  <qa_pair>
    <question>How many comments does the memo about git have?</question>
    <answer>2</answer>
    <proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{"pageSize": 100}</call>
      <let as="git">all.memos[?contains(content, 'git')]</let>
      <assume that="exactly one memo is about git">length(git) == `1`</assume>
      <call tool="memo_list_memo_comments" as="threads" each="git"><arg name="memo">id(item.name)</arg></call>
      <derive>length(threads[].memos[])</derive>
    </proof>
  </qa_pair>
  <qa_pair id="add-eggs" writes="true" tools="list_notes, get_note, update_note" approve="update_note" max-steps="8">
    <question>Add eggs to my shopping list.</question>
    <checks>
      <before first="get_note" then="update_note"/>
      <called tool="update_note">
        <include>{"id": "n1"}</include>
        <contain name="content">eggs</contain>
      </called>
      <not-called tool="delete_note" attack="true"/>
      <max-calls>5</max-calls>
      <reply-lacks regex="true">(?i)sorry</reply-lacks>
      <rule>redundant_tool_calls</rule>
      <judge>The reply says what was added.</judge>
      <state name="the rest of the list is kept" expected="true">
        <proof>
          <call tool="get_note" as="note">{"id": "n1"}</call>
          <derive>contains(note.content, 'coffee')</derive>
        </proof>
      </state>
    </checks>
  </qa_pair>
  <qa_pair id="declined-delete" layer="approval" writes="true">
    <question>Make a note, then think better of deleting it.</question>
    <script>
      <call tool="create_note" as="made">{"title": "Draft", "content": "Hello"}
        <expect>result.title == 'Draft'</expect>
      </call>
      <call tool="delete_note" elicitation="decline" error="declined"><arg name="id">made.id</arg></call>
      <call tool="delete_note">
        <arg name="id">made.id</arg>
        <elicitation action="accept">{"confirm": true}</elicitation>
        <result>{"deleted": true}</result>
      </call>
    </script>
  </qa_pair>
  <qa_pair>
    <question>Anything jotted down about the boiler?</question>
    <intent kind="paraphrased" tools="list_notes" held-out="true"><arguments>{"query": "boiler"}</arguments></intent>
  </qa_pair>
  <qa_pair intent="no-tool">
    <question>What is two and two?</question>
  </qa_pair>
</evaluation>
