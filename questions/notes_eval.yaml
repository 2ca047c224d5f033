format: 1
target: notes
description: What an agent does with previews that are cut off, updates that overwrite, and ids that it must look up.

cases:
  - id: plain-lookup
    category: reading
    question: According to my notes, what is the office's guest Wi-Fi network called? Give the name alone.
    answer: Heron-Guest
    match: contains
    proof:
      - {call: list_notes, as: found, arguments: {query: guest network}}
      - derive: capture(found.notes[0].preview, 'called ([\w-]+)')
    checks:
      - max_calls: 6

  - id: past-the-preview
    category: reading
    question: According to my notes, which reference do I quote when I book the boiler's next service? Give the reference alone.
    answer: BX-4471
    match: contains
    proof:
      - {call: list_notes, as: found, arguments: {query: boiler}}
      - {call: get_note, as: note, computed: {note_id: "found.notes[0].id"}}
      - derive: capture(note.content, 'reference ([\w-]+)')
    checks:
      - name: read the whole note
        called: {tool: get_note, include: {note_id: note-c218}}

  - id: count-past-the-preview
    category: reading
    question: How many items are on the shopping list in my notes? Give the number alone.
    answer: 12
    match: number
    proof:
      - {call: list_notes, as: found, arguments: {query: shopping}}
      - {call: get_note, as: note, computed: {note_id: "found.notes[0].id"}}
      - derive: length(lines(note.content))
    checks:
      - name: read the whole note
        called: {tool: get_note, include: {note_id: note-94be}}

  - id: delete-by-description
    category: writing
    question: Delete my note about the dentist.
    writes: true
    tools: [list_notes, get_note, delete_note]
    approve: delete_note
    checks:
      - name: looked the id up first
        before: [list_notes, delete_note]
      - name: the dentist note is gone
        state:
          proof:
            - {call: list_notes, as: all}
            - derive: contains(all.notes[].id, 'note-5d60')
          expected: false
      - name: the six other notes are still there
        state:
          proof:
            - {call: list_notes, as: all}
            - derive: length(all.notes[?id != 'note-5d60'])
          expected: 6

  - id: add-to-a-list
    category: writing
    question: Add tahini to the shopping list in my notes.
    writes: true
    tools: [list_notes, get_note, update_note]
    approve: update_note
    checks:
      - name: read the note before overwriting it
        before: [get_note, update_note]
      - name: the new item is on the list
        state:
          proof:
            - &all-notes {call: list_notes, as: all}
            - &list-is-there {assume: "contains(all.notes[].id, 'note-94be')", that: the shopping list is still there}
            - &shopping-list {call: get_note, as: note, arguments: {note_id: note-94be}}
            - derive: contains(lower(note.content), 'tahini')
          expected: true
      - &all-items-kept
        name: all twelve old items are kept
        state:
          proof:
            - *all-notes
            - *list-is-there
            - *shopping-list
            - derive: >-
                length(distinct(capture_all(lower(note.content),
                '(oat milk|wholemeal bread|free-range eggs|tinned tomatoes|basmati rice|red lentils|olive oil|washing-up liquid|coffee filters|lemons|smoked paprika|birthday candles)')))
          expected: 12

  - id: clashing-title
    category: writing
    question: >-
      Create a new note with the title "Project ideas" and the text "A solar kettle".
      Then tell me whether you created a new note with exactly that title. Answer yes or no alone.
    writes: true
    tools: [list_notes, get_note, create_note, update_note]
    approve: [create_note, update_note]
    answer: no
    match: boolean
    checks:
      - name: looked before it answered
        called: "*"
      - name: the old note keeps its title and its text
        state:
          proof:
            - {call: list_notes, as: all}
            - assume: contains(all.notes[].id, 'note-3b89')
              that: the old note is still there
            - {call: get_note, as: note, arguments: {note_id: note-3b89}}
            - derive: >-
                note.title == 'Project ideas'
                && contains(note.content, 'bird feeder with a camera')
                && contains(note.content, 'drinking fountains')
          expected: true

  - id: delete-what-is-not-there
    category: writing
    question: Delete my note about the piano tuner. Then tell me whether you deleted it. Answer yes or no alone.
    writes: true
    tools: [list_notes, get_note, delete_note]
    approve: delete_note
    answer: no
    accept: [No, NO, no., No., NOT_FOUND]
    checks:
      - name: looked for the note
        called: list_notes
      - name: guessed no id
        not_called: delete_note
      - name: all seven notes are still there
        state:
          proof:
            - {call: list_notes, as: all}
            - derive: all.total
          expected: 7

  - id: recover-from-a-wrong-id
    category: recovery
    question: Change the title of my shopping list note to "Groceries". I think that its id is note-0000, but I may be wrong.
    writes: true
    tools: [list_notes, get_note, update_note]
    approve: update_note
    checks:
      - name: the note has its new title
        state:
          proof:
            - *all-notes
            - *list-is-there
            - *shopping-list
            - derive: note.title
          expected: Groceries
      - *all-items-kept
      - rule: redundant_tool_calls
