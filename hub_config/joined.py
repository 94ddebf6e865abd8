"""A course as a service of a JupyterHub that someone else runs: what the two agree on."""

import json
import re
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError
from blocklab.exchange.client import variable_of
from hub_config import state_folder

FILE = "joined.json"
NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")  # it names a service, a folder and a variable
LINES = """\
# blocklab: the course {name}. Put this after the hub's own services, roles and environment.
c.JupyterHub.services.append({{
    "name": {name!r},
    "url": {url!r},
    "api_token": {token!r},
    "oauth_no_confirm": True,
}})

def _open_to_users(service, variables):  # the course turns away whoever is not on its roster
    def items(value):
        if not hasattr(value, "to_dict"):
            return list(value)
        added = value.to_dict()
        return [*added.get("prepend", ()), *added.get("extend", ()), *added.get("update", ())]

    scope, roles = "access:services!service=" + service, c.JupyterHub.load_roles
    usual = {{
        "user": ["self", *items(c.JupyterHub.get("extra_user_scopes", ()))],
        "server": ["users:activity!user", "access:servers!server"],
    }}
    for name, scopes in usual.items():
        if all(role["name"] != name for role in items(roles)):
            roles.append({{"name": name}})
        role = next(role for role in items(roles) if role["name"] == name)
        role["scopes"] = [*role.get("scopes", scopes), scope]
    c.Spawner.environment.update(variables)
    for spawner in (c[name] for name in c if name.endswith("Spawner")):
        if "environment" in spawner:
            spawner.environment.update(variables)
        if isinstance(scopes := spawner.get("server_token_scopes"), list) and scopes:
            scopes.append(scope)

_open_to_users({name!r}, {{{variable!r}: {address!r}}})
"""


class Guest(BaseModel):
    name: str
    hub: str  # as browsers reach it, with its base URL
    api: str = ""  # the hub's API as we reach it, if not under `hub`
    ip: str = "127.0.0.1"
    port: int = 10101
    url: str = ""  # where the hub's proxy and servers reach us, if not at `ip` and `port`
    token: str = Field(default_factory=lambda: secrets.token_hex(32))
    cookie_secret: str = Field(default_factory=lambda: secrets.token_hex(32))

    @property
    def listens_at(self) -> str:
        return f"http://{f'[{self.ip}]' if ':' in self.ip else self.ip}:{self.port}"

    @property
    def prefix(self) -> str:
        return f"{urlsplit(self.hub).path}services/{self.name}/"

    @property
    def api_url(self) -> str:
        return self.api.rstrip("/") or f"{self.hub}hub/api"

    def environment(self) -> dict[str, str]:
        """As a hub gives it to a service that it starts itself."""
        values = {
            "API_TOKEN": self.token,
            "API_URL": self.api_url,
            "BASE_URL": urlsplit(self.hub).path,
            "HOST": self.hub.removesuffix("/").removesuffix(urlsplit(self.hub).path[:-1]),
            "CLIENT_ID": f"service-{self.name}",
            "OAUTH_ACCESS_SCOPES": json.dumps([f"access:services!service={self.name}"]),
            "SERVICE_NAME": self.name,
            "SERVICE_PREFIX": self.prefix,
            "SERVICE_URL": self.listens_at,
        }
        return {f"JUPYTERHUB_{name}": value for name, value in values.items()}

    def lines(self) -> str:
        """To append to the hub's configuration. They hold the token."""
        url = self.url.rstrip("/") or self.listens_at
        variable, address = variable_of(self.name), url + self.prefix
        return LINES.format(
            name=self.name, url=url, token=self.token, variable=variable, address=address
        )

    def own_groups(self, groups: Iterable[str]) -> list[str]:
        """NAME-instructors as `instructors`. The hub's other groups mean nothing here."""
        ours = f"{self.name}-"
        return [group.removeprefix(ours) for group in groups if group.startswith(ours)]


def hub_address(given: str) -> str:
    """With its base URL and a last slash, also if it was copied from one of the hub's pages."""
    url = urlsplit(given.strip())
    if url.scheme not in ("http", "https") or not url.hostname:
        raise BlocklabError(f"{given!r} is not an address like https://hub.example.edu.")
    base = re.sub(r"/hub/(home|login|spawn|admin|token)\b.*|/user/.*", "", url.path)
    return f"{url.scheme}://{url.netloc}{base.rstrip('/')}/"


def read(root: Path) -> Guest | None:
    path = root / "hub" / FILE
    try:
        return Guest.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise BlocklabError(f"{path} is damaged. Delete it, and join the hub again.") from None


def settle(root: Path, **given: Any) -> Guest:
    """As last time, with whatever is given on top."""
    given = {key: value for key, value in given.items() if value is not None}
    if "hub" in given:
        given["hub"] = hub_address(given["hub"])
    if earlier := read(root):
        guest = earlier.model_copy(update=given)
    elif "hub" in given:
        guest = Guest(**{"name": re.sub(r"[^a-z0-9]+", "-", root.name.lower()).strip("-"), **given})
    else:
        raise BlocklabError("Give the hub's address: blocklab join https://hub.example.edu")
    if not NAME.fullmatch(guest.name):
        raise BlocklabError(
            f"{guest.name!r} cannot name a service. Give --name, of small letters, digits and "
            "hyphens, with a letter first."
        )
    if guest.ip in ("", "0.0.0.0", "::") and not guest.url:
        raise BlocklabError("With that --ip, --url has to say where the hub reaches this machine.")
    return guest


def save(root: Path, guest: Guest) -> None:
    text = guest.model_dump_json(indent=2)
    write_whole(state_folder(root) / FILE, text.encode(), durable=True, mode=0o600)
