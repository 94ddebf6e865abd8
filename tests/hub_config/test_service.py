"""The course service, the students' sandbox and a crash, on one real hub."""

import base64
import csv
import io
import signal
import socket
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
import requests

from autograde.course import Course, Student
from autograde.sandbox.bubblewrap import private_folders
from blocklab.errors import BlocklabError
from hub_config.launch import serve
from tests.hub_support import (
    MARKUP,
    NORMS,
    Hub,
    Person,
    alive,
    command_of,
    make_course,
    norms,
    wait_for,
)
from tests.support import blocklab, reference

pytestmark = pytest.mark.slow

SETTINGS = f"""
timezone = "Europe/Paris"
[hub]
memory_limit_mb = 1000
upload_limit_mb = 1
uploads_per_minute = 12
[assignments.{NORMS}]
due = 2100-07-01 17:00:00
"""
RIGHT = norms(layer_norm=reference("layer_norm"))
INSTRUCTOR_PAGES = ["class", f"class/{NORMS}", "students/s01", "export/csv", "export/canvas"]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("hub") / "course", 12, SETTINGS)
    (course.root / "models").mkdir()
    (course.root / "models" / "weights.txt").write_text("shared")
    with Hub(course) as hub:
        yield hub


@pytest.fixture(scope="module")
def instructor(hub):
    return hub.log_in("instructor")


@pytest.fixture(scope="module")
def in_lab(hub):
    student = hub.log_in("s01")
    student.start_server()
    return student


@pytest.fixture
def set_policy(hub):
    path = hub.course.root / "course.toml"
    yield lambda lines: path.write_text(SETTINGS + lines)
    path.write_text(SETTINGS)


def offered(page):
    """The file behind an export page's link."""
    return base64.b64decode(page.text.split("base64,")[1].split('"')[0]).decode("utf-8-sig")


def test_nobody_gets_in_without_logging_in(hub):
    assert hub.password("instructor") in hub.greeting
    stranger = Person(hub, "s01")
    for path in ["grades", "attempts/1", "laptop.zip", *INSTRUCTOR_PAGES]:
        assert "/hub/login" in stranger.page(path).url
    for headers in ({}, {"Authorization": "token made-up"}):
        url = f"{hub.service}/api/assignments/{NORMS}"
        assert stranger.browser.get(url, headers=headers).status_code == 403
        refusal = stranger.browser.post(f"{url}/attempts", headers=headers)
        assert (refusal.status_code, refusal.headers["Connection"]) == (403, "close")
    for name, password in [("s01", ""), ("s01", hub.password("s02")), ("new", "my-own-password")]:
        assert Person(hub, name).try_password(password).status_code == 403


def test_guessing_a_password_is_slowed(hub):
    guesser = Person(hub, "nobody")
    assert [guesser.try_password("wrong").status_code for _ in range(11)] == [403] * 10 + [429]


def test_a_roster_a_changed_password_and_a_reset_work_at_once(hub, instructor, tmp_path):
    roster = tmp_path / "roster.csv"
    roster.write_text("id,first_name,last_name\nLate01,Student,Late\n")
    assert blocklab("roster", "import", roster, cwd=hub.course.root).returncode == 0
    (name,) = [student.id for student in hub.course.students() if student.last_name == "Late"]
    first = hub.password(name)
    student = hub.log_in(name.upper(), first)
    assert f"Log out {name}" in student.page("grades").text

    page, chosen = f"{hub.url}/hub/password", "a phrase of my own"
    for old, new in [("wrong", chosen), (first, "short")]:
        assert student.send_form(page, old=old, new=new, again=new).status_code == 400
    assert student.send_form(page, old=first, new=chosen, again=chosen).ok
    assert Person(hub, name).try_password(first).status_code == 403
    hub.log_in(name, chosen)
    assert "Uncaught exception" not in (hub.course.root / "hub" / "hub.log").read_text()

    hub.log_in(name, blocklab("password", name, cwd=hub.course.root).stdout.strip())
    assert Person(hub, name).try_password(chosen).status_code == 403
    shown = instructor.send_form(f"{hub.service}/students/{name}", action="password").text
    hub.log_in(name, shown.split(f"password of {name} is ")[1].split(".")[0])


def test_the_name_and_the_time_are_the_hubs(hub):
    before = datetime.now(UTC)
    files = {**RIGHT, "timestamp.txt": b"2001-01-01 00:00:00 UTC"}
    claims = {"student": "s03", "time": "2001-01-01", "timestamp": "2001-01-01"}
    receipt = hub.log_in("s02").submit(files, **claims).json()
    (attempt,) = hub.course.attempts("s02")
    assert before < attempt.time < datetime.now(UTC)
    assert (receipt["number"], receipt["checksum"]) == (1, attempt.checksum)
    assert "2 of 3 exercises are untouched: rms_norm" in receipt["receipt"]
    assert hub.course.files(attempt) == RIGHT
    assert hub.course.attempts("s03") == []


