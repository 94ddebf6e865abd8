"""course.toml, read as any editor saves it and checked key by key."""

import difflib
import re
import tomllib
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)
from sqlalchemy import URL

from blocklab.content.files import explain_syntax, toml_text
from blocklab.errors import BlocklabError

FILE = "course.toml"
FORMAT = 2  # of course.toml, the database's tables and attempts/
DATES = ("opens", "due", "closes")
END_OF_DAY = time(23, 59, 59)
NO_SECONDS = re.compile(r"= *\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?!:)")  # which TOML 1.0 insists on


def parse_time(value: object, time_of_day: time = END_OF_DAY) -> datetime:
    """A date and time, or a date alone, which by default means its end. May have no zone."""
    try:
        if isinstance(value, str):
            text = value.strip()
            value = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        pass
    if not isinstance(value, date) or not 1970 < value.year < 3000:
        raise ValueError(f"{str(value)!r} is not a date like 2027-01-31 or 2027-01-31 17:00:00")
    return value if isinstance(value, datetime) else datetime.combine(value, time_of_day)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


Time = Annotated[datetime | None, BeforeValidator(parse_time)]


class Dates(Table):
    due: Time = None
    closes: Time = None


class Policy(Dates):
    opens: Annotated[datetime | None, BeforeValidator(lambda v: parse_time(v, time.min))] = None
    sections: dict[str, Dates] = {}
    attempts: int = Field(default=0, ge=0)  # 0 for no limit
    counts: Literal["best", "last"] = "last"
    choices: Literal["first", "any"] = "any"
    late_penalty: float = Field(default=0, ge=0, le=100)
    max_penalty: float = Field(default=100, ge=0, le=100)
    grace_minutes: int = Field(default=0, ge=0, le=100_000)
    grace_days: int = Field(default=0, ge=0)
    weight: float | None = Field(default=None, ge=0, le=1e6)
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    feedback: Literal["immediate", "after_deadline"] = "immediate"
    # By student, the points that nbgrader took off the attempt that was adopted, their first.
    adopted_penalty: dict[str, Annotated[float, Field(ge=0)]] = {}


class DatabaseSettings(Table):
    url: str = ""


class DaskSettings(Table):
    scheduler: str = ""
    tls_ca: str = ""  # paths, relative to the course folder
    tls_cert: str = ""
    tls_key: str = ""
    worker_course: str = ""  # a path on the workers; they use the installed course without it


def _web_address(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s/]\S*", text):
        raise ValueError(f"{text!r} is not an address that starts with https://")
    return text


# An LMS's ids look like numbers, and are copied with the spaces around them.
Id = Annotated[str, BeforeValidator(lambda v: str(v).strip() if type(v) in (int, str) else v)]
Address = Annotated[Id, AfterValidator(_web_address)]


class LtiSettings(Table):
    url: Address = ""  # ours; /login, /launch, /pick and /keys are under it
    issuer: Id = ""
    client_id: Id = ""
    deployment_id: Id = ""
    context_id: Id = ""  # of the one course in the LMS whose members are let in
    authorize_url: Address = ""
    token_url: Address = ""
    keys_url: Address = ""
    token_audience: Id = ""  # if it is not token_url


class HubSettings(Table):
    network: Literal["shared", "hub_only"] = "shared"
    memory_limit_mb: int = Field(default=2048, gt=0)
    home_limit_mb: int = Field(default=5000, gt=0)
    idle_timeout_minutes: float = Field(default=60, gt=0)
    upload_limit_mb: float = Field(default=50, gt=0)
    uploads_per_minute: int = Field(default=10, gt=0)


