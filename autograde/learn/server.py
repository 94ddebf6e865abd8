"""JupyterLab on a learner's folder, for this machine only."""

import json
import os
import socket
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

from jupyter_core.paths import jupyter_runtime_dir
from jupyter_server.serverapp import list_running_servers

from autograde.learn.folder import START, STATE
from blocklab.content.writing import write_whole

CONFIG = Path(__file__).with_name("lab")
HOST, FIRST_PAGE = "127.0.0.1", f"lab/tree/{START}"


def serve(folder: Path, port: int | None, open_browser: bool) -> None:
    # Apart from other servers', so that one with plain kernels is never taken for ours.
    runtime = Path(jupyter_runtime_dir(), "blocklab-learn")
    if address := _already_serving(folder, runtime):
        print(f"It is running already, at {address}")
        if open_browser:
            webbrowser.open(address)
        return
    os.environ["JUPYTER_RUNTIME_DIR"] = str(runtime)
    paths = {
        "JUPYTER_CONFIG_PATH": CONFIG,
        "JUPYTER_PATH": _with_kernel(folder),
        "PATH": Path(sys.executable).parent,  # so that pytest in Lab's terminal is this one
    }
    for name, first in paths.items():
        os.environ[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    from jupyterlab.labapp import LabApp

    options = [f"--ip={HOST}", f"--LabApp.default_url=/{FIRST_PAGE}", "--allow-root", "-y"]
    options += [f"--port={port}"] * (port is not None) + ["--no-browser"] * (not open_browser)
    os.chdir(folder)
    LabApp.launch_instance([*options, str(folder)])  # type: ignore[no-untyped-call]


def _already_serving(folder: Path, runtime: Path) -> str:
    for server in list_running_servers(str(runtime)):
        if Path(server["root_dir"]) == folder:
            # A record can outlive its server.
            with suppress(OSError), socket.create_connection((HOST, server["port"]), timeout=2):
                return f"{server['url']}{FIRST_PAGE}?token={server['token']}"
    return ""


def _with_kernel(folder: Path) -> Path:
    """A Jupyter data folder, whose kernel is this Python with the tutor loaded."""
    argv = [sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher"]
    argv += ["-f", "{connection_file}", f"--ext={__package__}"]
    spec = {"argv": argv, "display_name": "Python 3", "language": "python"}
    data = folder / STATE / "jupyter"
    text = json.dumps({**spec, "metadata": {"debugger": True}})
    write_whole(data / "kernels" / "python3" / "kernel.json", text.encode())
    return data