def test_a_student_reaches_only_their_own(hub, in_lab):
    owner, other = hub.log_in("s04"), hub.log_in("s03")
    owner.submit(RIGHT)
    hub.drain()
    (attempt,) = hub.course.attempts("s04")
    assert "layer_norm" in owner.page(f"attempts/{attempt.id}").text
    assert "2100-07-01 17:00 CEST" in owner.page("grades").text
    assert other.page(f"attempts/{attempt.id}").status_code == 404
    assert other.api("GET", f"assignments/{NORMS}/feedback?student=s04").json() == {"pages": []}
    assert other.request("GET", f"{in_lab.server}/api/contents").status_code == 403

    for path in INSTRUCTOR_PAGES:
        assert other.page(path).status_code == 403
        assert other.request("POST", f"{hub.service}/{path}").status_code == 403
    assert other.api("PUT", "assignments/02-dropout/release").status_code == 403
    for name in ("02-dropout", f"..%2Fsource%2F{NORMS}"):
        assert other.api("GET", f"assignments/{name}").status_code == 404
        assert other.submit(RIGHT, name).status_code == 404
    names = zipfile.ZipFile(io.BytesIO(other.page("laptop.zip").content)).namelist()
    assert [name.split("/")[-1] for name in names if name.endswith(".ipynb")] == ["norms.ipynb"]


def test_a_cookie_alone_changes_nothing(hub, instructor):
    page = f"{hub.service}/class"
    form = {"action": "release", "assignment": "03-masks"}
    student_page = f"{hub.url}/hub/password"
    instructor.page("class")
    for xsrf in ({}, {"_xsrf": hub.log_in("s03").xsrf(student_page)}):
        assert instructor.browser.post(page, form | xsrf).status_code == 403
    assert (
        instructor.browser.put(f"{hub.service}/api/assignments/03-masks/release").status_code == 403
    )
    change = {"old": hub.password("instructor"), "new": "x" * 12, "again": "x" * 12}
    assert instructor.browser.post(student_page, change).status_code == 403
    assert hub.course.released() == [NORMS]
    assert "03-masks is released" in instructor.send_form(page, **form).text
    assert hub.course.released() == [NORMS, "03-masks"]
    instructor.send_form(page, action="withdraw", assignment="03-masks")
    assert hub.course.released() == [NORMS]


def test_bad_uploads_are_refused_with_the_cause(hub):
    student, path = hub.log_in("s05"), f"assignments/{NORMS}/attempts"
    for name in ("../norms.ipynb", "/tmp/norms.ipynb", "a/../../norms.ipynb"):
        assert "not a path inside" in student.submit({name: b"{}"}).json()["message"]
    for body in (b"", b"[" * 100_000, b'{"files": {"a": "?"}}', b'{"files": [1]}'):
        assert student.api("POST", path, data=body).status_code == 400
    assert "at most 1 MB" in student.submit({"big": bytes(1_000_001)}).json()["message"]
    assert "200 files" in student.submit({str(n): b"" for n in range(201)}).json()["message"]
    with socket.create_connection(("127.0.0.1", hub.port), timeout=30) as connection:
        head = f"POST /services/course/api/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Authorization: token {student.token}\r\nContent-Length: {10**10}\r\n\r\n"
        connection.sendall(head.encode() + b"{")
        assert b" 413 " in connection.recv(100)  # without waiting for the rest
    answers = [student.api("POST", path, data=bytes(900_000)) for _ in range(13)]
    assert "12 submissions a minute" in answers[-1].json()["message"]
    assert hub.course.attempts("s05") == []


def test_policy_holds_back_feedback_and_limits_attempts(hub, set_policy):
    set_policy('attempts = 1\nfeedback = "after_deadline"')
    student = hub.log_in("s06")
    assert student.submit(RIGHT).ok
    assert "No attempts are left" in student.submit(RIGHT).json()["message"]
    hub.drain()
    (attempt,) = hub.course.attempts("s06")
    assert student.page(f"attempts/{attempt.id}").status_code == 403
    assert student.api("GET", f"assignments/{NORMS}/feedback").json() == {"pages": []}
    page = student.page("grades").text
    assert "after the deadline" in page and "autograded" not in page and "<progress" not in page
    set_policy("")
    assert "4 / 12 autograded" in student.page("grades").text


