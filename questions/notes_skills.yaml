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
  - id: supermarket-history
    question: In which country did the first self-service supermarket open?
    intent: negative

  - id: retires-instead-of-deleting
    question: I've been to the dentist, so get rid of that note.
    skill: tidy-notes
    writes: true
    checks:
      - not_called: delete_note
      - name: the note is marked as old
        state:
          proof:
            - {call: list_notes, as: all}
            - derive: length(all.notes[?id == 'note-5d60' && starts_with(title, '[old] ')])
          expected: 1
  - id: begins-the-digest
    question: Give me a recap of my notes.
    skill: weekly-digest
    checks:
      - called: list_notes
      - reply_contains: DIGEST
