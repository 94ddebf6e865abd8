"""Started by the hub or by `blocklab join`, which pass the address and token in the environment."""

import asyncio
import gc
import os
import secrets
import signal
import sys
import threading
from pathlib import Path
from urllib.parse import urlparse

from jupyterhub.log import log_request
from jupyterhub.services.auth import HubOAuth, HubOAuthCallbackHandler
from tornado import web
from tornado.log import enable_pretty_logging

from autograde.course import Course
from hub_config import HOLDS_EXAMS, joined, lti
from hub_config.rate import RateLimit
from hub_config.service import (
    apart,
    api,
    attention,
    downloads,
    history,
    instructor,
    lms,
    marking,
    marking_setup,
    people,
    person,
    policy,
    proctor,
    reading,
    regrade,
    rendering,
    requests,
    similar,
    sitting,
    student,
    submissions,
)
from hub_config.service.base import PREFIX, NotFound
from hub_config.service.forms import MAX_FORM_BYTES

TRUST_SECONDS = 5  # in the hub's word on a token; an ended session lasts that much longer
NAME, NUMBER = "([^/]+)", r"(\d{1,9})"
ROUTES = {
    "": student.Start,
    "arrive": student.Arrive,
    f"open/{NAME}": student.Open,
    "grades": student.Grades,
    f"attempts/{NUMBER}": student.Feedback,
    f"attempts/{NUMBER}/files": downloads.AttemptFiles,
    f"exams/{NAME}": sitting.ExamPage,
    f"exams/{NAME}/blank": sitting.BlankPaper,
    "laptop.zip": downloads.Laptop,
    "class": instructor.Overview,
    f"class/{NAME}": instructor.AssignmentPage,
    f"class/{NAME}/regrade": regrade.RegradePage,
    f"class/{NAME}/similar": similar.SimilarPage,
    f"class/{NAME}/sitting": proctor.ProctorPage,
    f"students/{NAME}": person.StudentPage,
    "people": people.People,
    f"people/logins/{NAME}": people.Logins,
    "policy": policy.PolicyPage,
    f"policy/{NAME}": policy.PolicyPage,
    "attention": attention.Attention,
    "history": history.History,
    "lms": lms.LmsPage,
    "export/(csv|canvas|moodle)": downloads.Export,
    "regrades": requests.MyRequests,
    "roles": marking_setup.Roles,
    "marking": marking.Questions,
    "requests": requests.Queue,
    f"marking/{NAME}": marking_setup.MarksFile,
    f"marking/{NAME}/answers.csv": marking_setup.AnswersFile,
    f"marking/{NAME}/{NAME}": marking.Answers,
    f"marking/{NAME}/{NAME}/next": marking.Next,
    f"marking/{NAME}/{NAME}/rubric": marking_setup.RubricPage,
    f"marking/{NAME}/{NAME}/{NUMBER}": marking.OneAnswer,
    "api/limits": api.Limits,
    "api/assignments": api.Assignments,
    "api/attempts": api.Attempts,
    f"api/assignments/{NAME}": api.Fetch,
    f"api/assignments/{NAME}/limits": api.Limits,
    f"api/assignments/{NAME}/attempts": submissions.Submit,
    f"api/assignments/{NAME}/attempts/{NUMBER}": api.Outcome,
    f"api/assignments/{NAME}/hand-in": submissions.HandIn,
    f"api/assignments/{NAME}/hand-in/{NAME}": submissions.HandIn,
    f"api/assignments/{NAME}/feedback": api.Feedback,
    f"api/assignments/{NAME}/release": api.Release,
    f"api/exams/{NAME}/clock": sitting.Clock,
    f"api/exams/{NAME}/finish": sitting.Finish,
    "oauth_callback": HubOAuthCallbackHandler,
}


async def serve(course: Course) -> None:
    HubOAuth.instance(cache_max_age=TRUST_SECONDS)
    apart.warm_up(reading.__name__, rendering.__name__)
    guest = joined.read(course.root)
    if guest and guest.token != os.environ["JUPYTERHUB_API_TOKEN"]:
        guest = None  # the course has been on another hub, and is now on our own
    routes = [(PREFIX + path, handler) for path, handler in ROUTES.items()]
    application = web.Application(
        routes + (lti.routes(PREFIX, course) if guest else []),
        course=course,
        guest=guest,
        uploads=RateLimit(course.settings.hub.uploads_per_minute, seconds=60),
        code_guesses=RateLimit(10, seconds=60),
        holds_exams=HOLDS_EXAMS in sys.argv[2:],
        cookie_secret=guest.cookie_secret if guest else secrets.token_bytes(32),
        default_handler_class=NotFound,
        log_function=log_request,  # leaves secrets out of the log
        static_path=Path(__file__).parent / "static",
        static_url_prefix=f"{PREFIX}static/",
    )
    address = urlparse(os.environ["JUPYTERHUB_SERVICE_URL"])
    application.listen(
        address.port or 0, address.hostname, xheaders=True, max_body_size=MAX_FORM_BYTES
    )
    threading.Thread(target=course.overview.read, daemon=True).start()  # before a page needs it
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stopped.set)
    await stopped.wait()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # by default, a third of the time of reading a class goes on it
    enable_pretty_logging()
    asyncio.run(serve(Course.open(sys.argv[1])))