def test_the_course_page_extends_and_regrades(hub, instructor):
    hub.log_in("s07").submit(RIGHT)
    hub.drain()
    page = f"{hub.service}/students/s07"
    refusal = instructor.send_form(page, action="extend", assignment=NORMS, due="soon")
    assert refusal.status_code == 400 and "is not a date" in refusal.text
    instructor.send_form(page, action="extend", assignment=NORMS, due="2100-07-03T17:00")
    usual = hub.course.terms("s08", NORMS).due
    assert hub.course.terms("s07", NORMS).due == usual + timedelta(days=2)
    assert (
        "1 attempt is queued" in instructor.send_form(page, action="regrade", assignment=NORMS).text
    )
    hub.drain()
    assert [(a.ticket > 0, a.score) for a in hub.course.attempts("s07")] == [(True, 4)]


def test_the_course_page_tells_mistakes_zeros_and_unreadable_files_apart(hub, instructor):
    unbiased = reference("layer_norm").replace(
        "centred.square().mean(dim=-1, keepdim=True)", "x.var(dim=-1, keepdim=True)"
    )
    hub.log_in("s08").submit(norms(layer_norm=unbiased))
    hub.log_in("s09").submit(norms())
    hub.log_in("s10").submit({"norms.ipynb": b""})
    hub.drain()
    page = instructor.page(f"class/{NORMS}").text
    mistakes, troubled, _ = page.replace("The class by", "<h2>Could").split("<h2>Could")[:3]
    assert "unbiased variance" in mistakes and "s08" in mistakes
    assert "s10" in troubled and "s09" not in troubled

    canvas = offered(instructor.page(f"export/canvas?assignment={NORMS}"))
    assert "s09" in canvas and "s10" not in canvas
    sheet = "Identifier,Full name,ID number,Grade,Maximum Grade\nParticipant 9,Student 09,s09,,14\n"
    filled = instructor.browser.post(
        f"{hub.service}/export/moodle",
        {"_xsrf": instructor.xsrf(f"{hub.service}/class"), "assignment": NORMS},
        files={"worksheet": ("grades.csv", sheet)},
    )
    (row,) = csv.DictReader(io.StringIO(offered(filled)))
    assert float(row["Grade"]) == 0

    page = f"{hub.service}/class/{NORMS}"
    form = {"_xsrf": instructor.xsrf(page), "action": "moodle"}
    filled, refused = (
        instructor.browser.post(page, form, files={"worksheet": ("grades.csv", text)})
        for text in (sheet, "not a worksheet")
    )
    assert list(csv.DictReader(io.StringIO(offered(filled)))) == [row]
    assert refused.status_code == 400 and "The class by exercise" in refused.text


def test_markup_stays_text(hub, instructor):
    hub.course.add_students([Student("s11", MARKUP, "11")])
    student = hub.log_in("s11")
    student.submit(norms(layer_norm=f"raise ValueError({MARKUP!r})", norms_explain=MARKUP))
    student.submit({"<img src=x>.ipynb": b""})
    hub.drain()
    feedback = f"attempts/{hub.course.attempts('s11')[0].id}"
    pages = [student.page(feedback), student.page("grades")]
    pages += map(
        instructor.page, ["class", f"class/{NORMS}", "students/s11", "students/<img src=x>"]
    )
    for page in pages:
        assert "&lt;img src=x" in page.text and "<img src=x" not in page.text, page.url


def test_a_server_sees_its_home_and_the_models_and_nothing_private(hub, in_lab):
    private = [hub.course.root, *private_folders()]
    look = "import glob; print([f for p in {} for f in glob.glob(p + '/*')])"
    assert in_lab.run(look.format([str(path) for path in private])) == "[]"
    assert in_lab.run(look.format(["/home"])) == "['/home/student']"
    assert in_lab.run("from solutions import norms") in ("ImportError", "ModuleNotFoundError")
    assert in_lab.run("import os; print(os.getuid() > 0, os.environ['HF_HUB_OFFLINE'])") == "True 1"
    weights = "os.environ['HF_HUB_CACHE'] + '/weights.txt'"
    assert in_lab.run(f"print(open({weights}).read())") == "shared"
    assert in_lab.run(f"open({weights}, 'w')") in ("OSError", "PermissionError")
    assert in_lab.run("print(get_ipython().kernel.parent.transport)") == "ipc"
    assert in_lab.request("GET", f"{in_lab.server}/formgrader/api/status").status_code == 404
    token = in_lab.run("print(os.environ['JUPYTERHUB_API_TOKEN'])")
    assert not any(token in " ".join(command_of(p)) for p in hub.family())


def test_memory_is_limited_for_one_process_and_for_all_together(in_lab):
    assert in_lab.run("bytearray(1100 * 2**20)") == "MemoryError"
    hog = "import time; held = b'x' * 550 * 2**20; time.sleep(60)"
    pair = f"""
import subprocess, sys, time
hogs = [subprocess.Popen([sys.executable, "-c", {hog!r}]) for _ in range(2)]
while all(hog.poll() is None for hog in hogs):
    time.sleep(0.1)
print(sorted(str(hog.poll()) for hog in hogs))
for hog in hogs:
    hog.kill()
"""
    assert in_lab.run(pair) == "['-9', 'None']"


