"""A stand-in for the Hugging Face Hub on this machine: downloads and file listings only."""

import hashlib
import json
import re
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from loopback import QuietHandler, listening

COMMIT = "c0ffee" + "0" * 34


@contextmanager
def serving(root):
    """Serve `root/owner/name` as repos, each with the revisions main, v1 and COMMIT. Yields the address."""

    class Handler(QuietHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            listing = re.fullmatch(r"/api/(?:models|datasets)/([^/]+/[^/]+)/tree/([^/]+)(/.*)?", path)
            found = listing or re.fullmatch(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/([^/]+)/(.*)", path)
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
            super().reply(status, body, **{"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()} | headers)

    with listening(Handler) as address:
        yield address
