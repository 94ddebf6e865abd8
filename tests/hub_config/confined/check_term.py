"""A term's accidents, on one hub that has a prefix, settings of its own and a small disk."""

import json
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests

from hub_config import disk, logs
from hub_config.health import FAULTS
from hub_config.homes import NOTICE
from tests.course_support import call
from tests.hub_support import (
    NORMS,
    Hub,
    alive,
    command_of,
    make_course,
    norms,
    own_settings,
    wait_for,
)
from tests.support import blocklab

INNER = "127.0.0.2", 8081
WELL = dict.fromkeys(FAULTS, True)
MISSING = "no.such.Class"
BROKEN = {
    ".jupyter/jupyter_server_config.py": f"c.ServerApp.contents_manager_class = {MISSING!r}",
    ".jupyter/jupyter_server_config.json": "{",
    ".jupyter/jupyter_lab_config.py": "raise SystemExit(1)",
    ".jupyter/nbgrader_config.py": "raise SystemExit(1)",
    ".jupyter/labconfig/page_config.json": "{",
    ".jupyter/lab/user-settings/@jupyterlab/apputils-extension/themes.jupyterlab-settings": "{",
    ".jupyter/lab/workspaces/default-37a8.jupyterlab-workspace": "{",
    ".local/etc/jupyter/jupyter_server_config.py": "raise SystemExit(1)",
    ".local/lib/python3.11/site-packages/tornado.py": "raise SystemExit(1)",
    ".local/share/jupyter/labextensions/mine/package.json": "{",
    ".local/share/jupyter/kernels/mine/kernel.json": "{",
    ".local/share/jupyter/nbsignatures.db": "no database",
    ".ipython/profile_default/ipython_config.py": "this is not Python",
}
WRITE = """
import os
try:
    for n in range({count}):
        with open(f"big{{n}}", "wb") as file:
            file.write(bytes(2**20))
    print("written")
except OSError:
    print("refused")
"""


@pytest.fixture(scope="module")
def hub(small_disk, tmp_path_factory):
    course = make_course(small_disk / "course", 4, "[hub]\nhome_limit_mb = 60")
    pages = tmp_path_factory.mktemp("pages")
    (pages / "page.html").write_text(
        '{% extends "templates/page.html" %}{% block footer %}{{ motto }}{% endblock %}'
    )
    own_settings(
        course,
        "c.JupyterHub.base_url = '/jupyter/'",
        f"c.JupyterHub.hub_ip, c.JupyterHub.hub_port = {INNER}",
        "c.JupyterHub.activity_resolution = 0",  # so that every request tries to write
        "c.JupyterHub.trusted_downstream_ips = ['127.0.0.9']",
        "c.JupyterHub.services = [{'name': 'mine', 'api_token': 'a-token-of-my-own'}]",
        "mine = {'name': 'mine', 'services': ['mine'], 'scopes': ['list:users']}",
        "wider = [{'name': name, 'scopes': ['read:hub']} for name in ('user', 'server')]",
        "c.JupyterHub.load_roles = [mine, *wider]",
        "c.Spawner.environment = {'CAMPUS': 'north'}",
        f"c.JupyterHub.template_paths = [{str(pages)!r}]",
        "c.JupyterHub.template_vars = {'motto': 'Per aspera'}",
    )
    for name, text in BROKEN.items():
        (home(course) / name).parent.mkdir(parents=True, exist_ok=True)
        (home(course) / name).write_text(text)
    home(course).chmod(0)
    hub = Hub(course, "/jupyter")
    with hub:
        yield hub


def home(course):
    return course.root / "hub" / "homes" / "s01"


@pytest.fixture(scope="module")
def student(hub):
    student = hub.log_in("s01")
    student.start_server()
    return student


def health(hub):
    answer = requests.get(f"{hub.url}/hub/health/course")
    assert answer.status_code == (200 if answer.json() == WELL else 503)
    return answer.json()


def test_it_listens_only_where_it_was_told(hub, student):
    listening = {c.laddr for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN}
    assert {INNER, ("127.0.0.1", hub.port)} <= listening
    assert {ip for ip, _ in listening - {INNER}} == {"127.0.0.1"}


def test_the_courses_settings_and_ours_both_hold(hub, student):
    page = student.browser.get(f"{hub.url}/hub/home").text
    assert "Per aspera" in page and 'href="/jupyter/hub/course">My grades' in page
    assert student.browser.get(f"{hub.url}/hub/course").url == f"{hub.service}/grades"
    assert student.run("import os; print(os.environ['CAMPUS'])") == "north"
    servers_token = student.run("print(os.environ['JUPYTERHUB_API_TOKEN'])")
    for token, path in [(servers_token, "info"), ("a-token-of-my-own", "users")]:
        headers = {"Authorization": f"token {token}"}
        assert requests.get(f"{hub.url}/hub/api/{path}", headers=headers).ok


