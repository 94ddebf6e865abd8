"""Logging in with the course's own accounts, and changing one's password."""

import asyncio
from pathlib import Path
from typing import Any

from jupyterhub.auth import Authenticator
from jupyterhub.handlers import BaseHandler
from tornado import web
from traitlets import Unicode, default

from blocklab.errors import BlocklabError
from hub_config import INSTRUCTORS, guessers, sessions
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
        self._following = asyncio.Lock()

    def normalize_username(self, username: str) -> str:
        return username  # `authenticate` answers with the roster's own spelling

    async def authenticate(self, handler: Any, data: dict[str, str]) -> dict[str, Any] | None:
        name = data.get("username", "")
        before = await asyncio.to_thread(self.accounts.hash_of, name)
        account = await self.verify(handler, name, data.get("password", ""))
        if account is None:
            return None
        await self.follow_passwords()  # now, or this new session would end with the old ones
        if await asyncio.to_thread(self.accounts.hash_of, name) != before:
            return None  # it changed meanwhile, and a login with the old one would outlast that
        groups = [INSTRUCTORS] if account.role == "instructor" else []
        return {"name": account.name, "groups": groups}

    async def verify(self, handler: Any, name: str, password: str) -> Account | None:
        guesser = await guessers.identify(handler, name)
        if not self.guesses.allow(guesser):
            raise web.HTTPError(429, "Too many wrong passwords. Wait a minute and try again.")
        account = await asyncio.to_thread(self.accounts.verify, name, password)
        if account:
            self.guesses.forget(guesser)
            guessers.remember(handler, account.name)
        return account

    async def follow_passwords(self) -> None:
        """End the sessions of those whose password has changed, in whichever process."""
        async with self._following:
            for change, name in await asyncio.to_thread(self.accounts.changes):
                sessions.end_all(self.parent, name)
                await asyncio.to_thread(self.accounts.dealt_with, change)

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
            await self.authenticator.follow_passwords()
            self.set_login_cookie(self.current_user)  # this browser alone stays logged in
            await self.show(changed=True)

    async def show(self, **outcome: Any) -> None:
        page = await self.render_template("password.html", shortest=MIN_PASSWORD_LENGTH, **outcome)
        self.finish(page)
