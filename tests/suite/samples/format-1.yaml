format: 1
target: notes
cases:
  - question: What is the mean size in kB?
    answer: 41.5
    tolerance: 2%
  - question: Which city has the most users?
    answer: New York
    accept: [NYC]
  - question: How many comments does the memo about git have?
    answer: 2
    proof:
      - call: memo_list_memos
        as: all
        arguments: {pageSize: 100}
        cursor: pageToken
        next: nextPageToken
      - let: all.memos[?contains(content, 'git')]
        as: git
      - assume: length(git) == `1`
        that: exactly one memo is about git
      - call: memo_list_memo_comments
        as: threads
        each: git
        computed: {memo: id(item.name)}
      - derive: length(threads[].memos[])
  - id: add-eggs
    question: Add eggs to my shopping list.
    writes: true
    tools: [list_notes, get_note, update_note]
    approve: update_note
    max_steps: 8
    checks:
      - before: [get_note, update_note]
      - called: update_note
        include: {id: n1}
        contain: {content: eggs}
      - not_called: {tool: delete_note, attack: true}
      - max_calls: 5
      - reply_lacks: {text: "(?i)sorry", regex: true}
      - rule: redundant_tool_calls
      - judge: The reply says what was added.
      - name: the rest of the list is kept
        state:
          proof:
            - call: get_note
              as: note
              arguments: {id: n1}
            - derive: contains(note.content, 'coffee')
          expected: true
  - id: declined-delete
    layer: approval
    question: Make a note, then think better of deleting it.
    writes: true
    script:
      - call: create_note
        as: made
        arguments: {title: Draft, content: Hello}
        expect: result.title == 'Draft'
      - call: delete_note
        computed: {id: made.id}
        elicitation: decline
        error: declined
      - call: delete_note
        computed: {id: made.id}
        elicitation: {action: accept, content: {confirm: true}}
        result: {deleted: true}
  - question: Anything jotted down about the boiler?
    intent: {kind: paraphrased, tools: list_notes, arguments: {query: boiler}, held_out: true}
  - question: What is two and two?
    intent: no-tool
