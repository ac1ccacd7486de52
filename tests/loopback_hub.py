"""An in-memory Hugging Face Hub on 127.0.0.1, for tests that drive the real huggingface_hub client.

It serves models, and data sets to read. With no Xet, the client needs HF_HUB_DISABLE_XET to upload through LFS.
"""

import base64
import hashlib
import json
import re
import threading
from collections import namedtuple
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import unquote, urlsplit

import yaml

LFS_SUFFIXES = (".safetensors", ".png")
GITATTRIBUTES = "".join(f"*{suffix} filter=lfs diff=lfs merge=lfs -text\n" for suffix in LFS_SUFFIXES).encode()
NO_TOKEN = "Invalid username or password."
# The client sleeps t + 1 seconds before each retry, so t=0 is the shortest wait on offer.
RATE_LIMIT = {"RateLimit": '"api";r=0;t=0', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'}

Commit = namedtuple("Commit", "sha message files")  # files is the whole tree, not only what changed


@dataclass
class Repo:
    id: str
    private: bool
    commits: list = field(default_factory=list)
    refs: dict = field(default_factory=dict)
    lfs: dict = field(default_factory=dict)  # sha256 -> uploaded bytes

    def commit(self, message, files):
        sha = hashlib.sha1(repr((self.id, len(self.commits), message, files)).encode()).hexdigest()
        self.commits.append(Commit(sha, message, files))
        self.refs["main"] = sha
        return sha

    def at(self, revision):
        for commit in self.commits:
            if commit.sha == self.refs.get(revision, revision):
                return commit
        raise _Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")


class _Refusal(Exception):
    def __init__(self, status, message, code=None, headers=None, **body):
        # Header values must be one line of ASCII; YAML errors and file names may be neither.
        headers = {"X-Error-Message": message.encode("unicode_escape").decode(), **(headers or {})}
        self.reply = status, {"error": message, **body}, headers | ({"X-Error-Code": code} if code else {})


def _oid(path, data):
    if data and path.endswith(LFS_SUFFIXES):  # the client never sends an empty file through LFS
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    # Left at HTTP/1.0: a kept-alive connection would go on answering after stop().
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        try:
            status, content, headers = self.server.answer(self.command, path, self.headers["Authorization"], body)
        except _Refusal as refusal:
            status, content, headers = refusal.reply
        if not isinstance(content, bytes):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json", **headers}
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *args):
        pass


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64  # snapshot_download opens more connections at once than the default of 5


