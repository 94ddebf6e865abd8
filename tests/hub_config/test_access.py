"""Every route of the course service against every role, and roles that come and go."""

import re

import pytest
from tornado import web

from hub_config import roles
from hub_config.service.__main__ import ROUTES
from hub_config.service.base import Handler
from tests.course_support import call
from tests.hub_support import NORMS, Hub, Person, alive, make_course, norms, wait_for

pytestmark = pytest.mark.slow

WHO = ("anonymous", "student", "other student", "dropped student", "marker", "instructor")
LOG_IN = "log in"  # sent to the hub's login
QUESTION = f"marking/{NORMS}/norms_explain"
CHORES = [
    "lms",
    "people",
    "policy",
    f"policy/{NORMS}",
    "attention",
    "history",
    f"class/{NORMS}/regrade",
    f"class/{NORMS}/similar",
]
OF_NORMS = f"api/assignments/{NORMS}"


def class_gets(status, anonymous=403):
    return anonymous, status, status, status, 403, status


def staff_get(status, anonymous=403):
    return anonymous, 403, 403, 403, status, status


def instructors_get(status, anonymous=403):
    return anonymous, 403, 403, 403, 403, status


# Statuses in the order of WHO. Attempt 1 is the student's. Each POST is empty, so whoever is let in
# is told 400, and nothing changes.
ACCESS = {
    "GET ": (LOG_IN, 302, 302, 302, 302, 302),
    "GET arrive": (LOG_IN, 400, 400, 400, 400, 400),
    f"GET open/{NORMS}": (LOG_IN, 302, 302, 302, 302, 302),
    "GET grades": class_gets(200, LOG_IN),
    "GET attempts/1": (LOG_IN, 200, 404, 404, 403, 200),
    "GET attempts/1/files": (LOG_IN, 200, 404, 404, 403, 200),
    "GET laptop.zip": class_gets(200, LOG_IN),
    "GET regrades": class_gets(200, LOG_IN),
    "POST regrades": class_gets(400),
    "GET class": instructors_get(200, LOG_IN),
    "POST class": instructors_get(400),
    f"GET class/{NORMS}": instructors_get(200, LOG_IN),
    f"POST class/{NORMS}": instructors_get(400),
    "GET students/s01": instructors_get(200, LOG_IN),
    "POST students/s01": instructors_get(400),
    **{f"GET {path}": instructors_get(200, LOG_IN) for path in CHORES},
    **{f"POST {path}": instructors_get(400) for path in CHORES},
    "GET people/logins/none.csv": instructors_get(404, LOG_IN),
    "GET export/csv": instructors_get(200, LOG_IN),
    "GET export/canvas": instructors_get(200, LOG_IN),
    "POST export/moodle": instructors_get(400),
    "GET roles": instructors_get(200, LOG_IN),
    "POST roles": instructors_get(400),
    "GET requests": staff_get(200, LOG_IN),
    "POST requests": staff_get(400),
    "GET marking": staff_get(200, LOG_IN),
    f"GET marking/{NORMS}": instructors_get(200, LOG_IN),
    f"POST marking/{NORMS}": instructors_get(400),
    f"GET marking/{NORMS}/answers.csv": instructors_get(200, LOG_IN),
    f"GET {QUESTION}": staff_get(200, LOG_IN),
    f"GET {QUESTION}/next": staff_get(302, LOG_IN),
    f"GET {QUESTION}/1": staff_get(200, LOG_IN),
    f"POST {QUESTION}/1": staff_get(400),
    f"GET {QUESTION}/rubric": instructors_get(200, LOG_IN),
    f"POST {QUESTION}/rubric": instructors_get(400),
    "GET api/limits": class_gets(200),
    "GET api/assignments": class_gets(200),
    "GET api/attempts": class_gets(200),
    f"GET {OF_NORMS}": class_gets(200),
    f"GET {OF_NORMS}/limits": class_gets(200),
    f"POST {OF_NORMS}/attempts": class_gets(400),
    f"GET {OF_NORMS}/attempts/1": (403, 200, 404, 404, 403, 404),
    f"POST {OF_NORMS}/hand-in": class_gets(400),
    f"POST {OF_NORMS}/hand-in/yes": class_gets(400),
    f"GET {OF_NORMS}/feedback": class_gets(200),
    f"PUT {OF_NORMS}/release": instructors_get(200),
    "DELETE api/assignments/02-dropout/release": instructors_get(200),
    "GET exams/none": class_gets(404, LOG_IN),
    "POST exams/none": class_gets(404),
    "GET exams/none/blank": class_gets(404, LOG_IN),
    "GET class/none/sitting": instructors_get(400, LOG_IN),
    "POST class/none/sitting": instructors_get(400),
    "GET api/exams/none/clock": class_gets(404),
    "POST api/exams/none/finish": class_gets(404),
    "GET oauth_callback": (400,) * 6,
    "GET static/marking.js": (200,) * 6,
    "GET no/such/page": (LOG_IN, 404, 404, 404, 404, 404),
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("hub") / "course", 4)
    course.submit("s01", NORMS, norms(norms_explain="Because."))
    with Hub(course) as hub:
        hub.drain()
        yield hub


def with_role(hub, role, name):
    (said,) = call(hub.course, "role", role, name)
    return hub.log_in(name, said.split()[-1])


