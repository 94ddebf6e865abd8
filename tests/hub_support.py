"""A real hub on a course of its own, and people who use it over HTTP."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import psutil
import requests
import websocket
from jupyterhub.utils import random_port

from autograde.course import Course, Student
from autograde.materials import BUNDLED
from blocklab.exchange.client import encode
from hub_config import state_folder
from hub_config.accounts import read_sheet

BLOCKLAB = Path(sys.executable).with_name("blocklab")
NORMS = "01-norms"
PATIENCE = 120  # seconds; only a failure waits this long
PAUSE = 0.05  # seconds between two looks
MARKUP = '<img src=x onerror="window.injected=1"><script>window.injected=1</script>'


def wait_for(condition: Callable[[], object], what: str, seconds: float = 0):
    deadline = time.monotonic() + (seconds or PATIENCE)
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(PAUSE)
    return found


def make_course(root: Path, size: int, settings: str = "") -> Course:
    """Students s01, s02... with 01-norms released."""
    course = Course.create(root)
    if settings:
        (root / "course.toml").write_text(settings)
    course.add_students(Student(f"s{n:02}", "Student", f"{n:02}") for n in range(1, size + 1))
    course.release(NORMS)
    return course


def own_settings(course: Course, *lines: str) -> None:
    (state_folder(course.root) / "jupyterhub_config.py").write_text("\n".join(lines))


def norms(**answers: str) -> dict[str, bytes]:
    """The released notebook with these cells filled in, as a submission's files."""
    notebook = json.loads((BUNDLED / "release" / NORMS / "norms.ipynb").read_bytes())
    for cell in notebook["cells"]:
        cell["source"] = answers.pop(cell["id"], cell["source"])
    assert not answers
    return {"norms.ipynb": json.dumps(notebook).encode()}


class Hub:
    def __init__(self, course: Course, prefix: str = "") -> None:
        self.course, self.prefix = course, prefix
        self.port = random_port()
        self.url = f"http://127.0.0.1:{self.port}{prefix}"
        self.service = f"{self.url}/services/course"
        self.command = [BLOCKLAB, "hub", "--course", str(course.root), "--port", str(self.port)]

    def __enter__(self) -> "Hub":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def start(self) -> None:
        output = self.course.root.with_suffix(".out")
        with output.open("w") as file:
            self.process = subprocess.Popen(self.command, stdout=file, stderr=file)
        try:
            wait_for(
                lambda: self.url in output.read_text() or self.process.poll() is not None, "the hub"
            )
            self.greeting = output.read_text()
            assert self.process.poll() is None, self.greeting
        except BaseException:
            self.process.kill()
            raise

    def password(self, name: str) -> str:
        sheets = (self.course.root / "hub").glob("logins-*.csv")
        return {row["username"]: row["password"] for s in sheets for row in read_sheet(s)}[name]

    def log_in(self, name: str, password: str | None = None) -> "Person":
        person = Person(self, name)
        answer = person.try_password(password or self.password(name))
        assert answer.status_code == 302, answer.text
        return person

    def family(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, module: str) -> psutil.Process:
        children = filter(alive, psutil.Process(self.process.pid).children())
        (found,) = [child for child in children if module in command_of(child)]
        return found

    def suspend_grading(self) -> psutil.Process:
        """At a moment when it holds no lock, which would turn the next submission away."""
        grading = self.child("hub_config.grading")
        with self.course.files_lock, self.course.db.write():
            grading.suspend()
            wait_for(lambda: grading.status() == psutil.STATUS_STOPPED, "the grader to stop")
        return grading

    def set_policy(self, *lines: str) -> None:
        """For 01-norms, in place of all other settings."""
        settings = ["[hub]", "uploads_per_minute = 100", f"[assignments.{NORMS}]", *lines]
        (self.course.root / "course.toml").write_text("\n".join(settings))

    def drain(self) -> None:
        wait_for(lambda: not self.course.queue(), "the queue to empty")


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def command_of(process: psutil.Process) -> list[str]:
    """Empty if it has ended: some of the hub's children last only a moment."""
    with suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


class Person:
    def __init__(self, hub: Hub, name: str) -> None:
        self.hub, self.name = hub, name
        self.browser = requests.Session()  # has cookies, and no token
        self.browser.trust_env = False
        self.server = f"{hub.url}/user/{name}"

    def try_password(self, password: str) -> requests.Response:
        fields = {"username": self.name, "password": password}
        return self.send_form(f"{self.hub.url}/hub/login", allow_redirects=False, **fields)

    def page(self, path: str) -> requests.Response:
        return self.browser.get(f"{self.hub.service}/{path}", timeout=PATIENCE)

    def xsrf(self, page: str) -> str:
        return re.search(r'name="_xsrf" value="([^"]+)"', self.browser.get(page).text)[1]

    def send_form(self, page: str, allow_redirects: bool = True, **fields) -> requests.Response:
        data = {"_xsrf": self.xsrf(page), **fields}
        return self.browser.post(page, data, allow_redirects=allow_redirects, timeout=PATIENCE)

    @cached_property
    def token(self) -> str:
        self.browser.get(f"{self.hub.url}/hub/home")
        xsrf = {"_xsrf": self.browser.cookies.get("_xsrf", path=f"{self.hub.prefix}/hub/")}
        url = f"{self.hub.url}/hub/api/users/{self.name}/tokens"
        return self.browser.post(url, params=xsrf).json()["token"]

    def request(self, method: str, url: str, **options) -> requests.Response:
        headers = {"Authorization": f"token {self.token}", **options.pop("headers", {})}
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, url, headers=headers, timeout=PATIENCE, **options)

    def api(self, method: str, path: str, **options) -> requests.Response:
        return self.request(method, f"{self.hub.service}/api/{path}", **options)

    def submit(self, files: dict[str, bytes], assignment: str = NORMS, **extra):
        body = {"files": encode(files), **extra}
        return self.api("POST", f"assignments/{assignment}/attempts", json=body)

    def servers(self) -> dict:
        return self.request("GET", f"{self.hub.url}/hub/api/users/{self.name}").json()["servers"]

    def start_server(self) -> None:
        self.request("POST", f"{self.hub.url}/hub/api/users/{self.name}/server")
        wait_for(lambda: self.servers().get("", {}).get("ready"), f"{self.name}'s server")

    def in_list(self, action: str, assignment: str = NORMS) -> dict:
        """Press one of the Assignment List's buttons."""
        body = {"course_id": self.hub.course.root.name, "assignment_id": assignment}
        return self.request("POST", f"{self.server}/assignments/{action}", json=body).json()

    @cached_property
    def kernel(self) -> str:
        return self.request("POST", f"{self.server}/api/kernels").json()["id"]

    def run(self, code: str) -> str:
        """What the code prints, or the name of the error, in a kernel of this person's server."""
        url = f"{self.server.replace('http', 'ws', 1)}/api/kernels/{self.kernel}/channels"
        header = {"msg_id": uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
        message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        token = [f"Authorization: token {self.token}"]
        output = ""
        with closing(websocket.create_connection(url, PATIENCE, header=token)) as channel:
            channel.send(json.dumps({**message, "content": {"code": code, "silent": False}}))
            while True:
                reply = json.loads(channel.recv())
                if reply["parent_header"].get("msg_id") == header["msg_id"]:
                    content = reply["content"]
                    if reply["channel"] == "iopub":
                        output += content.get("text", "") + content.get("ename", "")
                    if content.get("execution_state") == "idle":
                        return output.strip()
