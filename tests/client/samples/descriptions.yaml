format: 1
tools:
  search:
    description: Find memos, café included.
    arguments:
      query: Words to look for.
      filter.tag: One tag, without its hash sign.
  get: Fetch one memo.