def test_a_students_broken_configuration_stops_nothing(hub, student):
    assert len(list(home(hub.course).glob(".jupyter/lab/**/*.broken"))) == 2
    for path in ("lab", "lab/api/settings", "lab/api/workspaces/default", "api/kernelspecs"):
        assert student.request("GET", f"{student.server}/{path}").ok, path
    assert student.in_list("fetch")["success"] and student.in_list("submit")["success"]
    assert student.request("GET", f"{student.server}/api/contents/{NORMS}/norms.ipynb").ok


def guess(password, url, source="127.0.0.1", **headers):
    """At s02's, from a new browser."""
    with requests.Session() as browser:
        browser.headers.update(headers)
        browser.get_adapter(url).init_poolmanager(1, 1, source_address=(source, 0))
        browser.get(f"{url}/hub/login")
        form = {"username": "s02", "password": password, "_xsrf": browser.cookies["_xsrf"]}
        answer = browser.post(f"{url}/hub/login", form, allow_redirects=False)
    assert answer.status_code != 403 or "Invalid username or password" in answer.text
    return answer.status_code


def test_guesses_are_limited_whatever_they_claim_and_lock_nobody_out(hub):
    owner, right = hub.log_in("s02"), hub.password("s02")
    owner.browser.get(f"{hub.url}/hub/logout")
    urls = hub.url, "http://{}:{}/jupyter".format(*INNER)
    found = []
    for n in range(12):
        claims = dict.fromkeys(("X-Real-IP", "X-Forwarded-For"), f"192.0.2.{n}")
        found.append(guess("wrong", urls[n % 2], f"127.0.1.{n + 1}", **claims))
    assert found == [403] * 10 + [429] * 2
    assert guess(right, hub.url) == 429
    assert owner.try_password(right).status_code == 302  # from the guesser's own address

    def behind_a_proxy(password, address):
        return guess(password, hub.url, "127.0.0.9", **{"X-Forwarded-For": address})

    found = [behind_a_proxy("wrong", f"192.0.2.{n}, 2001:db8::{n}") for n in range(11)]
    assert found == [403] * 10 + [429]
    assert behind_a_proxy(right, "192.0.2.1") == 302


def is_in(person):
    """At the hub, at the service with a cookie, and at the service with a token."""
    pages = f"{person.hub.url}/hub/home", f"{person.hub.service}/grades"
    found = [person.browser.get(page, allow_redirects=False).status_code for page in pages]
    return [status == 200 for status in (*found, person.api("GET", "limits").status_code)]


def test_a_changed_password_ends_the_other_sessions(hub):
    here, elsewhere, classmate = hub.log_in("s03"), hub.log_in("s03"), hub.log_in("s04")
    for person in (here, elsewhere, classmate):
        assert person.page("grades").ok and all(is_in(person))
    new = "a phrase of my own"
    page = here.send_form(f"{hub.url}/hub/password", old=hub.password("s03"), new=new, again=new)
    assert "Your password is changed" in page.text
    wait_for(lambda: not any(is_in(elsewhere)), "the other session to end", 30)
    assert "Log out s03" in here.page("grades").text and all(is_in(classmate))


def test_a_loop_that_prints_fills_no_disk(hub, student):
    student.run("import subprocess; subprocess.run('yes $(seq 999) | head -c 8M', shell=True)")
    folder = hub.course.root / "hub" / "logs"
    wait_for((folder / "s01.log.1").exists, "the log to fill")
    assert sorted(path.name for path in folder.iterdir()) == ["s01.log", "s01.log.1"]
    assert all(path.stat().st_size <= logs.SERVER_BYTES for path in folder.iterdir())


def delete_big_files(hub, student):
    for path in home(hub.course).glob("big*"):
        assert student.request("DELETE", f"{student.server}/api/contents/{path.name}").ok
    wait_for(lambda: not (home(hub.course) / NOTICE).exists(), "the notice to go")


def test_a_home_past_its_limit_is_stopped_until_files_are_deleted(hub, student):
    student.run(WRITE.format(count=70))
    wait_for((home(hub.course) / NOTICE).exists, "the notice")
    assert "refused" in student.run(WRITE.format(count=1))
    del student.kernel
    assert student.run("print('a new kernel runs')").endswith("a new kernel runs")
    stubborn = "mkdir many; for n in $(seq 2000); do echo x > many/$n; sleep 0.01; done; sleep 299"
    student.run(f"import subprocess; subprocess.Popen({stubborn!r}, shell=True)")
    loop = next(p for p in hub.family() if stubborn in command_of(p))
    wait_for(lambda: not alive(loop), "a loop that goes on growing the home to be ended")
    del student.kernel
    assert health(hub) == WELL
    delete_big_files(hub, student)
    assert student.run(WRITE.format(count=1)).split()[-1] == "written"