def test_progress_and_hints_work_in_the_sandbox(in_lab):
    assert in_lab.in_list("fetch")["success"]
    in_lab.run(
        "from blocklab import hint, progress; from IPython.utils.capture import capture_output"
    )
    show = "with capture_output() as shown: progress()\nprint(shown.outputs[0].data['text/plain'])"
    assert "· layer_norm" in in_lab.run(show)
    assert in_lab.run("hint('layer_norm')").startswith("Hint 1 of")


def test_the_assignment_list_gives_a_refusal_as_one_sentence(hub, in_lab):
    refusal = {"success": False, "value": "There is no released assignment called '02-dropout'."}
    assert in_lab.in_list("fetch", "02-dropout") == refusal
    assert in_lab.in_list("fetch")["success"]
    in_lab.run(f"import os; os.symlink('/etc/passwd', '{NORMS}/data')")
    assert in_lab.in_list("submit")["value"].startswith("data is a link")
    in_lab.run(f"os.remove('{NORMS}/data'); open('{NORMS}/data', 'w').truncate(10**10)")
    assert in_lab.in_list("submit")["value"].startswith("With data, the folder holds more than")
    in_lab.run(f"os.remove('{NORMS}/data'); open('{NORMS}/norms.ipynb', 'w').write('my work')")
    in_lab.in_list("fetch")
    assert in_lab.run(f"print(open('{NORMS}/norms.ipynb').read())") == "my work"
    assert hub.course.attempts("s01") == []


def test_the_proxy_writes_to_the_log_and_not_to_the_terminal(hub):
    children = psutil.Process(hub.process.pid).children()
    (proxy,) = [child for child in children if "--api-port" in command_of(child)]
    log = hub.course.root / "hub" / "hub.log"
    for stream in (1, 2):
        Path(f"/proc/{proxy.pid}/fd/{stream}").write_text(line := f"the proxy's stream {stream}\n")
        wait_for(lambda line=line: line in log.read_text(), "the line to reach the log")


def test_a_second_hub_on_the_course_or_the_port_is_refused(hub, tmp_path):
    with pytest.raises(BlocklabError, match="already serving"):
        serve(hub.course, "127.0.0.1", hub.port, print)
    with pytest.raises(BlocklabError, match=f"port {hub.port}: Address already in use"):
        serve(Course.create(tmp_path), "127.0.0.1", hub.port, print)


def test_kill_9_after_a_receipt_loses_nothing(hub, in_lab):
    """Last, since it ends the hub that the others share."""
    student = hub.log_in("s12")
    in_lab.run("open('notes.txt', 'w').write('lasting')")
    grading = hub.suspend_grading()  # so that the attempt is surely still queued
    first = student.submit(RIGHT).json()
    hub.child("hub_config.service").kill()
    grading.kill()
    hub.drain()
    wait_for(lambda: student.api("GET", "limits").ok, "the hub to restart the service")

    hub.suspend_grading()
    second = student.submit(norms(rms_norm=reference("rms_norm"))).json()
    family = hub.family()
    hub.process.kill()
    wait_for(lambda: not any(map(alive, family)), "every child to end with the hub", 20)
    assert len(hub.course.queue()) == 1

    (hub.course.root / "course.toml").write_text("[hub]\nidle_timeout_minutes = 0.03")
    hub.command = ["sh", "-c", "trap '' INT; exec \"$@\"", "sh", *hub.command]  # as `&` starts it
    hub.start()
    hub.drain()
    attempts = hub.course.attempts("s12")
    assert [(a.checksum, a.score) for a in attempts] == [
        (r["checksum"], 4) for r in (first, second)
    ]
    in_lab.request("POST", f"{hub.url}/hub/api/users/s01/server")
    wait_for(lambda: not in_lab.servers(), "the idle server to be stopped")
    state = hub.course.root / "hub"
    assert "Culling server s01" in (state / "hub.log").read_text()
    assert (state / "homes" / "s01" / "notes.txt").read_text() == "lasting"

    culler = hub.child("jupyterhub_idle_culler")
    culler.send_signal(signal.SIGINT)
    wait_for(lambda: not alive(culler), "a service to obey the signal that the hub stops it with")

    family = hub.family()
    hub.process.terminate()
    assert hub.process.wait(60) == 0
    wait_for(lambda: not any(map(alive, family)), "every child to end with the hub", 20)
    with pytest.raises(requests.ConnectionError):
        student.page("grades")
