format: 1
tools:
  memo_list_memos:
    arguments:
      filter: "A condition in CEL. Examples: content.contains('word'); 'work' in tags."