class Settings(Table):
    format: int = FORMAT
    timezone: str = "UTC"
    policy: Policy = Policy()
    assignments: dict[str, Policy] = {}
    database: DatabaseSettings = DatabaseSettings()
    dask: DaskSettings = DaskSettings()
    hub: HubSettings = HubSettings()
    lti: LtiSettings = LtiSettings()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone like 'Europe/Paris'") from None
        return name

    @field_validator("policy")
    @classmethod
    def _for_any_assignment(cls, policy: Policy) -> Policy:
        if policy.adopted_penalty:
            raise ValueError("adopted_penalty belongs under an assignment's heading")
        return policy

    @field_validator("assignments")
    @classmethod
    def _for_one_assignment(cls, policies: dict[str, Policy]) -> dict[str, Policy]:
        if any("grace_days" in policy.model_fields_set for policy in policies.values()):
            raise ValueError("grace_days are for the whole term, and belong under [policy]")
        return policies

    @property
    def is_weighted(self) -> bool:
        return any(rules.weight is not None for rules in (self.policy, *self.assignments.values()))

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def in_utc(self, moment: datetime) -> datetime:
        """A time with no zone is taken to be in the course's."""
        return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def later(self, moment: datetime, days: float) -> datetime:
        """The same time on the course's clocks, also across a change to or from summer time."""
        return self.in_utc(moment.astimezone(self.zone) + timedelta(days=days))

    def on_the_clock(self, moment: datetime) -> datetime:
        """With no zone, so that a difference is in the days and hours that people count."""
        return moment.astimezone(self.zone).replace(tzinfo=None)

    def policy_for(self, assignment: str) -> Policy:
        """The course's policy with the assignment's own keys on top, and its dates in UTC."""
        rules = self.assignments.get(assignment, Policy())
        own = {key: getattr(rules, key) for key in rules.model_fields_set}
        for key in DATES:
            if moment := own.get(key, getattr(self.policy, key)):
                own[key] = self.in_utc(moment)
        return self.policy.model_copy(update=own)

    def database_address(self, root: Path) -> URL | str:
        url = self.database.url or "sqlite:///gradebook.db"
        if url.startswith("sqlite:///"):
            return sqlite_url(root / url.removeprefix("sqlite:///"))
        return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)

    def database_url(self, root: Path) -> str:
        return str(self.database_address(root))


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def require_format(found: object, what: str) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise BlocklabError(
            f"{what} has format {found}, and this blocklab reads up to {FORMAT}. Upgrade blocklab."
        )


def read_settings(root: Path) -> Settings:
    try:
        text = toml_text(root / FILE)
    except (FileNotFoundError, NotADirectoryError):
        raise BlocklabError(
            f"{root} is not a course: it has no {FILE}. Go to your course's folder, name it with "
            "--course DIR, or make one with `blocklab init DIR`."
        ) from None
    return parse_settings(text)


def parse_settings(text: str) -> Settings:
    if not text.strip():  # as while an editor saves it; the defaults would lift every limit
        raise BlocklabError(
            f"{FILE} is empty. Restore it, or write `format = {FORMAT}` in it for the defaults."
        )
    try:
        data = tomllib.loads(NO_SECONDS.sub(r"\g<0>:00", text))
        require_format(data.get("format"), FILE)
        return _in_order(Settings.model_validate(data))
    except tomllib.TOMLDecodeError as error:
        raise BlocklabError(f"{FILE}: {explain_syntax(error, text)}") from None
    except ValidationError as error:
        raise BlocklabError(f"{FILE}: {_explain_value(error.errors()[0])}") from None


def _in_order(settings: Settings) -> Settings:
    for name in ("", *settings.assignments):
        rules = settings.policy_for(name)
        for own in (rules, *rules.sections.values()):
            dates = {"opens": rules.opens, "due": own.due, "closes": own.closes}
            given = [(key, settings.in_utc(moment)) for key, moment in dates.items() if moment]
            for (first, earlier), (second, later) in pairwise(given):
                if later < earlier:
                    where = f"assignments.{name}" if name else "policy"
                    raise BlocklabError(f"{FILE}: in [{where}], {second} is before {first}.")
    return settings


def _explain_value(error: Any) -> str:
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        tables = (Settings, Policy, DatabaseSettings, DaskSettings, HubSettings, LtiSettings)
        known = [name for table in tables for name in table.model_fields]
        if (name := error["loc"][-1]) in known:
            return f"{key} is under the wrong [heading]."
        close = difflib.get_close_matches(name.lower(), known, n=1)
        return f"there is no setting called {key}." + (f" Is it {close[0]}?" if close else "")
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}."
    if error["type"] in ("model_type", "dict_type"):
        return f"{key} should be a [{key}] heading with settings under it."
    return f"{key} {error['msg'].removeprefix('Input ')}, not {error['input']!r}."
