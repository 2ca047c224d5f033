# Build from the top of the checkout: docker build -f mcp_qa_eval/demo/Dockerfile .
FROM python:3.12-slim

WORKDIR /app
COPY mcp_qa_eval/demo/requirements.txt ./
RUN pip install --no-cache-dir --no-deps --disable-pip-version-check --root-user-action=ignore -r requirements.txt

COPY seeds seeds
COPY mcp_qa_eval/demo mcp_qa_eval/demo
# The base image ships the standard library without bytecode, and the server's user cannot write any.
# Importing once, here, saves compiling it at every start.
RUN python -m compileall -q mcp_qa_eval \
 && python -c "import argparse, urllib.request, anyio._backends._asyncio, mcp_qa_eval.demo.serve, mcp_qa_eval.demo.memos" \
 && chmod -R a+rX /app

USER 65534:65534
ENV DEMO_HOST=0.0.0.0
EXPOSE 8099
HEALTHCHECK --interval=3s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8099); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["python", "-m", "mcp_qa_eval.demo"]
CMD ["memos"]
