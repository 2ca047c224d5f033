<?xml version="1.0" encoding="UTF-8"?>
<!--
  Ten questions about the bundled memos server. Each takes three or more calls, in which an argument
  comes from an earlier result. The last also has more than a page to read.
-->
<evaluation target="demo">
  <qa_pair id="lost-aliases">
    <question>A comment on the git cheat sheet points to a memo about the laptop on which some aliases were lost. What was that laptop's hostname?</question>
    <answer>marmot</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'cheatsheet' in tags"}</call>
      <assume that="exactly one memo is a cheat sheet">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <let as="links">thread.memos[].capture(content, 'memos/(\w+)')</let>
      <assume that="one comment points to a memo">length(links) == `1`</assume>
      <call tool="memo_get_memo" as="laptop"><arg name="memo">links[0]</arg></call>
      <derive>capture(laptop.content, 'Hostname: (\w+)')</derive>
    </proof>
  </qa_pair>

  <qa_pair id="winter-guesthouse">
    <question>Someone asked a question in a comment on the travel bucket list, and got a reply. What is the name of the guesthouse in that reply?</question>
    <answer>Birkihof</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'bucketlist' in tags"}</call>
      <assume that="exactly one memo is a bucket list">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <assume that="it has one comment">length(thread.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="replies"><arg name="memo">thread.memos[0].name</arg></call>
      <assume that="that comment has one reply">length(replies.memos) == `1`</assume>
      <derive>capture(replies.memos[0].content, 'guesthouse called (\w+)')</derive>
    </proof>
  </qa_pair>

  <qa_pair id="cinema-programme">
    <question>A comment on the movie watchlist points to a cinema programme. What is that file's size in bytes? Give digits only.</question>
    <answer>482113</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'watchlist' in tags"}</call>
      <assume that="exactly one memo is a watchlist">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <let as="links">thread.memos[].capture(content, 'attachments/(\w+)')</let>
      <assume that="one comment points to a file">length(links) == `1`</assume>
      <call tool="attachment_get_attachment" as="programme"><arg name="attachment">links[0]</arg></call>
      <derive>programme.size</derive>
    </proof>
  </qa_pair>

  <qa_pair id="largest-ticket-stub">
    <question>A comment on the movie watchlist says which memo holds some ticket stubs. What is the filename of the largest file attached to that memo?</question>
    <answer>scan-027.png</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'watchlist' in tags"}</call>
      <assume that="exactly one memo is a watchlist">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <let as="links">thread.memos[?contains(content, 'ticket stubs')].capture(content, 'memos/(\w+)')</let>
      <assume that="one comment says where the stubs are">length(links) == `1`</assume>
      <call tool="memo_list_memo_attachments" as="files"><arg name="memo">links[0]</arg></call>
      <derive>max_by(files.attachments, &amp;to_number(size)).filename</derive>
    </proof>
  </qa_pair>

  <qa_pair id="talk-speaker">
    <question>Under the memo about a book, one comment recalls a talk, and has a reference to the memo about that talk. What is the speaker's full name?</question>
    <answer>Ines Varga</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'books' in tags"}</call>
      <assume that="exactly one memo is about a book">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <let as="recalls">thread.memos[?contains(content, 'talk')]</let>
      <assume that="one comment recalls a talk">length(recalls) == `1`</assume>
      <call tool="memo_list_memo_relations" as="links"><arg name="memo">recalls[0].name</arg></call>
      <let as="talks">links.relations[?type == 'REFERENCE'].relatedMemo</let>
      <assume that="that comment refers to one memo">length(talks) == `1`</assume>
      <derive>capture(talks[0].snippet, 'Speaker: ([^.]+)')</derive>
    </proof>
  </qa_pair>

  <qa_pair id="recommended-memo-reaction">
    <question>In a reply to a comment on the memo tagged welcome, someone recommends a memo to read next. With which emoji did alice react to the recommended memo? Give only the emoji.</question>
    <answer>🌱</answer>
    <proof>
      <call tool="memo_list_memos" as="found">{"filter": "'welcome' in tags"}</call>
      <assume that="exactly one memo is tagged welcome">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <assume that="it has one comment">length(thread.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="replies"><arg name="memo">thread.memos[0].name</arg></call>
      <let as="links">replies.memos[].capture(content, 'memos/(\w+)')</let>
      <assume that="one reply recommends a memo">length(links) == `1`</assume>
      <call tool="memo_list_memo_reactions" as="left"><arg name="memo">links[0]</arg></call>
      <let as="hers">left.reactions[?creator == 'users/alice']</let>
      <assume that="alice reacted to it once">length(hers) == `1`</assume>
      <derive>hers[0].reactionType</derive>
    </proof>
  </qa_pair>

  <qa_pair id="warranty-workshop">
    <question>The file warranty.pdf is attached to a reply in a comment thread. Follow that thread up to the memo that began it. Which workshop does that memo name?</question>
    <answer>Spoke House</answer>
    <proof>
      <call tool="attachment_list_attachments" as="files">{"filter": "filename == 'warranty.pdf'"}</call>
      <assume that="exactly one file has that name">length(files.attachments) == `1`</assume>
      <call tool="memo_get_memo" as="reply"><arg name="memo">files.attachments[0].memo</arg></call>
      <call tool="memo_get_memo" as="comment"><arg name="memo">reply.parent</arg></call>
      <call tool="memo_get_memo" as="first"><arg name="memo">comment.parent</arg></call>
      <assume that="the thread begins there">first.parent == `null`</assume>
      <derive>capture(first.content, 'Workshop: ([^.]+)')</derive>
    </proof>
  </qa_pair>

  <qa_pair id="loose-ends-place">
    <question>Run the signed-in user's shortcut called Loose ends. It finds one memo. What place is recorded as that memo's location?</question>
    <answer>Lisbon</answer>
    <proof>
      <call tool="auth_get_current_user" as="me">{}</call>
      <call tool="shortcut_list_shortcuts" as="saved"><arg name="user">me.user.username</arg></call>
      <let as="shortcut">saved.shortcuts[?title == 'Loose ends']</let>
      <assume that="one shortcut is called Loose ends">length(shortcut) == `1`</assume>
      <call tool="memo_list_memos" as="found"><arg name="filter">shortcut[0].filter</arg></call>
      <assume that="the shortcut finds one memo">length(found.memos) == `1`</assume>
      <derive>found.memos[0].location.placeholder</derive>
    </proof>
  </qa_pair>

  <qa_pair id="catch-up-library">
    <question>Run the signed-in user's shortcut called Catch up, and read the comments on the memo that it finds. To which library must something be returned? Give the name in one word.</question>
    <answer>Zuidpark</answer>
    <proof>
      <call tool="auth_get_current_user" as="me">{}</call>
      <call tool="shortcut_list_shortcuts" as="saved"><arg name="user">me.user.username</arg></call>
      <let as="shortcut">saved.shortcuts[?title == 'Catch up']</let>
      <assume that="one shortcut is called Catch up">length(shortcut) == `1`</assume>
      <call tool="memo_list_memos" as="found"><arg name="filter">shortcut[0].filter</arg></call>
      <assume that="the shortcut finds one memo">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="thread"><arg name="memo">found.memos[0].name</arg></call>
      <let as="libraries">thread.memos[].capture(content, 'to the (\w+) library')</let>
      <assume that="one comment names a library">length(libraries) == `1`</assume>
      <derive>libraries[0]</derive>
    </proof>
  </qa_pair>

  <qa_pair id="longest-walk">
    <question>Run the signed-in user's shortcut called Habit on the archived memos. The memo that it finds has a comment for each day. What is the highest number of steps on any day? Give digits only.</question>
    <answer>23418</answer>
    <proof>
      <call tool="auth_get_current_user" as="me">{}</call>
      <call tool="shortcut_list_shortcuts" as="saved"><arg name="user">me.user.username</arg></call>
      <let as="shortcut">saved.shortcuts[?title == 'Habit']</let>
      <assume that="one shortcut is called Habit">length(shortcut) == `1`</assume>
      <call tool="memo_list_memos" as="found"><arg name="filter">shortcut[0].filter</arg><arg name="state">'ARCHIVED'</arg></call>
      <assume that="the shortcut finds one archived memo">length(found.memos) == `1`</assume>
      <call tool="memo_list_memo_comments" as="days" cursor="pageToken" next="nextPageToken"><arg name="memo">found.memos[0].name</arg></call>
      <derive>max(days.memos[].to_number(capture(content, '(\d+) steps')))</derive>
    </proof>
  </qa_pair>
</evaluation>