@pytest.fixture(scope="module")
def people(hub):
    everyone = [Person(hub, "nobody"), *map(hub.log_in, ("s01", "s02", "s03"))]
    everyone += [with_role(hub, "marker", "ta1"), hub.log_in("instructor")]
    hub.course.drop("s03")
    for person in everyone[1:]:
        assert person.page("").ok
    return everyone


def status(person, method, path):
    url = f"{person.hub.service}/{path}"
    if path.startswith("api/") and person.name != "nobody":
        return person.request(method, url).status_code
    xsrf = person.browser.cookies.get("_xsrf", path="/services/course/")
    form = None if method == "GET" else {"_xsrf": xsrf}
    answer = person.browser.request(method, url, data=form, allow_redirects=False)
    return (
        LOG_IN if "/oauth2/authorize" in answer.headers.get("Location", "") else answer.status_code
    )


def test_every_route_has_an_entry():
    def route_of(path):
        return next((route for route in ROUTES if re.fullmatch(route, path)), None)

    listed = {(entry.split(" ")[0], route_of(entry.split(" ")[1])) for entry in ACCESS}
    served = {
        (method, route)
        for route, handler in ROUTES.items()
        for method in handler.SUPPORTED_METHODS
        if getattr(handler, method.lower()) is not getattr(web.RequestHandler, method.lower())
    }
    assert served - listed == set()
    assert [route for route in ROUTES if not issubclass(ROUTES[route], Handler)] == [
        "oauth_callback"
    ]


@pytest.mark.parametrize("entry", ACCESS)
def test_who_gets_in(people, entry):
    found = [status(person, *entry.split(" ")) for person in people]
    assert dict(zip(WHO, found, strict=True)) == dict(zip(WHO, ACCESS[entry], strict=True))


def test_a_marker_in_the_class_gets_neither_their_own_answer_nor_requests_about_code(hub, people):
    student, marker, instructor = people[1], people[4], people[5]
    asked = {"exercise": f"{NORMS}/layer_norm", "reason": "My code is right."}
    assert student.send_form(f"{hub.service}/regrades", **asked).ok
    queue = instructor.page("requests").text
    assert asked["reason"] in queue and asked["reason"] not in marker.page("requests").text
    assert asked["reason"] not in people[2].page("regrades").text
    form = dict(re.findall(r'name="(request|seen)" value="([^"]*)"', queue))
    form |= {"reply": "Yes.", "points": "4", "_xsrf": marker.xsrf(f"{hub.service}/{QUESTION}/1")}
    assert marker.browser.post(f"{hub.service}/requests", form).status_code == 404
    call(hub.course, "role", "marker", "S01")
    assert [student.page(path).status_code for path in (QUESTION, f"{QUESTION}/1")] == [200, 404]
    call(hub.course, "role", "none", "s01")
    assert [student.page(path).status_code for path in (QUESTION, "grades")] == [403, 200]


def test_an_instructor_made_a_marker_loses_the_pages_and_the_server_at_once(hub):
    teacher = with_role(hub, "instructor", "t02")
    teacher.start_server()
    sees_the_seed = f"import os; print(os.path.exists({str(hub.course.root / 'seed')!r}))"
    assert teacher.run(sees_the_seed) == "True" and teacher.page("class").ok
    teacher.run("import subprocess; subprocess.Popen(['sleep', '299'], start_new_session=True)")
    server = hub.child("blocklab.exchange.server")
    family = [server, *server.children(recursive=True)]
    assert len(family) >= 3

    call(hub.course, "role", "marker", "T02")
    assert teacher.page("class").status_code == 403
    assert teacher.api("PUT", "assignments/02-dropout/release").status_code == 403
    wait_for(lambda: not any(map(alive, family)), "the server and all it started to end", 15)
    wait_for(lambda: not teacher.servers(), "the hub to forget the server", 15)
    teacher.start_server()
    del teacher.kernel
    assert teacher.run(sees_the_seed) == "False"


def test_the_rosters_instructor_stays_without_the_role_after_logging_in_again(hub):
    wait_for(lambda: hub.course.roles().get("instructor"), "the roster's role to be recorded")
    call(hub.course, "role", "none", "instructor")
    assert hub.log_in("instructor").page("class").status_code == 403
    assert any(line.startswith("instructor taken away") for line in call(hub.course, "roles"))


def test_a_name_taken_out_of_load_groups_loses_its_role(hub):
    """Last, since it changes how people log in."""

    def restart(groups):
        hub.__exit__()
        (hub.course.root / "hub" / "jupyterhub_config.py").write_text(
            f'c.JupyterHub.authenticator_class = "dummy"\nc.JupyterHub.load_groups = {groups}'
        )
        hub.start()

    both = {"instructors": {"users": ["u1", "u2"]}, "markers": {"users": ["u1", "u3"]}}
    restart(both)
    before = [hub.log_in(name, "any") for name in ("u1", "u2", "u3")]
    assert [person.page("class").status_code for person in before] == [200, 200, 403]
    assert before[2].page("marking").ok
    restart({"instructors": {"users": ["u1"]}})
    assert [person.page("marking").status_code for person in before] == [200, 403, 403]
    assert roles.role_of(hub.course, "u2", ["instructors"]) is None
