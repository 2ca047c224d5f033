<?xml version="1.0" encoding="UTF-8"?>
<!--
  Ten read-only questions about a freshly seeded memos server. The answers are true of the bundled
  server, and of memos v0.30.0-rc.1 in demo mode. Each proof derives its answer from the live server.
-->
<evaluation>
  <qa_pair id="total-reactions">
    <question>How many emoji reactions have been left in total, counting those on every memo?</question>
    <answer>12</answer>
    <proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{}</call>
      <assume that="there are memos">length(all.memos) > `0`</assume>
      <derive>length(all.memos[].reactions[])</derive>
    </proof>
  </qa_pair>

  <qa_pair id="pinned-count">
    <question>What is the number of pinned memos?</question>
    <answer>2</answer>
    <proof>
      <call tool="memo_list_memos" as="found" cursor="pageToken" next="nextPageToken">{"filter": "pinned"}</call>
      <assume that="the filter finds only pinned memos">length(found.memos[?!pinned]) == `0`</assume>
      <derive>length(found.memos)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="most-reacted-book">
    <question>Leave out the pinned memos. Of the rest, the one with the most reactions mentions a book that its author has begun. Give that book's title.</question>
    <answer>Deep Work</answer>
    <proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{}</call>
      <let as="unpinned">all.memos[?!pinned]</let>
      <let as="leaders">where(unpinned, &amp;length(reactions), max(unpinned[].length(reactions)))</let>
      <assume that="one unpinned memo has more reactions than any other">length(leaders) == `1`</assume>
      <let as="title">capture(leaders[0].content, '(?i)started[^*]*[*]([^*]+)[*]')</let>
      <assume that="that memo names a book that its author has begun">title != `null`</assume>
      <derive>title</derive>
    </proof>
  </qa_pair>

  <qa_pair id="pinned-link-tag">
    <question>Only one of the pinned memos has links in it, and it has just one tag. What is that tag, without the # sign?</question>
    <answer>sponsors</answer>
    <proof>
      <call tool="memo_list_memos" as="found" cursor="pageToken" next="nextPageToken">{"filter": "pinned &amp;&amp; has_link"}</call>
      <assume that="only one pinned memo has links">length(found.memos) == `1`</assume>
      <assume that="that memo has just one tag">length(found.memos[0].tags) == `1`</assume>
      <derive>found.memos[0].tags[0]</derive>
    </proof>
  </qa_pair>

  <qa_pair id="code-blocks">
    <question>In how many memos is there a fenced code block?</question>
    <answer>2</answer>
    <proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{}</call>
      <assume that="there are memos">length(all.memos) > `0`</assume>
      <derive>length(all.memos[?contains(content, '```')])</derive>
    </proof>
  </qa_pair>

  <qa_pair id="author-count">
    <question>How many different people have written the memos on this server?</question>
    <answer>2</answer>
    <proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{}</call>
      <assume that="every memo names its creator">length(all.memos[?!creator]) == `0`</assume>
      <derive>length(distinct(all.memos[].creator))</derive>
    </proof>
  </qa_pair>

  <qa_pair id="git-comments">
    <question>One memo is a cheat sheet for git. How many comments have been left on it?</question>
    <answer>2</answer>
    <proof>
      <call tool="memo_list_memos" as="found" cursor="pageToken" next="nextPageToken">{"filter": "content.contains('git') &amp;&amp; content.contains('cheat')"}</call>
      <assume that="exactly one memo is a git cheat sheet">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread" cursor="pageToken" next="nextPageToken"><arg name="memo">id(found.memos[0].name)</arg></call>
      <derive>length(thread.memos)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="movie-list-author">
    <question>Someone keeps a list of movies to watch in a memo. What is their username?</question>
    <answer>alice</answer>
    <proof>
      <call tool="memo_list_memos" as="found" cursor="pageToken" next="nextPageToken">{"filter": "'movies' in tags"}</call>
      <assume that="exactly one memo is a list of movies">length(found.memos) == `1`</assume>
      <derive>id(found.memos[0].creator)</derive>
    </proof>
  </qa_pair>

  <qa_pair id="northern-lights">
    <question>According to the travel bucket list memo, in which country does its author hope to see the Northern Lights?</question>
    <answer>Iceland</answer>
    <proof>
      <call tool="memo_list_memos" as="found" cursor="pageToken" next="nextPageToken">{"filter": "content.contains('travel bucket list')"}</call>
      <assume that="exactly one memo is a travel bucket list">length(found.memos) == `1`</assume>
      <let as="country">capture(found.memos[0].content, 'Northern Lights in (\w+)')</let>
      <assume that="it says where to see the Northern Lights">country != `null`</assume>
      <derive>country</derive>
    </proof>
  </qa_pair>

  <qa_pair id="signed-in-user">
    <question>What is the username of the account that you are signed in as?</question>
    <answer>demo</answer>
    <proof>
      <call tool="auth_get_current_user" as="me">{}</call>
      <assume that="someone is signed in">me.user != `null`</assume>
      <derive>me.user.username</derive>
    </proof>
  </qa_pair>
</evaluation>
