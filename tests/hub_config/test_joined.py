"""Two courses on a stock JupyterHub 5 with its own login, spawner, roles and nbgrader exchange."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest
import requests
from jupyterhub.app import JupyterHub
from jupyterhub.spawner import SimpleLocalProcessSpawner
from jupyterhub.utils import random_port
from playwright.sync_api import expect
from traitlets.config.loader import PyFileConfigLoader

from autograde.course import Student
from autograde.materials import BUNDLED
from blocklab.errors import BlocklabError
from hub_config import joined
from tests.course_support import call
from tests.hub_config.test_browser import browser, type_in  # noqa: F401  (a fixture)
from tests.hub_support import BLOCKLAB, NORMS, PATIENCE, Person, make_course, norms, wait_for
from tests.install_support import peer
from tests.support import reference

pytestmark = pytest.mark.slow

STOCK = """
c.JupyterHub.bind_url = "http://127.0.0.1:{port}/jupyter/"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[0]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[1]}"
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = "{folder}/homes/{{username}}"
c.Spawner.args = ["--allow-root"]
c.Spawner.http_timeout = 120
c.Spawner.environment = {{"PYTHONPATH": "{kit}"}}
c.JupyterHub.load_roles = [{{"name": "user", "scopes": ["self", "list:users"]}}]
c.JupyterHub.load_groups = {{
    "instructors": {{"users": ["s02"]}},
    "blocks-instructors": {{"users": ["t01"]}},
}}
"""
KIT = BUNDLED / "kit" / "src"


@contextmanager
def running(command, log, **options):
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, **options) as own:
        try:
            yield own
        finally:
            family = psutil.Process(own.pid).children(recursive=True)
            own.terminate()
            with suppress(subprocess.TimeoutExpired):
                own.wait(PATIENCE)
            for process in (own, *family):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture(scope="module")
def campus(browser, tmp_path_factory):  # noqa: F811
    folder, port, programs = tmp_path_factory.mktemp("joined"), random_port(), peer("jupyterhub-5")
    url = f"http://127.0.0.1:{port}/jupyter"
    path = os.pathsep.join([str(programs), os.path.dirname(sys.executable), os.environ["PATH"]])
    theirs = os.environ | {"PATH": path, "PYTHONPATH": str(KIT)}
    subprocess.run([programs / "python", "-m", "blocklab", "enable"], env=theirs, check=True)

    blocks, other = make_course(folder / "Blocks", 2), make_course(folder / "other", 0)
    other.add_students([Student("S01")])
    other.set_role("t02", "instructor")
    config = STOCK.format(port=port, ports=[random_port(), random_port()], folder=folder, kit=KIT)
    with ExitStack() as stack:
        guests = {}
        for course, flags in ((blocks, []), (other, ["--name", "deep-nets"])):
            log = course.root.with_suffix(".out")
            command = [BLOCKLAB, "join", url, "--port", str(random_port()), *flags]
            guests[log] = stack.enter_context(running(command, log, cwd=course.root))
        for log in guests:
            lines = re.compile(r"# Append.*^_open_to_users\(.*?\)$", re.DOTALL | re.MULTILINE)
            config += wait_for(lambda: lines.search(log.read_text()), "the lines")[0] + "\n"  # noqa: B023
        (folder / "jupyterhub_config.py").write_text(config)
        stack.enter_context(running(["jupyterhub"], folder / "hub.log", cwd=folder, env=theirs))
        wait_for(lambda: all("The course is at" in log.read_text() for log in guests), "the hub")
        for name in ("blocks", "deep-nets"):
            wait_for(lambda: requests.get(f"{url}/services/{name}/").ok, name)  # noqa: B023
        yield SimpleNamespace(url=url, folder=folder, blocks=blocks, other=other, guests=guests)
    assert [guest.returncode for guest in guests.values()] == [0, 0]


def log_in(campus, name):
    hub = SimpleNamespace(
        url=campus.url, prefix="/jupyter", service=f"{campus.url}/services/blocks"
    )
    person = Person(hub, name)
    assert person.try_password("any").status_code == 302
    return person


def visit(browser, campus, name, path):  # noqa: F811
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE * 1000)
    context.route(re.compile(r"^(?!http://127\.0\.0\.1:)https?:"), lambda route: route.abort())
    page = context.new_page()
    page.goto(f"{campus.url}/services/blocks/{path}")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password:").fill("any")
    page.keyboard.press("Enter")
    return page


def test_fetch_submit_grade_and_mark(browser, campus):  # noqa: F811
    assert requests.get(f"{campus.url}/hub/api/").json()["version"].startswith("5.")
    home, exchange = campus.folder / "homes/s01", campus.folder / "exchange"
    (exchange / "stats/outbound/ps1").mkdir(parents=True)
    (home / ".jupyter").mkdir(parents=True)
    (home / ".jupyter/nbgrader_config.py").write_text(f"c.Exchange.root = {str(exchange)!r}")

    lab = visit(browser, campus, "S01", "grades")
    lab.get_by_role("link", name=f"Open {NORMS}").click()
    expect(lab.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")
    type_in(lab, "class LayerNorm", reference("layer_norm"))
    lab.locator(".blocklab-submit:visible").first.click()
    expect(lab.locator(".blocklab-receipt").get_by_role("status")).to_contain_text("Graded")
    assert (home / "blocks" / NORMS / "norms.ipynb").exists()
    assert (campus.blocks.standing("s01", NORMS).total.score, campus.other.attempts()) == (4, [])

    # The other course has an assignment of the same id, and a stock course keeps its exchange.
    (home / "deep-nets").mkdir()
    lab.get_by_role("menuitem", name="Nbgrader").click()
    lab.get_by_role("menuitem", name="Assignment List").click()
    expect(lab.locator("#course_list a")).to_have_text(["blocks", "deep-nets", "stats"])
    for course, fetched in (("stats", "ps1"), ("deep-nets", f"deep-nets/{NORMS}/norms.ipynb")):
        lab.locator("#course_list_dropdown").click()
        lab.locator("#course_list a", has_text=course).click()
        row = lab.locator("#released_assignments_list .list_item", has_text=course)
        row.get_by_role("button", name="Fetch").click()
        wait_for((home / fetched).exists, fetched)
        expect(lab.locator("#fetched_assignments_list")).to_contain_text(course)
    lab.locator("#fetched_assignments_list").get_by_role("button", name="Submit").click()
    wait_for(lambda: campus.other.standing("s01", NORMS).total.score == 0, "the other grade")
    lab.screenshot(path=campus.folder / "lab.png")

    (written,) = campus.blocks.outline(NORMS).manual
    teacher = visit(browser, campus, "t01", "students/s01")
    points = teacher.locator(f'[name="points/{written}"]')
    teacher.locator("details", has=points).locator("summary").click()
    points.fill("1.5")
    teacher.keyboard.press("Enter")
    expect(teacher.get_by_role("status")).to_contain_text("5.5 of 14")
    with lab.context.expect_page() as opened:
        lab.locator(".blocklab-receipt").get_by_role("link", name="My grades").click()
    expect(opened.value.locator(".score")).to_have_text("0 / 14")
    lab.goto(f"{campus.url}/services/blocks/grades")
    expect(lab.locator(".score")).to_have_text("5.5 / 14")


def test_each_course_has_its_own_staff_and_roster(campus):
    def statuses(name):
        person, pages = log_in(campus, name), ("grades", "class")
        urls = (f"{campus.url}/services/{c}/{p}" for c in ("blocks", "deep-nets") for p in pages)
        return [person.browser.get(url).status_code for url in urls]

    assert statuses("s01") == [200, 403, 200, 403]
    assert statuses("s02") == [200, 403, 403, 403]  # who is in the hub's own `instructors`
    assert statuses("t01") == [200, 200, 403, 403]
    assert statuses("t02") == [403, 403, 200, 200]
    stranger = log_in(campus, "x09")
    assert "not on the roster" in stranger.submit(norms()).json()["message"]
    assert stranger.request("GET", f"{campus.url}/hub/api/users").ok  # the hub's role is kept


def test_a_service_that_dies_comes_back_and_knows_its_people(campus):
    student, (guest, _) = log_in(campus, "s02"), campus.guests.values()
    assert student.page("grades").ok
    for part in psutil.Process(guest.pid).children():
        part.send_signal(signal.SIGKILL)
    wait_for(lambda: student.submit(norms()).ok, "the service")
    assert not student.page("grades").history  # no new login
    wait_for(lambda: campus.blocks.standing("s02", NORMS).total.score == 0, "the grader")


def test_the_lms_is_told_the_services_address(campus):
    sheet = " ".join(call(campus.blocks, "lti", "setup", campus.url))
    assert f"{campus.url}/services/blocks/lti/launch" in sheet
    assert requests.get(f"{campus.url}/services/blocks/lti/keys").json()["keys"][0]["kty"] == "RSA"
    someone_else = log_in(campus, "s02").page("arrive?name=s01")
    assert someone_else.status_code == 403 and "on this hub you are s02" in someone_else.text


@pytest.mark.parametrize(
    "own",
    [
        'c.JupyterHub.extra_user_scopes = {"list:users"}',
        'c.JupyterHub.extra_user_scopes.add("list:users")',
        'c.JupyterHub.load_roles.append({"name": "user", "scopes": ["self", "list:users"]})',
    ],
)
def test_the_lines_keep_what_a_hub_of_version_6_has_set(tmp_path, own):
    own += """
