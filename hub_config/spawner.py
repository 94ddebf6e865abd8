"""Starts each person's JupyterLab: an instructor's in the course, all others in the sandbox."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import psutil
from jupyterhub.spawner import Spawner
from jupyterhub.utils import random_port
from traitlets import Bool, Unicode, default

from autograde.course import proctoring
from autograde.course.sitting import Sitting
from autograde.sandbox import bubblewrap
from blocklab.exchange import EXAM_VARIABLE
from hub_config import desks, logs, memory, state_folder
from hub_config.homes import HomeGuard
from hub_config.network import OwnNetwork, is_hub_only
from hub_config.roles import INSTRUCTOR, opened, role_of_user

LAB = Path(__file__).parent / "lab"
# The kernel ends these with the hub, even after `kill -9`, so that none is in a restart's way.
DIE_WITH_HUB = ["setpriv", "--pdeathsig", "KILL", "--"]
HOME = "/home/student"
MODELS = "/models"
MAX_PROCESSES = 1024  # threads count too


class SandboxSpawner(Spawner):
    """Keeps no state across a restart, since no server outlives the hub."""

    course = Unicode(help="The course folder.").tag(config=True)
    isolated = Bool(help='Start this student\'s server as if [hub] network were "hub_only".')

    limited: ClassVar[dict[int, "SandboxSpawner"]] = {}  # students' servers, by pid
    unconfined: ClassVar[dict[int, "SandboxSpawner"]] = {}  # instructors'
    process: subprocess.Popen[bytes] | None = None
    sockets: tempfile.TemporaryDirectory[str] | None = None
    network: OwnNetwork | None = None
    home: Path  # of a sandboxed server: during an exam, the desk
    student = ""  # as the course spells the name
    exam = ""  # the one that this server was started for

    @default("cmd")
    def _this_python(self) -> list[str]:
        # -P keeps a file in the home, say random.py, from standing in for a module of the server's.
        # -s does as much for ~/.local.
        return [sys.executable, "-P", "-s", "-m", "blocklab.exchange.server"]

    async def start(self) -> tuple[str, int]:
        self.ip, self.port = "127.0.0.1", random_port()
        course, role = opened(self.course), role_of_user(self.course, self.user)
        self.student = "" if role else course.identify(self.user.name)
        sitting = None if role else proctoring.current(course, self.student)
        self.exam = sitting.exam if sitting else ""
        is_closed_book = sitting and sitting.start.closed_book
        if not role and (self.isolated or is_closed_book or is_hub_only(course.settings)):
            self.network = OwnNetwork(self.config)
            self.port = self.network.port
        if role == INSTRUCTOR:
            self.process = self._start_instructor()
            self.unconfined[self.process.pid] = self
        else:
            self.process = self._start_student(sitting)
            self.limited[self.process.pid] = self
        return self.ip, self.port

    async def poll(self) -> int | None:
        if self.process and self.network and self.network.is_cut:
            self.process.kill()  # nobody can reach it, and its owner can then start another
        status = self.process.poll() if self.process else 0
        if status is not None and self.network:
            self.network.close()
            self.network = None
        if status is not None and self.process:
            self.limited.pop(self.process.pid, None)
            self.unconfined.pop(self.process.pid, None)
            self.process = None
            if self.sockets:
                self.sockets.cleanup()
        return status

    async def stop(self, now: bool = False) -> None:
        for end in (subprocess.Popen.terminate, subprocess.Popen.kill):
            if self.process:
                end(self.process)
                await self.wait_for_death(timeout=5)

    @classmethod
    async def enforce_memory_limits(cls) -> None:
        servers = dict(cls.limited)
        if limits := {pid: server.mem_limit for pid, server in servers.items() if server.mem_limit}:
            for pid in await asyncio.to_thread(memory.enforce, limits):
                server = servers[pid]
                server.log.warning("%s ran out of memory; a process was ended", server.user.name)

    @classmethod
    async def enforce_home_limits(cls, guard: HomeGuard) -> None:
        servers = dict(cls.limited)
        homes = {pid: server.home for pid, server in servers.items()}
        for pid in await asyncio.to_thread(guard.enforce, homes):
            server = servers[pid]
            server.log.warning("%s's home is too large; writing is stopped", server.user.name)

    @classmethod
    async def end_former_instructors_servers(cls) -> None:
        """With their kernels and terminals, which have sessions of their own and would live on."""
        for pid, server in list(cls.unconfined.items()):
            if role_of_user(server.course, server.user) != INSTRUCTOR and server.process:
                server.log.warning("%s is no instructor now; their server ends", server.user.name)
                with suppress(psutil.NoSuchProcess):
                    top = psutil.Process(pid)
                    top.suspend()  # so that it starts nothing more
                    for process in [*top.children(recursive=True), top]:
                        with suppress(psutil.NoSuchProcess):
                            process.kill()
                await server.wait_for_death(timeout=5)
                await server.poll_and_notify()

    def _start_student(self, sitting: Sitting | None) -> subprocess.Popen[bytes]:
        course = Path(self.course)
        parts = ["exam"] * bool(sitting) + ["student", "common"]
        readable = {LAB / part: f"/etc/blocklab/{part}" for part in parts}
        env = {
            **bubblewrap.ONE_THREAD,
            **self.get_env(),
            **_lab_environment(HOME, "/tmp/jupyter", list(readable.values())),
            # A slip in ~/.jupyter would keep the server from starting, and so from being mended.
            "JUPYTER_CONFIG_DIR": "/tmp/jupyter-config",
            "JUPYTERLAB_SETTINGS_DIR": f"{HOME}/.jupyter/lab/user-settings",
            "JUPYTERLAB_WORKSPACES_DIR": f"{HOME}/.jupyter/lab/workspaces",
        }
        self.home = self._home(student=True)
        if sitting:
            if not sitting.start.closed_book:
                readable[self.home] = f"{HOME}/{desks.MY_FILES}"
            self.home = _handed_over(desks.lay(opened(self.course), sitting))
            env[EXAM_VARIABLE] = json.dumps({"id": sitting.exam, "began": sitting.start.at})
        if (course / "models").is_dir():
            readable[course / "models"] = MODELS
            env |= {"HF_HUB_CACHE": MODELS, "HF_HUB_OFFLINE": "1"}
        server, inherited = [*self.cmd, *self.args], []
        if self.network:
            server, inherited = self.network.command(server), [self.network.line.fileno()]
            readable |= self.network.readable
            env |= self.network.addresses(env)
        # One greedy array then raises an error in the notebook, and the kernel lives on.
        limits = ["--core=0", *([f"--data={self.mem_limit}"] if self.mem_limit else [])]
        # Under root all students have one uid; a user namespace each counts their processes apart.
        prefix = ["unshare", "--map-current-user", "--"] if os.geteuid() == 0 else []
        bwrap, *args = bubblewrap.command(
            [*prefix, "prlimit", f"--nproc={MAX_PROCESSES}", *limits, "--", *server],
            hide=[course],
            readable=readable,
            writable={self.home: HOME},
            env=env,
            network=not self.network,
            cwd=HOME,
        )
        # The options hold the student's token, which on a command line would show in `ps`.
        end = args.index("--")
        with tempfile.TemporaryFile() as options:
            options.write(b"".join(os.fsencode(arg) + b"\0" for arg in args[:end]))
            options.seek(0)
            argv = [bwrap, "--die-with-parent", "--args", str(options.fileno()), *args[end:]]
            return self._run(argv, env={}, pass_fds=[options.fileno(), *inherited])

    def _start_instructor(self) -> subprocess.Popen[bytes]:
        """Not sandboxed: Formgrader needs the course, and starts the grader's own sandbox."""
        self.sockets = tempfile.TemporaryDirectory(prefix="blocklab-")
        # Formgrader takes its grader from the configuration path, not from the course folder.
        config = [str(LAB / "instructor"), str(LAB / "common"), self.course]
        env = {
            **os.environ,
            **self.get_env(),
            **_lab_environment(str(self._home(student=False)), self.sockets.name, config),
            "PATH": f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}",
        }
        return self._run([*DIE_WITH_HUB, *self.cmd, *self.args], env=env, cwd=self.course)

    def _run(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        folder = state_folder(Path(self.course)) / "logs"
        folder.mkdir(exist_ok=True)
        with logs.capped(folder / f"{self._folder_name}.log", logs.SERVER_BYTES) as log:
            return subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def _home(self, student: bool) -> Path:
        home = state_folder(Path(self.course)) / "homes" / self._folder_name
        if not home.exists():
            home.mkdir(mode=0o700, parents=True)
            if student:  # Lab then opens on the Assignment List
                workspaces = home / ".jupyter" / "lab" / "workspaces"
                workspaces.mkdir(parents=True)
                for layout in (LAB / "student").glob("*.jupyterlab-workspace"):
                    shutil.copyfile(layout, workspaces / layout.name)
        home.chmod(0o700)  # which its owner may have taken away
        return _handed_over(home) if student else home

    @property
    def _folder_name(self) -> str:
        return quote(self.user.name, safe="@")


def _handed_over(home: Path) -> Path:
    """Also mends a home that was restored from a backup, or made by an ordinary user's hub."""
    if os.geteuid() == 0 and home.stat().st_uid != bubblewrap.NOBODY:
        owner = f"{bubblewrap.NOBODY}:{bubblewrap.NOBODY}"
        subprocess.run(["chown", "-RhP", owner, str(home)], check=True)
    return home


def _lab_environment(home: str, sockets: str, config: list[str]) -> dict[str, str]:
    return {
        "HOME": home,
        "SHELL": "/bin/bash",
        "JUPYTER_RUNTIME_DIR": sockets,  # short: a socket's path has room for 107 characters
        "JUPYTER_CONFIG_PATH": ":".join(config),
    }
