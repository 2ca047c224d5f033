format: 1
tools:
  memo_list_memos:
    arguments:
      filter: "A condition in SQL. Examples: content LIKE 'word'; tag = 'work'."
