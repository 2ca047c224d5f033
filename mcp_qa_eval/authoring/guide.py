"""What an agent is told of proofs. It is sent with every request, so it stays short."""

GUIDE = r"""A proof is a small program in XML. It calls read-only tools and computes one value from their results, so that the answer can be checked again when the data changes.

<proof>
  <call tool="find_members" as="found">{"name": "Ada Byron"}</call>
  <assume that="one member has that name">length(table(found)) == `1`</assume>
  <let as="who">table(found)[0]</let>
  <call tool="list_loans" as="pages" cursor="offset" next="next_offset(@)">{"state": "all"}</call>
  <let as="loans">table(pages)[?Card == $who.Card]</let>
  <call tool="get_book" as="books" each="loans"><arg name="book_id">number(item."Book ID")</arg></call>
  <derive>sum(map(&number(field(@, 'Length')), books))</derive>
</proof>

Steps
- call: its text is JSON arguments, and each <arg> is one more, computed by an expression. Its result is the tool's structured content, or else its text read as JSON, or else its text.
- each="LIST" makes one call for each `item`, and gives the list of results.
- cursor="ARGUMENT" next="EXPRESSION" fetches every page, and joins their lists or texts. `next` sees one page as @, and gives the argument's next value, or null or '' at the end: nextPageToken for such a field, next_offset(@) for "Showing 1-20 of 57", next_page(@) for "Page 1 of 3".
- let names a value. assume states what the question takes for granted, such as that there is no tie. derive comes last, and gives the answer.

Expressions are JMESPath. & and < need no escaping.
- Text goes in single quotes. Numbers, true and false go in backticks. A field with a space goes in double quotes: @."Unit price".
- A filter or &expression sees only its item. In there, reach a named value with $name.
- After a filter, take the first with a pipe: rows[?a == 'x'] | [0].b
- There are no operators for arithmetic: use add(a, b), subtract, multiply, divide, round(n, places).
- For text, and for {"result": text}: table(t) gives the rows of its Markdown tables by column name; field(t, 'Label') the value after "Label:"; sections(t) a {title, text} for each heading; number(t) the number in "$1,234.50"; capture(t, regex) the first group of a Python regex; capture_all(t, regex), matches(t, regex) whether it is anywhere in t; lines(t), split(t, sep), trim, lower, upper, from_json(t); id(t) what follows the last slash.
- Cells and fields are text, so use number() to compare, sort, add or send them as numbers.
- For lists: length, sum, avg, min, max, min_by(list, &e), max_by, sort, sort_by, reverse, map(&e, list), contains, starts_with, join(sep, list), distinct, zip(a, b), count_by(list, &e) ({key, count}, most first), group_by(list, &e) ({key, items}), if(test, a, b), keys, values.
- A list that a server leaves out when it is empty needs || `[]`.

Rules
- The value must be read, counted or computed from the results. Never write it into the proof: not in a filter, a pattern, an argument or a premise.
- Write into the proof only what the question itself says. Compute every id, and every choice such as "the latest", from an earlier result.
- Fetch every page of a list that you count or rank.
- A description may be wrong. Check what a filter leaves out, and what a figure includes, against the results themselves.
- Derive the answer alone, in the form that the question asks for. A list is written "a, b". A number needs no padding or unit: 5.5 will do for $5.50."""  # noqa: E501
