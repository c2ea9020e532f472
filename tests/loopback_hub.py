"""A stand-in for the Hugging Face Hub on this machine: downloads and file listings only."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


@contextmanager
def serving(root):
    """Serve `root/owner/name` as repos, each with the revisions main, v1 and COMMIT. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)/tree/([^/]+)(/.*)?", path)
            found = listing or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.*)", path)
            if not found or not (repo := root / found[1]).is_dir():
                self.reply(404, **{"X-Error-Code": "RepoNotFound"})
            elif found[2] not in ("main", "v1", COMMIT):
                self.reply(404, **{"X-Error-Code": "RevisionNotFound"})
            elif listing:
                files = [file for file in repo.rglob("*") if file.is_file()]
                entries = [
                    {"type": "file", "path": file.relative_to(repo).as_posix(), "size": file.stat().st_size, "oid": "0"}
                    for file in files
                ]
                self.reply(200, json.dumps(entries).encode())
            elif (repo / found[3]).is_file():
                self.reply(200, (repo / found[3]).read_bytes())
            else:
                self.reply(404, **{"X-Error-Code": "EntryNotFound"})

        do_HEAD = do_GET

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            usual = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
