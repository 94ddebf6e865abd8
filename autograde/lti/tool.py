"""Our side of the registration: a key, and what the LMS's administrator has to enter."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from jwcrypto.jwk import JWK
from pylti1p3.registration import Registration

from autograde.course import Course, editing
from autograde.course.settings import FILE, LtiSettings
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

KEY_FILE = "hub/lti_key.pem"
AGS = "https://purl.imsglobal.org/spec/lti-ags/scope/"
MEMBERS = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
SCOPES = [f"{AGS}lineitem", f"{AGS}score", MEMBERS]
# The LMS fills these in at each launch. They are what a roster knows a person by.
CUSTOM = {"login": "$User.username", "canvas_id": "$Canvas.user.id"}
FROM_THE_LMS = ("issuer", "client_id", "deployment_id", "authorize_url", "token_url", "keys_url")


def set_up(course: Course, url: str) -> None:
    """Record where the LMS finds us, and make a key unless there is one."""
    was = editing.shown(course.settings, ("lti", "url"))
    editing.save(course, {("lti", "url"): editing.Edit(was, url)})
    path = course.root / KEY_FILE
    if not path.exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        pem = JWK.generate(kty="RSA", size=2048).export_to_pem(private_key=True, password=None)
        write_whole(path, pem, durable=True, mode=0o600)


def keys(root: Path) -> tuple[str, str]:
    """The private one and the public one, as PEM."""
    try:
        private = (root / KEY_FILE).read_bytes()
    except FileNotFoundError:
        raise BlocklabError("This course has no LTI key. Run `blocklab lti setup`.") from None
    return private.decode(), _public(private)


@cache  # loading a private key takes longer than all the rest of a launch
def _public(private: bytes) -> str:
    return JWK.from_pem(private).export_to_pem().decode()


def key_set(root: Path) -> dict[str, Any]:
    return {"keys": [Registration.get_jwk(keys(root)[1])]}


def lacking(lti: LtiSettings) -> list[str]:
    return [name for name in ("url", *FROM_THE_LMS) if not getattr(lti, name)]


def require_registered(lti: LtiSettings) -> LtiSettings:
    if missing := lacking(lti):
        raise BlocklabError(
            f"This course is not connected to an LMS: [lti] in {FILE} has no {', '.join(missing)}."
        )
    return lti


def sheet(course: Course) -> str:
    lti = course.settings.lti
    rows = {
        "Target link URI (tool URL)": f"{lti.url}/launch",
        "Login initiation URL": f"{lti.url}/login",
        "Redirect URI": f"{lti.url}/launch",
        "Public key set (JWKS) URL": f"{lti.url}/keys",
        "Deep Linking URL": f"{lti.url}/pick",
        "Custom parameters": "\n".join(f"{name}={value}" for name, value in CUSTOM.items()),
        "Services": "Assignment and Grades, with columns\nNames and Roles",
        "Privacy": "Share names and email addresses",
        "Open in": "A new window",
    }
    lines = ["For the administrator of the LMS, to add an LTI 1.3 tool:", ""]
    for label, text in rows.items():
        lines += [f"  {label * (not n):<28}{line}" for n, line in enumerate(text.splitlines())]
    if missing := lacking(lti):
        blanks = tomlkit.dumps(dict.fromkeys(missing, "")).splitlines()
        lines += ["", f"Put what they send back under [lti] in {FILE}:", ""]
        lines += [f"  {line}" for line in blanks]
    if not lti.context_id:
        lines += ["", "Then open the tool in the LMS's course. It will say which line is left."]
    return "\n".join(lines)


def for_canvas(course: Course) -> dict[str, Any]:
    """The same, as a developer key to paste."""
    url, title = course.settings.lti.url, f"blocklab: {course.root.name}"
    pick = {"message_type": "LtiDeepLinkingRequest", "target_link_uri": f"{url}/pick"}
    visit = {"message_type": "LtiResourceLinkRequest", "windowTarget": "_blank"}
    placements = [
        {"placement": "assignment_selection", **pick},
        {"placement": "link_selection", **pick},
        {"placement": "course_navigation", "default": "disabled", **visit},
    ]
    extension = {
        "platform": "canvas.instructure.com",
        "domain": urlsplit(url).hostname,
        "privacy_level": "public",
        "settings": {"text": title, "placements": placements},
    }
    return {
        "title": title,
        "description": "Autograded notebooks",
        "oidc_initiation_url": f"{url}/login",
        "target_link_uri": f"{url}/launch",
        "public_jwk_url": f"{url}/keys",
        "scopes": SCOPES,
        "custom_fields": CUSTOM,
        "extensions": [extension],
    }
