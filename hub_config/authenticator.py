"""Logging in with the course's own accounts, and changing one's password."""

import asyncio
from pathlib import Path
from typing import Any

from jupyterhub.auth import Authenticator
from jupyterhub.handlers import BaseHandler
from tornado import web
from traitlets import Unicode, default

from blocklab.errors import BlocklabError
from hub_config import INSTRUCTORS
from hub_config.accounts import MIN_PASSWORD_LENGTH, Account, Accounts
from hub_config.rate import RateLimit


class RosterAuthenticator(Authenticator):
    course = Unicode(help="The course folder.").tag(config=True)
    changes_passwords = True

    # Set here and not in the configuration, where they would pass to a replacement authenticator.
    @default("allow_all")
    def _anyone_with_an_account(self) -> bool:
        return True

    @default("manage_groups")
    def _groups_follow_the_roster(self) -> bool:
        return True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.accounts = Accounts(Path(self.course))
        self.guesses = RateLimit(count=10, seconds=60)

    def normalize_username(self, username: str) -> str:
        return username  # `authenticate` answers with the roster's own spelling

    async def authenticate(self, handler: Any, data: dict[str, str]) -> dict[str, Any] | None:
        account = await self.verify(handler, data.get("username", ""), data.get("password", ""))
        if account is None:
            return None
        groups = [INSTRUCTORS] if account.role == "instructor" else []
        return {"name": account.name, "groups": groups}

    async def verify(self, handler: Any, name: str, password: str) -> Account | None:
        # Counted by address too, so that nobody can lock a classmate out before a deadline.
        guesser = f"{handler.request.remote_ip} {name.lower()[:200]}"
        if not self.guesses.allow(guesser):
            raise web.HTTPError(429, "Too many wrong passwords. Wait a minute and try again.")
        account = await asyncio.to_thread(self.accounts.verify, name, password)
        if account:
            self.guesses.forget(guesser)
        return account

    def get_handlers(self, app: Any) -> list[tuple[str, type]]:
        return [*super().get_handlers(app), ("/password", PasswordPage)]


class PasswordPage(BaseHandler):
    @web.authenticated
    async def get(self) -> None:
        await self.show()

    @web.authenticated
    async def post(self) -> None:
        name = self.current_user.name
        old, new, again = (self.get_body_argument(f, strip=False) for f in ("old", "new", "again"))
        try:
            if not await self.authenticator.verify(self, name, old):
                raise BlocklabError("That is not your current password.")
            if new != again:
                raise BlocklabError("The two new passwords differ.")
            await asyncio.to_thread(self.authenticator.accounts.set_password, name, new)
        except BlocklabError as error:
            self.set_status(400)
            await self.show(problem=str(error))
        else:
            await self.show(changed=True)

    async def show(self, **outcome: Any) -> None:
        page = await self.render_template("password.html", shortest=MIN_PASSWORD_LENGTH, **outcome)
        await self.finish(page)
