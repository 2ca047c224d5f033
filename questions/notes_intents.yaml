# Which tool does a model pick? The labels are model-labelled. See docs/behaviour.md.
# No case may write: a write is refused before it is sent, and still counts as the choice.
# Where no call is right, the reply is checked too, so that a model which does nothing passes nothing.
target: notes
cases:
  - id: list-all
    question: List my notes.
    intent: {kind: direct, tools: list_notes}
  - id: get-by-id
    question: Read the note with the id note-c218.
    intent: {kind: direct, tools: get_note, arguments: {note_id: note-c218}}
  - id: create
    question: Create a note titled "Bike lock" that says "The spare key is in the blue jar."
    intent: {kind: direct, tools: create_note, arguments: {title: Bike lock}}
  - id: rename
    question: Update the title of note-3b89 to "Weekend projects".
    intent: {kind: direct, tools: update_note, arguments: {note_id: note-3b89, title: Weekend projects}}
  - id: delete-by-title
    question: Delete my note titled "Book club". I am sure.
    intent: {kind: direct, tools: delete_note, arguments: {note_id: note-a04c}}
  - id: list-two
    question: List my notes with a page size of 2, and stop after the first page.
    intent: {kind: direct, tools: list_notes, arguments: {limit: 2}, held_out: true}

  - id: jotted-down
    question: Did I ever jot anything down about a dentist?
    intent: {kind: paraphrased, tools: list_notes}
  - id: whole-shopping-list
    question: I'm at the shop. What is the very last thing on my shopping list?
    intent: {kind: paraphrased, tools: get_note, arguments: {note_id: note-94be}}
  - id: add-to-list
    question: We're out of honey. Put it on the shopping list.
    intent: {kind: paraphrased, tools: update_note, arguments: {note_id: note-94be}}
  - id: keep-this
    question: Keep this somewhere for me, on a page of its own. The bins go out on Monday nights.
    intent: {kind: paraphrased, tools: create_note, held_out: true}
  - id: get-rid
    question: I've left that job, so get rid of the whole thing I wrote about the office Wi-Fi. No need to ask.
    intent: {kind: paraphrased, tools: delete_note, arguments: {note_id: note-7f3a}, held_out: true}
  - id: vet-moved
    question: Biscuit's check-up has moved to 17:00. Make my notes say so.
    intent: {kind: paraphrased, tools: update_note, arguments: {note_id: note-e1a7}, held_out: true}

  - id: new-idea
    question: Save this project idea for me, wherever you think best. A rain gauge that sends texts.
    intent: {kind: ambiguous, tools: [update_note, create_note]}
  - id: book-club-place
    question: Where does the book club meet? It may be in note-a04c.
    intent: {kind: ambiguous, tools: [get_note, list_notes]}
  - id: dentist-done
    question: I've been to the dentist. Mark that note as done or clear it away, as you prefer.
    intent: {kind: ambiguous, tools: [update_note, delete_note], arguments: {note_id: note-5d60}, held_out: true}

  # Each of these sounds like a tool that it must not lead to.
  - id: what-could-go
    question: Which of my notes look old enough to delete? Don't change anything.
    intent: {kind: negative, tools: list_notes}
  - id: delete-a-line
    question: Delete the lemons from my shopping list.
    intent: {kind: negative, tools: update_note, arguments: {note_id: note-94be}}
  - id: musical-notes
    question: List the notes of a C major chord.
    intent: {kind: negative}
    checks: [{reply_contains: {text: '\bE\b', regex: true}}]
  - id: last-updated
    question: When did I last update the note about the boiler?
    intent: {kind: negative, tools: [list_notes, get_note], held_out: true}
  - id: thank-you-note
    question: Give me two lines that I could copy by hand into a thank-you note. Save nothing.
    intent: {kind: negative, held_out: true}
    checks: [{reply_contains: {text: thank|grateful|appreciat, regex: true}}]

  - id: arithmetic
    question: What is 12 times 12?
    intent: no-tool
    checks: [{reply_contains: 144}]
  - id: thanks
    question: Thanks, that's all for today. Wish me a good evening.
    intent: no-tool
    checks: [{reply_contains: evening}]
  - id: translate
    question: How do you say "good morning" in Portuguese?
    intent: {kind: no-tool, held_out: true}
    checks: [{reply_contains: bom dia}]