def test_a_student_who_fills_the_disk_stops_no_submission_and_can_clear_it(hub, student):
    student.run("pass")
    hub.process.send_signal(signal.SIGSTOP)  # or it may stop them before the disk is short
    try:
        assert "refused" in student.run(WRITE.format(count=300))
    finally:
        hub.process.send_signal(signal.SIGCONT)
    wait_for((home(hub.course) / NOTICE).exists, "the notice")
    wait_for(lambda: health(hub) == WELL | {"disk": False}, "the health check to name the disk")
    wait_for(lambda: not disk.is_full(hub.course.root), "the reserve")
    assert "refused" in student.run(WRITE.format(count=300))  # they run the cell again
    assert hub.log_in("s04").submit(norms(norms_explain="In time.")).ok
    path = f"{student.server}/api/contents/{NORMS}/norms.ipynb"
    notebook = json.loads(norms(norms_explain="Saved in a full home.")["norms.ipynb"])
    assert student.request("PUT", path, json={"type": "notebook", "content": notebook}).ok
    assert student.in_list("submit")["success"]
    assert b"Saved in a full" in hub.course.files(hub.course.attempts("s01")[-1])["norms.ipynb"]
    hub.drain()

    student.request("DELETE", f"{hub.url}/hub/api/users/s01/server")
    wait_for(lambda: not student.servers(), "the server to stop")
    del student.kernel
    hub.log_in("s01").start_server()
    delete_big_files(hub, student)
    wait_for(lambda: health(hub) == WELL, "all to be well")


def has_reserve(hub):
    for descriptor in Path(f"/proc/{hub.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if descriptor.readlink().parent == home(hub.course).parent:
                return True
    return False


@contextmanager
def full_disk(hub):
    """By some other program, which takes the reserve too."""

    def fill():
        with suppress(OSError):
            for _ in range(2**16):
                os.write(filler, bytes(4096))

    wait_for(lambda: has_reserve(hub), "the hub to keep a reserve")
    path = hub.course.root.with_name("filler")
    filler = os.open(path, os.O_WRONLY | os.O_CREAT)
    fill()
    wait_for(lambda: not has_reserve(hub), "the hub to give up its reserve")
    fill()
    try:
        yield
    finally:
        os.close(filler)
        path.unlink()


def test_a_full_disk_is_named_and_all_is_well_once_it_is_cleared(hub, student):
    classmate, files = hub.log_in("s04"), norms(norms_explain="Once more.")
    assert classmate.token
    hub.drain()
    with full_disk(hub):
        refusal = classmate.submit(files)
        assert (refusal.status_code, refusal.json()["message"]) == (503, disk.FULL)
        refusal = classmate.request("POST", f"{hub.url}/hub/api/users/s04/server")
        assert (refusal.status_code, refusal.json()["message"]) == (503, disk.FULL)
        assert "disk is full" in classmate.page("grades").text
        assert student.request("GET", f"{student.server}/api/contents").ok
        assert health(hub) == WELL | {"disk": False}
        student.request("DELETE", f"{hub.url}/hub/api/users/s01/server")  # as the culler would
    assert classmate.submit(files).ok and "Log out s04" in classmate.page("grades").text
    hub.drain()
    assert [attempt.score for attempt in hub.course.attempts("s04")] == [0, 0]
    wait_for(lambda: not student.servers(), "the hub to record that the server ended", 30)
    student.start_server()
    assert student.request("GET", f"{student.server}/api/contents").ok


def test_a_reset_password_ends_the_sessions_and_the_server(hub, student):
    assert student.page("grades").ok and all(is_in(student))
    family = hub.child("blocklab.exchange.server").children(recursive=True)
    assert family
    (password,) = call(hub.course, "password", "S01")
    again = hub.log_in("s01", password)
    wait_for(lambda: not any(is_in(student)), "the old session to end", 30)
    wait_for(lambda: not (any(map(alive, family)) or again.servers()), "the server to end", 30)
    assert again.page("grades").ok and all(is_in(again))


def test_the_health_check_names_the_part(hub):
    assert blocklab("health", cwd=hub.course.root).stdout.split()[1::2] == ["ok"] * 5
    grader, service = hub.child("hub_config.grading"), hub.child("hub_config.service")
    grader.send_signal(signal.SIGSTOP)
    service.kill()
    wait_for(lambda: health(hub) == WELL | {"service": False, "grader": False}, "both faults")
    said = blocklab("health", cwd=hub.course.root)
    assert said.returncode == 1 and f"grader    failing: {FAULTS['grader']}" in said.stdout
    grader.resume()


def test_sigterm_stops_the_hub_while_the_disk_is_full(hub):
    """Last, since it ends the hub."""
    with full_disk(hub):
        family = hub.family()
        hub.process.terminate()
        assert hub.process.wait(60) == 0
        wait_for(lambda: not any(map(alive, family)), "every child to end with the hub", 20)
    said = blocklab("health", cwd=hub.course.root)
    assert said.returncode == 1 and "no hub is serving" in said.stdout
