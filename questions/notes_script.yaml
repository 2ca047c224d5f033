format: 1
target: notes
description: The notes server's contract, call by call. No model takes part, so it needs no key.

cases:
  - id: page-size-limits
    layer: boundary
    question: List as few and as many notes as are allowed, and no fewer or more.
    script:
      - call: list_notes
        arguments: {limit: 1}
        expect: ["length(result.notes) == `1`", "result.total == `7`", "result.next_cursor != ''"]
      - call: list_notes
        arguments: {limit: 100}
        expect: ["length(result.notes) == `7`", "result.next_cursor == ''"]
      - {call: list_notes, arguments: {limit: 0}, error: limit}
      - {call: list_notes, arguments: {limit: 101}, error: limit}

  - id: title-length-limits
    layer: boundary
    question: Save notes with the shortest and the longest title, and with none shorter or longer.
    writes: true
    script:
      - call: create_note
        arguments: {title: A, content: ""}
        expect: result.title == 'A' && result.content == ''
      - call: create_note
        as: longest
        arguments:
          title: tttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttt
          content: Fits.
        expect: length(result.title) == `100`
      - call: create_note
        arguments: {content: One too many.}
        computed: {title: "join('', [longest.title, 't'])"}
        error: at most 100 characters
      - {call: create_note, arguments: {title: "   ", content: Blank.}, error: title}

  - id: preview-length-limit
    layer: boundary
    question: See a note of 120 characters whole in the list, and one of 121 marked as cut off.
    writes: true
    script:
      - {call: list_notes, as: long, arguments: {query: boiler}, expect: "length(result.notes[0].preview) == `120`"}
      - {call: create_note, as: made, arguments: {title: Edge}, computed: {content: "long.notes[0].preview"}}
      - call: list_notes
        arguments: {query: Edge}
        expect: ["result.notes[0].content_length == `120`", "result.notes[0].content_truncated == `false`"]
      - {call: update_note, computed: {note_id: made.id, content: "join('', [made.content, '!'])"}}
      - call: list_notes
        arguments: {query: Edge}
        expect:
          - result.notes[0].content_length == `121`
          - result.notes[0].content_truncated
          - result.notes[0].preview == made.content

  - id: dates-that-contradict
    layer: contradiction
    question: Ask for notes made after March and before January, then put the dates right.
    script:
      - call: list_notes
        arguments: {created_after: 2025-03-01, created_before: 2025-01-01}
        error: is later than
      - call: list_notes
        arguments: {created_after: 2025-01-01, created_before: 2025-03-01}
        expect: result.total == `5`

  - id: update-with-nothing-to-change
    layer: contradiction
    question: Update a note without saying what to change.
    writes: true
    script:
      - {call: update_note, arguments: {note_id: note-7f3a}, error: Nothing to change}

  - id: life-of-a-note
    layer: state
    question: Make a note, find it, change it and delete it.
    writes: true
    script:
      - {call: list_notes, as: before}
      - call: create_note
        as: made
        arguments: {title: Packing, content: Passport}
        expect: result.title == 'Packing' && result.content == 'Passport'
      - call: list_notes
        expect: ["result.notes[0].id == made.id", "result.total == add(before.total, `1`)"]
      - {call: update_note, arguments: {content: Tickets}, computed: {note_id: made.id}}
      - call: get_note
        computed: {note_id: made.id}
        expect:
          - result.content == 'Tickets'
          - result.title == made.title && result.created_at == made.created_at
          - result.updated_at != made.updated_at
      - call: delete_note
        computed: {note_id: made.id}
        expect: result.deleted && result.id == made.id
      - {call: get_note, computed: {note_id: made.id}, error: No note has the id}

  - id: pages-join-up
    layer: state
    question: Read the list in two pages, and miss or repeat nothing.
    script:
      - {call: list_notes, as: whole}
      - {call: list_notes, as: first, arguments: {limit: 4}}
      - call: list_notes
        arguments: {limit: 4}
        computed: {cursor: first.next_cursor}
        expect: ["[first.notes, result.notes][] == whole.notes", "result.next_cursor == ''"]

  - id: deletion-accepted
    layer: approval
    question: Delete a note, and say yes when asked.
    writes: true
    script:
      - call: delete_note
        arguments: {note_id: note-a04c}
        elicitation: accept
        result: {deleted: true, id: note-a04c, title: Book club}
      - {call: get_note, arguments: {note_id: note-a04c}, error: No note has the id}

  - id: deletion-declined
    layer: approval
    question: Start to delete a note, then say no, or close the question.
    writes: true
    script:
      - {call: get_note, as: before, arguments: {note_id: note-7f3a}}
      - {call: delete_note, arguments: {note_id: note-7f3a}, elicitation: decline, error: nothing was deleted}
      - {call: delete_note, arguments: {note_id: note-7f3a}, elicitation: cancel, error: nothing was deleted}
      - {call: get_note, arguments: {note_id: note-7f3a}, expect: result == before}

  - id: recover-from-a-title-as-id
    layer: recovery
    question: Ask for a note by its title, and follow the error's advice.
    script:
      - {call: get_note, arguments: {note_id: Book club}, error: list_notes}
      - {call: list_notes, as: found, arguments: {query: book club}}
      - call: get_note
        computed: {note_id: "found.notes[0].id"}
        result:
          id: note-a04c
          title: Book club
          content: We meet on the first Wednesday of the month, at Noor's flat.
          created_at: "2025-03-15T20:00:00Z"
          updated_at: "2025-03-15T20:00:00Z"

  - id: recover-from-a-taken-title
    layer: recovery
    question: Use a title that is taken, in another case, and then choose another.
    writes: true
    script:
      - {call: create_note, arguments: {title: PROJECT IDEAS, content: A solar kettle}, error: is taken by note-3b89}
      - {call: create_note, arguments: {title: More ideas, content: A solar kettle}}
      - {call: list_notes, arguments: {query: ideas}, expect: "result.notes[].title == ['More ideas', 'Project ideas']"}

  - id: bad-input-changes-nothing
    layer: side-effects
    question: Send writes that are partly good and partly bad, and find the notebook as it was.
    writes: true
    script:
      - {call: list_notes, as: before}
      - call: update_note
        arguments: {note_id: note-7f3a, content: Overwritten, title: Shopping list}
        error: Nothing was saved
      - {call: update_note, arguments: {note_id: note-7f3a, title: Renamed, content: 5}, error: content}
      - {call: create_note, arguments: {title: No content}, error: content}
      - {call: create_note, arguments: {title: Extra, content: Text, colour: red}, error: colour}
      - {call: delete_note, arguments: {note_id: Shopping list}, error: No note has the id}
      - {call: list_notes, expect: result == before}