class LoopbackHub:
    """Serves while used as a context manager. `token` belongs to the user ada and `other_token` to bob."""

    token = "hf_loopback_ada"
    other_token = "hf_loopback_bob"

    def __init__(self):
        self.repos = {}
        self.requests = []  # (method, path without the query)
        self.rate_limited = False
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        # shutdown() waits out one poll, which by default would add half a second to every test.
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.stop()

    def stop(self):
        """Close the socket, so that connections are refused. Safe to call again."""
        self._server.shutdown()
        self._server.server_close()

    def put_data_set(self, repo_id, files, private=False):
        stored = repo_id.replace("/", "/set-")
        self.repos.setdefault(stored, Repo(stored, private)).commit("upload", files)

    def _answer(self, method, path, authorization, body):
        with self._lock:
            self.requests.append((method, path))
            if self.rate_limited:
                raise _Refusal(429, "Too many requests", headers=RATE_LIMIT)
            user = {f"Bearer {self.token}": "ada", f"Bearer {self.other_token}": "bob"}.get(authorization)
            if authorization and not user:
                # The client matches this exact text to tell a bad token from a missing repo.
                raise _Refusal(401, "Invalid credentials in Authorization header")
            # A data set is read like a model, and is stored under "user/repo" with a prefix of its own.
            path = re.sub(r"^(/api)?/datasets/([^/]+)/", lambda m: f"{'/api/models' if m[1] else ''}/{m[2]}/set-", path)
            for pattern, handler in self._ROUTES:
                if match := re.fullmatch(pattern.replace("<repo>", "([^/]+(?:/[^/]+)??)"), f"{method} {path}"):
                    return handler(self, user, body, *map(unquote, match.groups("main")))
            raise _Refusal(501, f"LoopbackHub does not implement {method} {path}")

    def _repo(self, user, repo_id, write=False):
        repo, is_owner = self.repos.get(repo_id), repo_id.split("/")[0] == user
        hidden = repo is None or (repo.private and not is_owner)
        if not user and (hidden or write):
            # The real Hub's 401 has no error code. The client infers this one, but only from an https URL.
            raise _Refusal(401, NO_TOKEN, "RepoNotFound")
        if hidden:
            raise _Refusal(404, "Repository not found", "RepoNotFound")
        if write and not is_owner:
            raise _Refusal(403, "You have no write access to this repo")
        return repo

    def _whoami(self, user, body):
        if not user:
            raise _Refusal(401, NO_TOKEN)
        auth = {"type": "access_token", "accessToken": {"displayName": "loopback", "role": "write"}}
        return 200, {"type": "user", "name": user, "orgs": [], "auth": auth}, {}

    def _create_repo(self, user, body):
        if not user:
            raise _Refusal(401, NO_TOKEN)
        asked = json.loads(body)
        owner = asked.get("organization") or user
        if owner != user:
            raise _Refusal(403, f'You don\'t have the rights to create a model under the namespace "{owner}"')
        repo_id = f"{owner}/{asked['name']}"
        url = f"{self.url}/{repo_id}"
        if repo_id in self.repos:
            raise _Refusal(409, "You already created this model repo", url=url)  # exist_ok reads the URL
        self.repos[repo_id] = Repo(repo_id, private=asked.get("visibility") == "private")
        self.repos[repo_id].commit("initial commit", {".gitattributes": GITATTRIBUTES})
        return 200, {"url": url, "name": repo_id}, {}

    def _validate_yaml(self, user, body):
        block = re.match(r"\s*---\r?\n(.*?)^---[ \t]*\r?$", json.loads(body)["content"], re.S | re.M)
        try:
            metadata = (block and yaml.safe_load(block[1])) or {}
            if not isinstance(metadata, dict):
                raise ValueError("the metadata must be a mapping")
            for result in (result for model in metadata.get("model-index", []) for result in model["results"]):
                if not re.fullmatch(r"(?:[\w-]+/)?[\w.-]+", result["dataset"]["type"]):
                    raise ValueError("dataset.type must be a data set's id")
        except (yaml.YAMLError, ValueError) as error:
            raise _Refusal(400, "Invalid YAML in README.md", errors=[{"message": str(error)}]) from error
        return 200, {"errors": [], "warnings": []}, {}

    def _info(self, user, body, repo_id, revision):
        repo = self._repo(user, repo_id)
        commit = repo.at(revision)
        siblings = [{"rfilename": path} for path in sorted(commit.files)]
        return 200, {"id": repo_id, "sha": commit.sha, "private": repo.private, "siblings": siblings}, {}

    def _tree(self, user, body, repo_id, revision):
        files = sorted(self._repo(user, repo_id).at(revision).files.items())
        return 200, [{"type": "file", "path": p, "size": len(data), "oid": _oid(p, data)} for p, data in files], {}

    def _resolve(self, user, body, repo_id, revision, path):
        commit = self._repo(user, repo_id).at(revision)
        headers = {"X-Repo-Commit": commit.sha}  # on a 404 too, where it lets the client cache the absence
        if path not in commit.files:
            raise _Refusal(404, "Entry not found", "EntryNotFound", headers)
        return 200, commit.files[path], headers | {"ETag": f'"{_oid(path, commit.files[path])}"'}

    def _settings(self, user, body, repo_id):
        repo, asked = self._repo(user, repo_id, write=True), json.loads(body)
        if "visibility" in asked:
            repo.private = asked["visibility"] == "private"
        return 200, asked, {}

    def _tag(self, user, body, repo_id, revision):
        repo, tag = self._repo(user, repo_id, write=True), json.loads(body)["tag"]
        if tag in repo.refs:
            raise _Refusal(409, "Tag reference exists already")
        repo.refs[tag] = repo.at(revision).sha
        return 200, {}, {}

    def _preupload(self, user, body, repo_id, revision):
        existing, files = self._repo(user, repo_id, write=True).at(revision).files, []
        for path in (file["path"] for file in json.loads(body)["files"]):
            mode = "lfs" if path.endswith(LFS_SUFFIXES) else "regular"
            oid = _oid(path, existing[path]) if path in existing else None  # lets the client drop unchanged files
            files.append({"path": path, "uploadMode": mode, "shouldIgnore": False, "oid": oid})
        return 200, {"files": files}, {}

    def _lfs_batch(self, user, body, repo_id):
        repo, objects = self._repo(user, repo_id, write=True), json.loads(body)["objects"]
        for entry in objects:
            if entry["oid"] not in repo.lfs:
                entry["actions"] = {"upload": {"href": f"{self.url}/lfs/{repo_id}/{entry['oid']}"}}
        return 200, {"transfer": "basic", "objects": objects}, {}

    def _lfs_put(self, user, body, repo_id, oid):
        # Stands in for a presigned storage URL, so it comes without a token.
        if repo_id not in self.repos or hashlib.sha256(body).hexdigest() != oid:
            raise _Refusal(400, "The upload does not match its repo and sha256")
        self.repos[repo_id].lfs[oid] = body
        return 200, b"", {}

    def _commit(self, user, body, repo_id, revision):
        repo = self._repo(user, repo_id, write=True)
        if revision != "main":
            raise _Refusal(404, f"No such branch: {revision}", "RevisionNotFound")
        head = repo.at(revision)
        (_, header), *operations = [(op["key"], op["value"]) for op in map(json.loads, body.splitlines())]
        if not head.sha.startswith(header.get("parentCommit", "")):
            raise _Refusal(412, "A commit has happened since. Please refresh and try again.")
        files = dict(head.files)
        for kind, value in operations:
            path = value["path"]
            if kind == "file":
                files[path] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                if value["oid"] not in repo.lfs:
                    raise _Refusal(400, f"The LFS object for {path} was never uploaded")
                files[path] = repo.lfs[value["oid"]]
            else:
                inside = [p for p in files if p.startswith(path.rstrip("/") + "/")]
                doomed = files.keys() & (inside if kind == "deletedFolder" else [path])
                if not doomed:
                    raise _Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
                files = {p: data for p, data in files.items() if p not in doomed}
        sha = repo.commit(header["summary"], files)
        return 200, {"success": True, "commitOid": sha, "commitUrl": f"{self.url}/{repo_id}/commit/{sha}"}, {}

    _ROUTES = (
        ("GET /api/whoami-v2", _whoami),
        ("POST /api/repos/create", _create_repo),
        ("POST /api/validate-yaml", _validate_yaml),
        ("GET /api/models/<repo>(?:/revision/([^/]+))?", _info),
        ("GET /api/models/<repo>/tree/([^/]+)", _tree),
        ("PUT /api/models/<repo>/settings", _settings),
        ("POST /api/models/<repo>/tag/([^/]+)", _tag),
        ("POST /api/models/<repo>/preupload/([^/]+)", _preupload),
        ("POST /api/models/<repo>/commit/([^/]+)", _commit),
        (r"POST /<repo>\.git/info/lfs/objects/batch", _lfs_batch),
        ("PUT /lfs/<repo>/([0-9a-f]{64})", _lfs_put),
        ("(?:GET|HEAD) /<repo>/resolve/([^/]+)/(.+)", _resolve),
    )
