"""Unsigned OAUTHBEARER tokens, which the test broker takes. `tokens:ann` provides Ann's."""

import base64
import json
import time
from functools import partial


def _part(fields):
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")


def _token(user):
    now = int(time.time())
    claims = {"sub": user, "iat": now, "exp": now + 3600}
    return f"{_part({'alg': 'none'})}.{_part(claims)}.", claims["exp"] * 1000


def broken():
    raise PermissionError("no role")


def __getattr__(user):
    if user.startswith("_"):
        raise AttributeError(user)
    return partial(_token, user)
