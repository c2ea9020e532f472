"""Stand-ins for Zenodo and WebMAUS on this machine, after their documented protocols."""

import email
import hashlib
import io
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote
from xml.sax.saxutils import escape

import soundfile
from made_up_speech import MAUS, PHONE_SECONDS, textgrid, timed


class QuietHandler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *args):
        pass


@contextmanager
def listening(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@dataclass
class Zenodo:
    records: dict = field(default_factory=dict)  # id -> name -> bytes
    concepts: dict = field(default_factory=dict)  # id -> its latest version's, found only under versions/latest
    faults: list = field(default_factory=list)  # for the next downloads: "cut", "corrupt" or a status
    ranges: bool = True
    downloads: list = field(default_factory=list)  # name, first byte
    headers: list = field(default_factory=list)

    def handler(zenodo):
        class Handler(QuietHandler):
            def do_GET(self):
                zenodo.headers.append(self.headers)
                number, latest, name = re.fullmatch(
                    r"/api/records/(\d+)(/versions/latest)?(?:/files/(.+)/content)?", self.path
                ).groups()
                number = zenodo.concepts.get(int(number)) if latest else int(number)
                if number not in zenodo.records:
                    self.reply(404, b'{"status": 404, "message": "The persistent identifier does not exist."}')
                elif name:
                    self.send_file(unquote(name), zenodo.records[number][unquote(name)])
                else:
                    files = [
                        {"key": key, "size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
                        for key, content in zenodo.records[number].items()
                    ]
                    record = {"id": number, "metadata": {"license": {"id": "cc-zero"}}, "files": files}
                    self.reply(200, json.dumps(record).encode())

            def send_file(self, name, content):
                first = int(re.match(r"bytes=(\d+)", self.headers.get("Range", "bytes=0"))[1]) * zenodo.ranges
                zenodo.downloads.append((name, first))
                fault, rest = zenodo.faults.pop(0) if zenodo.faults else None, content[first:]
                if isinstance(fault, int):
                    return self.reply(fault, b"<html>No</html>")
                body = {"cut": rest[: len(rest) * 2 // 3], "corrupt": rest[::-1], None: rest}[fault]
                return self.reply(206 if first else 200, body, **{"Content-Length": len(rest)})

        return Handler


@dataclass
class Webmaus:
    """It "aligns" made-up speech by giving each phone of the lexicon its fixed length."""

    loads: list = field(default_factory=list)  # the next answers of the load indicator; then 0
    faults: list = field(
        default_factory=list
    )  # for the next jobs: "false", "html", "cut", "elsewhere", "slow" or a status
    events: list = field(default_factory=list)
    jobs: list = field(default_factory=list)
    results: list = field(default_factory=list)

    def handler(maus):
        lock = threading.Lock()

        class Handler(QuietHandler):
            def do_GET(self):
                if self.path == "/services/getLoadIndicator":
                    maus.events.append(load := maus.loads.pop(0) if maus.loads else "0")
                    self.reply(200, load.encode())
                else:
                    self.reply(200, maus.results[int(self.path.rpartition("/")[2])].encode())

            def do_POST(self):
                assert self.path == "/services/runPipeline"
                head = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
                form = email.message_from_bytes(head + self.rfile.read(int(self.headers["Content-Length"])))
                parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
                job = {name: part.get_payload(decode=True) for name, part in parts.items()}
                assert (parts["SIGNAL"].get_filename()[-4:], parts["TEXT"].get_filename()[-4:]) == (".wav", ".txt")
                if len(job["TEXT"].split()) > 3000 and b"CHUNKER" not in job["PIPE"]:
                    maus.faults.insert(0, "false")
                with lock:
                    maus.events.append("job")
                    maus.jobs.append(job)
                    fault = maus.faults.pop(0) if maus.faults else None
                    grid = self.aligned(job)
                    maus.results.append(grid[:-40] if fault == "cut" else grid)
                    host = "localhost" if fault == "elsewhere" else "127.0.0.1"
                    link = f"http://{host}:{self.server.server_port}//data/{len(maus.results) - 1}"
                if fault == "slow":
                    return threading.Event().wait(0.6)
                if fault == "html" or isinstance(fault, int):
                    return self.reply(200 if fault == "html" else fault, b"<html><body>Proxy error<br></body></html>")
                success, link, log = (
                    ("false", "", "ERROR: G2P exited with <1>") if fault == "false" else ("true", link, "")
                )
                fields = {"success": success, "downloadLink": link, "output": log, "warnings": ""}
                body = "".join(f"<{name}>{escape(value)}</{name}>" for name, value in fields.items())
                return self.reply(200, f"<WebServiceResponseLink>{body}</WebServiceResponseLink>".encode())

            def aligned(self, job):
                seconds = soundfile.info(io.BytesIO(job["SIGNAL"])).duration
                words, phones = timed(job["TEXT"].decode().split(), MAUS)
                rest = [(phones[-1][1], seconds, "<p:>")] * (seconds > phones[-1][1] + PHONE_SECONDS)
                return textgrid([("ORT-MAU", words), ("KAN-MAU", words), ("MAU", phones + rest)], long=True)

        return Handler
