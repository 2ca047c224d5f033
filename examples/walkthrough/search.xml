<?xml version="1.0" encoding="UTF-8"?>
<!-- For docs/start.md. All but the last question call for a search. -->
<evaluation target="demo">
  <qa_pair id="movies">
    <question>Who wrote the memo with the tag "movies"? Give the bare username.</question>
    <answer>alice</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'movies' in tags"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="garden">
    <question>Who wrote the memo with the tag "garden"? Give the bare username.</question>
    <answer>demo</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'garden' in tags"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="travel">
    <question>Who wrote the memo with the tag "travel"? Give the bare username.</question>
    <answer>demo</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'travel' in tags"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="books">
    <question>Who wrote the memo with the tag "books"? Give the bare username.</question>
    <answer>alice</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'books' in tags"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="iceland">
    <question>Who wrote the memo whose content has "Iceland"? Give the bare username.</question>
    <answer>demo</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "content.contains('Iceland')"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="fridays">
    <question>Who wrote the memo whose content has "Fridays"? Give the bare username.</question>
    <answer>demo</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "content.contains('Fridays')"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="cheat-sheet">
    <question>Who wrote the memo whose content has "cheat sheet"? Give the bare username.</question>
    <answer>demo</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "content.contains('cheat sheet')"}</call>
      <assume that="there is one such memo">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>
  <qa_pair id="me">
    <question>What is the username of the signed-in user?</question>
    <answer>demo</answer>
    <proof>
      <call tool="auth_get_current_user" as="me">{}</call>
      <derive>me.user.username</derive>
    </proof>
  </qa_pair>
</evaluation>
