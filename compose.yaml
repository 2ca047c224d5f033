# The bundled memos server at http://localhost:8099/mcp. Its data is seeded afresh at every start.
services:
  memos:
    build:
      context: .
      dockerfile: mcp_qa_eval/demo/Dockerfile
    ports:
      - "127.0.0.1:8099:8099"
    environment:
      DEMO_TOKEN: ${DEMO_TOKEN:-memos_pat_demo}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection('127.0.0.1', 8099); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)
      interval: 3s
      timeout: 5s
      start_period: 30s
