"""nbgrader's Validate, as a server extension that runs it in a process of its own.

Left alone, it runs the notebook inside the server, which meanwhile neither saves nor submits.
A thread would not do, since it changes the working directory and the environment.
"""

import asyncio
import json
import logging
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from nbgrader.apps import NbGrader
from nbgrader.server_extensions.validate_assignment import handlers
from tornado import web

from blocklab.errors import BlocklabError
from blocklab.exchange import lab_routes
from blocklab.notebook.files import read_cells
from blocklab.notebook.whose import manifest_of

ONE_AT_A_TIME = asyncio.Lock()  # they share the student's memory
STOPPED = "Validate was stopped before it finished, perhaps for lack of memory. Try again."


class Validate(JupyterHandler):
    process: asyncio.subprocess.Process | None = None
    is_abandoned = False

    @web.authenticated
    async def post(self) -> None:
        root = Path(self.settings["server_root_dir"]).expanduser().resolve()
        path = (root / lab_routes.field(self, "path")).resolve()
        if not path.is_relative_to(root):
            raise web.HTTPError(403, "That notebook is outside your folder.")
        async with ONE_AT_A_TIME:
            if not self.is_abandoned:
                self.write(await self.validate(root, path))

    async def validate(self, root: Path, path: Path) -> dict[str, Any]:
        # Not on its standard output, which the notebook's kernel inherits.
        with tempfile.NamedTemporaryFile() as outcome:
            is_lesson = await asyncio.to_thread(_is_lesson, path)
            program = ["blocklab.student.validation"] if is_lesson else [__name__, str(root)]
            self.process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", *program, path, outcome.name
            )
            if await self.process.wait() != 0:
                return {"success": False, "value": STOPPED}
            return json.load(outcome)

    def on_connection_close(self) -> None:
        self.is_abandoned = True
        if self.process and self.process.returncode is None:
            self.process.terminate()


def _is_lesson(path: Path) -> bool:
    """Any other notebook, an exam paper too, is run in a kernel, as nbgrader does."""
    try:
        manifest = manifest_of(path)
        cells = read_cells(path.name, path.read_bytes()).cells
    except (BlocklabError, OSError):
        return False
    # Its tags are not enough: a plain notebook may well call a cell "dropout".
    calls = [f'check("{exercise.id}")' for exercise in manifest.exercises] if manifest else []
    return any(call in cell.source for cell in cells for call in calls)


def _load_jupyter_server_extension(server: Any) -> None:
    routes = {"assignments/validate": Validate, "nbgrader_version": handlers.NbGraderVersionHandler}
    lab_routes.add(server, routes)


def _validate(root: str, path: str) -> dict[str, Any]:
    """By nbgrader's own handler, whose wording of a failure its dialog expects."""
    app = NbGrader()
    app.load_config_file()
    handler = SimpleNamespace(root_dir=root, load_config=lambda: app.config, log=logging.root)
    return handlers.ValidateAssignmentHandler.validate_notebook(handler, path)


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(json.dumps(_validate(sys.argv[1], sys.argv[2])))
