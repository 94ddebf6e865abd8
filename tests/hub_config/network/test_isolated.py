"""Servers with a network of their own, on a real hub, beside one that shares the machine's."""

import json
import re
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import pytest
import websocket
from playwright.sync_api import expect

from hub_config.network import relay
from tests.browser_support import chromium, visitors
from tests.hub_support import (
    NORMS,
    PATIENCE,
    Hub,
    alive,
    command_of,
    make_course,
    own_settings,
    wait_for,
)

pytestmark = pytest.mark.slow

ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
TRY = """
import json, socket
def reaches(address):
    is_unix = isinstance(address, str)
    with socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET) as probe:
        return probe.connect_ex(address) == 0
print(json.dumps([name for name, address in {}.items() if reaches(address)]))
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The course is shared, and s01 alone is isolated. Servers are told the proxy's addresses."""
    hub = Hub(make_course(tmp_path_factory.mktemp("hub") / "course", 2), prefix="/jupyter")
    own_settings(
        hub.course,
        "c.JupyterHub.base_url = '/jupyter/'",
        f"c.Spawner.hub_connect_url = 'http://127.0.0.1:{hub.port}'",
        f"c.Spawner.environment = {{'BLOCKLAB_SERVICE_URL': {hub.service!r}}}",
        "c.Spawner.environment['JUPYTERHUB_ACTIVITY_INTERVAL'] = '1'",
        "c.Spawner.poll_interval = 1",
        "c.Spawner.pre_spawn_hook = lambda s: setattr(s, 'isolated', s.user.name == 's01')",
    )
    with hub:
        yield hub


def in_lab(hub, name):
    person = hub.log_in(name)
    person.start_server()
    return person


@pytest.fixture(scope="module")
def isolated(hub):
    return in_lab(hub, "s01")


@pytest.fixture(scope="module")
def classmate(hub):
    return in_lab(hub, "s02")


@pytest.fixture
def our_sockets():
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(name := f"\0blocklab-test-{uuid4().hex}")
        abstract.listen()
        yield {"port": port.getsockname(), "abstract": name}


def reached(person, addresses):
    return json.loads(person.run(TRY.format(addresses)))


def relays(hub):
    return [child for child in hub.family() if relay.__file__ in command_of(child)]


def test_it_reaches_nothing_that_a_shared_server_does(hub, isolated, classmate, our_sockets):
    theirs = urlsplit(classmate.run("import os; print(os.environ['JUPYTERHUB_SERVICE_URL'])"))
    addresses = our_sockets | {
        "proxy": ("127.0.0.1", hub.port),
        "classmate": ("127.0.0.1", theirs.port),
    }
    assert reached(classmate, addresses) == list(addresses)
    assert reached(isolated, addresses) == []
    assert isolated.run("print(socket.if_nameindex(), socket.gethostbyname('localhost'))") == (
        "[(1, 'lo')] 127.0.0.1"
    )


def test_a_classmates_token_opens_no_route_to_their_server(isolated, classmate):
    classmate.run("open('answers.txt', 'w').write('forty-two')")
    ask = f"""
import os, requests
from urllib.parse import urljoin
for name in ("JUPYTERHUB_API_URL", "BLOCKLAB_SERVICE_URL"):
    url = urljoin(os.environ[name], "/jupyter/user/s02/api/contents/answers.txt")
    answer = requests.get(url, headers={{"Authorization": "token {classmate.token}"}})
    print("forty-two" in answer.text)
"""
    assert classmate.run(ask).split() == ["True", "True"]
    assert isolated.run(ask).split() == ["False", "False"]


def test_fetching_and_both_ways_of_handing_in(hub, isolated):
    assert isolated.in_list("fetch")["success"]
    isolated.run(f"import os; open('{NORMS}/data', 'wb').write(os.urandom(5 * 2**20))")
    assert isolated.in_list("submit")["success"]

    name = isolated.request("POST", f"{isolated.server}/api/terminals").json()["name"]
    url = f"{isolated.server.replace('http', 'ws', 1)}/terminals/websocket/{name}"
    token = [f"Authorization: token {isolated.token}"]
    with closing(websocket.create_connection(url, PATIENCE, header=token)) as terminal:
        typed = f"rm {NORMS}/data; nbgrader submit {NORMS}; echo status=$?\r"
        terminal.send(json.dumps(["stdin", typed]))
        shown = ""
        while not (status := re.search(r"status=(\d+)", shown)):
            shown += terminal.recv()
    assert status[1] == "0", shown
    assert len(hub.course.attempts("s01")) == 2


def test_large_outputs_and_files_pass_whole(isolated):
    assert isolated.run("print('0123456789' * 90_000)") == "0123456789" * 90_000
    text = "".join(f"{n}\n" for n in range(2_000_000))
    body = {"type": "file", "format": "text", "content": text}
    assert isolated.request("PUT", f"{isolated.server}/api/contents/big.txt", json=body).ok
    assert isolated.request("GET", f"{isolated.server}/files/big.txt").text == text


def test_activity_is_reported(hub, isolated):
    def reports():
        log = (hub.course.root / "hub" / "hub.log").read_text()
        return log.count("200 POST /jupyter/hub/api/users/s01/activity")

    before = reports()
    isolated.run("pass")
    wait_for(lambda: reports() > before, "a report")


def test_lab_in_a_browser_also_once_its_socket_is_deleted(hub, isolated):
    assert isolated.run(f"import os; os.remove('/tmp/{relay.LAB_SOCKET}')") == ""
    with chromium() as browser, visitors(browser, hub) as log_in:
        lab = log_in("s01")
        expect(lab.get_by_role("menuitem", name="Course")).to_be_visible()
        expect(lab.get_by_text(NORMS).first).to_be_visible()
        lab.get_by_role("button", name="New Launcher").first.click()
        lab.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
        expect(lab.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")
        lab.locator(".jp-Notebook .cm-content").fill("6 * 7")
        lab.keyboard.press("Shift+Enter")
        expect(lab.locator(".jp-OutputArea-output")).to_have_text("42")


def test_the_server_and_its_relay_end_together(hub, isolated):
    (first,) = relays(hub)
    first.kill()
    wait_for(lambda: not isolated.servers(), "the server to end with its relay")

    isolated.start_server()
    (second,) = relays(hub)
    isolated.request("DELETE", f"{hub.url}/hub/api/users/s01/server")
    wait_for(lambda: not isolated.servers(), "the server to stop")
    assert not psutil.pid_exists(first.pid) and not psutil.pid_exists(second.pid)


def test_the_setting_for_an_ordinary_user_and_after_kill_9(tmp_path, our_sockets):
    hub = Hub(make_course(tmp_path / "course", 1))
    hub.command = [*ORDINARY_USER, *hub.command]
    with hub:
        (hub.course.root / "course.toml").write_text("[hub]\nnetwork = 'hub_only'")
        student = in_lab(hub, "s01")
        assert reached(student, our_sockets) == []
        assert student.in_list("fetch")["success"]

        family = hub.family()
        assert len(relays(hub)) == 1
        hub.process.kill()
        wait_for(lambda: not any(map(alive, family)), "every child to end with the hub", 20)
        assert not any(map(Path.is_socket, hub.course.root.rglob("*")))

        hub.start()
        student = in_lab(hub, "s01")
        assert reached(student, our_sockets) == []
        assert student.in_list("submit")["success"]

        hub.course.set_role("s01", "marker")
        student.request("DELETE", f"{hub.url}/hub/api/users/s01/server")
        wait_for(lambda: not student.servers(), "the server to stop")
        assert reached(in_lab(hub, "s01"), our_sockets) == list(our_sockets)
