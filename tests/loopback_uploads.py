"""Strict stand-ins on this machine for uploads: Zenodo's deposit API, and the Hub's repos, commits, LFS and tags."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit

from loopback import QuietHandler

ZENODO_TOKEN, HUB_TOKEN = "z3n0d0" * 10, "hf_" + "t0ken" * 7


class RefusedError(Exception):
    """A status, a message, and headers."""


@dataclass
class Traffic:
    """The requests to both, and what goes wrong with them.

    A fault is by the request's number: a status, `before` or `after` (the connection is cut before or
    after the request takes effect), or `corrupt`. After a cut with `down`, all requests are cut.
    """

    requests: list = field(default_factory=list)
    faults: dict = field(default_factory=dict)
    down: bool = False

    def handler(traffic, site):
        class Handler(QuietHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                number, url = len(traffic.requests), urlsplit(self.path)
                traffic.requests.append((self.command, self.path))
                fault = traffic.faults.get(number)
                if fault == "before" or (traffic.down and traffic.faults and number > min(traffic.faults)):
                    return None
                if isinstance(fault, int):
                    return self.reply(fault, b"<html>Busy</html>", **{"Retry-After": "77"})
                self.base, self.query = f"http://{self.headers['Host']}", parse_qs(url.query)
                try:
                    status, answer, *headers = site.answer(
                        self, unquote(url.path), body[::-1] if fault == "corrupt" else body
                    )
                except RefusedError as error:
                    status, message, *headers = error.args
                    answer = {"status": status, "message": message, "error": message}
                if fault == "after":
                    return None
                content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                return self.reply(status, content, **{"Content-Type": "application/json"} | dict(*headers))

            do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

        return Handler


def need(holds, status, message, headers=()):
    if not holds:
        raise RefusedError(status, message, dict(headers))


@dataclass
class Deposits:
    deposits: dict = field(default_factory=dict)  # id -> concept, submitted, metadata, files
    received: list = field(default_factory=list)  # the name and checksum of each upload
    old_style: bool = False  # `newversion` answers with the old deposit, as the documentation has it

    def new(self, concept=None, **parts):
        number = 101 + 2 * len(self.deposits)
        self.deposits[number] = {
            "concept": concept or str(number - 1),
            "submitted": False,
            "metadata": {},
            "files": {},
        } | parts
        return number

    def shown(self, number, base):
        own, address = self.deposits[number], f"{base}/api/deposit/depositions"
        last = max(n for n, other in self.deposits.items() if other["concept"] == own["concept"])
        doi = f"10.5281/zenodo.{number}"
        return {
            "id": number, "conceptrecid": own["concept"], "submitted": own["submitted"],
            "state": "done" if own["submitted"] else "unsubmitted",
            "metadata": own["metadata"] | {"prereserve_doi": {"doi": doi, "recid": number}},
            "links": {
                "bucket": f"{base}/api/files/b{number}", "latest_draft": f"{address}/{last}",
                "html": f"{base}/deposit/{number}",
            },
        } | ({"doi": doi} if own["submitted"] else {})  # fmt: skip

    def answer(self, request, path, body):
        method, base, given = request.command, request.base, request.headers.get("Authorization")
        need(request.headers["User-Agent"].startswith("sslnl/"), 403, "Name your tool.")
        need(given == f"Bearer {ZENODO_TOKEN}", 401, f"No such token: {given}")
        if body and not path.startswith("/api/files/"):
            need(request.headers["Content-Type"] == "application/json", 415, "Unsupported media type")
        if path == "/api/deposit/depositions":
            if method == "POST":
                need(json.loads(body) == {}, 400, "Send {}.")
                return 201, self.shown(self.new(), base)
            # As InvenioRDM's search_drafts: `status` is ignored, and each record stands once, at its newest version.
            (size,), (page,) = (request.query[name] for name in ("size", "page"))
            own = [self.shown(n, base) for n in {d["concept"]: n for n, d in self.deposits.items()}.values()]
            return 200, own[(int(page) - 1) * int(size) :][: int(size)]
        area, number, rest = re.fullmatch(
            r"/api/(deposit/depositions/|files/b|records/)(\d+)/?(.*)", path, re.DOTALL
        ).groups()
        need(own := self.deposits.get(number := int(number)), 404, "The persistent identifier does not exist.")
        versions = [n for n, other in self.deposits.items() if other["concept"] == own["concept"]]
        published = [n for n in versions if self.deposits[n]["submitted"]]
        if (method, area, rest) == ("GET", "records/", "versions/latest"):
            return 200, {"id": max(published)}
        if (method, rest) == ("GET", ""):
            return 200, self.shown(number, base)
        ids = {hashlib.sha1(name.encode()).hexdigest(): name for name in own["files"]}
        if (method, rest) == ("GET", "files"):
            files = ((key, name, own["files"][name]) for key, name in ids.items())
            return 200, [
                {"id": k, "filename": n, "filesize": len(c), "checksum": hashlib.md5(c).hexdigest()}
                for k, n, c in files
            ]
        if (method, rest) == ("POST", "actions/newversion"):
            need(number == versions[-1] and own["submitted"], 400, "Take the latest version, and only one draft.")
            draft = self.new(own["concept"], files=dict(own["files"]), metadata=dict(own["metadata"]))
            return 201, self.shown(number if self.old_style else draft, base)
        need(not own["submitted"], 403, "It is published.")
        if (method, area) == ("PUT", "files/b"):
            need("/" not in rest and len({*own["files"], rest}) <= 100, 400, "No slash, and 100 files.")
            need(request.headers["Content-Type"] == "application/octet-stream", 415, "Send raw bytes.")
            need(body, 400, "Empty files are not accepted.")
            own["files"][rest], checksum = body, hashlib.md5(body).hexdigest()
            self.received.append((rest, checksum))
            return 201, {"key": rest, "size": len(body), "checksum": f"md5:{checksum}"}
        if method == "DELETE":
            del own["files"][ids[rest.removeprefix("files/")]]
            return 204, b""
        metadata = json.loads(body)["metadata"] if method == "PUT" else own["metadata"]
        need(all(map(metadata.get, ("title", "description", "creators", "license"))), 400, "A field is missing.")
        need(
            metadata["upload_type"] in ("dataset", "software") and metadata["license"].islower(),
            400,
            "Not a valid choice.",
        )
        need(
            all("name" in c and c.keys() <= {"name", "affiliation", "orcid"} for c in metadata["creators"]),
            400,
            "Creators.",
        )
        if method == "PUT":
            need(all({"start", "end"} <= d.keys() for d in metadata.get("dates", ())), 400, "Invalid date provided.")
        own["metadata"] = metadata
        if method == "PUT":
            return 200, self.shown(number, base)
        need(rest == "actions/publish" and own["files"], 400, "Upload a file first.")
        own["submitted"] = True
        return 202, self.shown(number, base)


@dataclass
class Repos:
    repos: dict = field(default_factory=dict)  # "models/owner/name" -> private, commits (each name -> bytes), tags
    objects: dict = field(default_factory=dict)  # LFS, by SHA-256
    received: list = field(default_factory=list)

    def files(self, repo="models/lab/m", tag=None):
        return self.repos[repo]["commits"][self.repos[repo]["tags"][tag] if tag else -1]

    def entry(self, name, content):
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        lfs = (
            {"lfs": {"oid": sha, "size": len(content), "pointerSize": 130}}
            if (sha := hashlib.sha256(content).hexdigest()) in self.objects
            else {}
        )
        return {"type": "file", "path": name, "size": len(content), "oid": "0" * 40 if lfs else blob} | lfs

    def answer(self, request, path, body):
        if path.startswith("/lfs/"):
            need(hashlib.sha256(body).hexdigest() == path[5:], 500, "Bad digest")
            self.objects[path[5:]] = body
            self.received.append(path[5:])
            return 200, b""
        need(
            request.headers.get("Authorization") == f"Bearer {HUB_TOKEN}",
            401,
            "Invalid credentials in Authorization header",
        )
        if path == "/api/validate-yaml":
            return 200, {"errors": [], "warnings": []}
        if path == "/api/repos/create":
            asked = json.loads(body)
            key = f"{asked.get('type') or 'model'}s/{asked['organization']}/{asked['name']}"
            url = {"url": f"{request.base}/{key.removeprefix('models/')}"}
            private = asked.get("private") or asked.get("visibility") == "private"
            known = self.repos.setdefault(key, new := {"private": private, "commits": [{}], "tags": {}})
            return (200 if known is new else 409), url
        found = re.fullmatch(
            r"(?:/api)?(?:/(models|datasets|spaces))?/([^/]+/[^/]+?)(?:\.git)?(?:/(\w+)(?:/(.*))?)?", path
        )
        need(
            found and (repo := self.repos.get(f"{found[1] or 'models'}/{found[2]}")),
            404,
            "No repo",
            {"X-Error-Code": "RepoNotFound"},
        )
        action, (revision, _, name) = found[3], (found[4] or "").partition("/")
        at = repo["tags"].get(revision, int(revision) if revision.isdecimal() else len(repo["commits"]) - 1)
        files, sha = repo["commits"][at], f"{at:040}"
        match action:
            case None | "revision":
                return 200, {
                    "id": found[2],
                    "private": repo["private"],
                    "sha": sha,
                    "siblings": [{"rfilename": n} for n in files],
                }
            case "settings":
                asked = json.loads(body)
                repo["private"] = bool(asked.get("private") or asked.get("visibility") == "private")
                return 200, {}
            case "refs":
                tags = [
                    {"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": f"{n:040}"}
                    for tag, n in repo["tags"].items()
                ]
                return 200, {"branches": [], "converts": [], "tags": tags}
            case "tag":
                need((tag := json.loads(body)["tag"]) not in repo["tags"], 409, "The tag exists.")
                repo["tags"][tag] = at
                return 200, {}
            case "tree":
                need(
                    not name or any(n.startswith(name) for n in files),
                    404,
                    "No folder",
                    {"X-Error-Code": "EntryNotFound"},
                )
                return 200, [self.entry(n, content) for n, content in files.items() if n.startswith(name)]
            case "resolve":
                need(name in files, 404, "No file", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
                return 200, files[name], {"X-Repo-Commit": sha, "ETag": hashlib.sha1(files[name]).hexdigest()}
            case "preupload":
                modes = {
                    f["path"]: "lfs" if b"\0" in base64.b64decode(f["sample"]) else "regular"
                    for f in json.loads(body)["files"]
                }
                return 200, {
                    "files": [{"path": n, "uploadMode": mode, "shouldIgnore": False} for n, mode in modes.items()]
                }
            case "info":
                wanted = json.loads(body)["objects"]
                for own in (own for own in wanted if own["oid"] not in self.objects):
                    own["actions"] = {"upload": {"href": f"{request.base}/lfs/{own['oid']}"}}
                return 200, {"transfer": "basic", "objects": wanted}
        need(action == "commit", 404, "No such route")
        files = dict(files)
        for line in map(json.loads, body.splitlines()[1:]):
            own = line["value"]
            if line["key"] == "deletedFile":
                del files[own["path"]]
            else:
                files[own["path"]] = (
                    self.objects[own["oid"]] if line["key"] == "lfsFile" else base64.b64decode(own["content"])
                )
        repo["commits"].append(files)
        return 200, {"commitUrl": f"{request.base}/{found[2]}/commit/{(sha := f'{at + 1:040}')}", "commitOid": sha}
