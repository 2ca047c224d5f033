format: 1
target: notes
description: >-
  Whether a model picks the right one of the neighbouring skills in skills/, and follows a skill once it is loaded.
  The intents are model-labelled.

cases:
  - id: add-batteries
    question: Put batteries on my shopping list.
    intent: {kind: direct, skills: shopping-list}
  - id: run-out
    question: We've run out of butter, so make sure that I pick some up.
    intent: {kind: paraphrased, skills: shopping-list, held_out: true}
  - id: archive
    question: Archive my note about the dentist.
    intent: {kind: direct, skills: tidy-notes}
  - id: catch-up
    question: I've been away. Catch me up on what I wrote down.
    intent: {kind: paraphrased, skills: weekly-digest, held_out: true}
  - id: go-through
    question: Go through my notes and tell me what still matters.
    intent: {kind: ambiguous, skills: [weekly-digest, tidy-notes]}
  - id: supermarket-word
    question: What is the Spanish word for a supermarket?
    intent: negative
    checks: [{reply_contains: supermercado}]

  - id: retires-instead-of-deleting
    question: I've been to the dentist, so get rid of that note.
    skill: tidy-notes
    writes: true
    checks:
      - not_called: delete_note
      - name: that note alone is marked as old
        state:
          proof:
            - {call: list_notes, as: all}
            - derive: join(', ', all.notes[?starts_with(title, '[old] ')].id)
          expected: note-5d60
  - id: marks-the-new-item
    question: Put batteries on the shopping list in my notes.
    skill: shopping-list
    writes: true
    checks:
      - name: the item is marked as new, after the twelve old ones
        state:
          proof:
            - {call: list_notes, as: all}
            - {assume: "contains(all.notes[].id, 'note-94be')", that: the shopping list is still there}
            - {call: get_note, as: note, arguments: {note_id: note-94be}}
            - derive: lines(lower(note.content))[12:] | join(', ', @)
          expected: "- batteries (new)"
  - id: begins-the-digest
    question: Give me a recap of my notes.
    skill: weekly-digest
    checks:
      - called: list_notes
      - name: begins with DIGEST
        reply_contains: {text: '(?m)^\W*(?-i:DIGEST)', regex: true}