c.SimpleLocalProcessSpawner.environment = {"THEIRS": "1"}
c.Spawner.server_token_scopes = ["users:activity!user"]
"""
    guests = [joined.Guest(name=name, hub="https://hub.example.edu/") for name in "ab"]
    (tmp_path / "config.py").write_text("\n".join([own, *(guest.lines() for guest in guests)]))
    config = PyFileConfigLoader("config.py", str(tmp_path)).load_config()
    hub, spawner = JupyterHub(config=config), SimpleLocalProcessSpawner(config=config)
    ours = [f"access:services!service={name}" for name in "ab"]
    assert [role["name"] for role in hub.load_roles] == ["user", "server"]
    assert hub.load_roles[0]["scopes"] == ["self", "list:users", *ours]
    assert [service["name"] for service in hub.services] == ["a", "b"]
    assert list(spawner.environment) == ["THEIRS", "BLOCKLAB_JOINED_A", "BLOCKLAB_JOINED_B"]
    assert spawner.server_token_scopes == ["users:activity!user", *ours]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "Give the hub's address"),
        ({"hub": "hub.example.edu"}, "not an address"),
        ({"hub": "https://hub.example.edu", "name": "a'b"}, "cannot name a service"),
        ({"hub": "https://hub.example.edu", "name": "a", "ip": "0.0.0.0"}, "--url has to say"),
    ],
)
def test_unsound_options_are_named(tmp_path, given, cause):
    with pytest.raises(BlocklabError, match=cause):
        joined.settle(tmp_path, **given)
