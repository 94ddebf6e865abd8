"""nbgrader's Assignment List, as a server extension that shows a refusal as one sentence.

Left alone, it shows a traceback when a submission is refused, and nothing when a fetch is.
"""

from typing import Any

from nbgrader.exchange import ExchangeError
from nbgrader.server_extensions.assignment_list import handlers

Outcome = dict[str, Any]


class PlainAssignmentList(handlers.AssignmentList):
    refusal: Outcome | None = None  # of the last fetch, whose handler goes straight on to list

    def submit_assignment(self, course_id: str, assignment_id: str) -> Outcome:
        return _plain(super().submit_assignment(course_id, assignment_id))

    def fetch_assignment(self, course_id: str, assignment_id: str) -> None:
        self._remember(super().fetch_assignment(course_id, assignment_id))

    def fetch_feedback(self, course_id: str, assignment_id: str) -> None:
        self._remember(super().fetch_feedback(course_id, assignment_id))

    def list_assignments(self, course_id: str | None = None) -> Outcome:
        refusal, self.refusal = self.refusal, None
        outcome = refusal or super().list_assignments(course_id)
        if not outcome["success"] and "exchange directory" in outcome["value"]:
            outcome["value"] = "The course service did not answer. Refresh in a moment."
        return outcome

    def _remember(self, outcome: Outcome) -> None:
        self.refusal = None if outcome["success"] else _plain(outcome)


def _plain(outcome: Outcome) -> Outcome:
    if not outcome["success"]:
        outcome["value"] = outcome["value"].split(f".{ExchangeError.__name__}: ", 1)[-1].strip()
    return outcome


def _load_jupyter_server_extension(server: Any) -> None:
    handlers.load_jupyter_server_extension(server)
    manager = PlainAssignmentList(parent=server)
    manager.root_dir = server.root_dir
    server.web_app.settings["assignment_list_manager"] = manager
