"""A small HTTP server to start as a target. Any Python image can run it."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

posts = []


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, data):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def do_GET(self):
        state = {
            "pid": os.getpid(),
            "posts": posts,
            "greeting": os.environ.get("GREETING"),
            "argv": sys.argv[2:],
        }
        self.reply(503 if self.path == "/sick" else 200, state)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        posts.append([self.path, self.headers.get("Authorization"), body])
        self.reply(409 if self.path == "/taken" else 200, {"session": {"token": "born-in-seeding"}})


print("listening soon", flush=True)
HTTPServer((os.environ.get("BIND", "127.0.0.1"), int(sys.argv[1])), Handler).serve_forever()
