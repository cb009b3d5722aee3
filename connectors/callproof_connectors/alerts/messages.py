"""A notice as the JSON that each kind of receiver takes."""

import html
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.outbox import Notice

_ENDINGS = {
    "resolved": "The anomalies were resolved.",
    "subsided": "Too few new ones have come. Those that came may still be open.",
    "silenced": "A silence now covers it.",
}
_ALERTMANAGER_LEASE_MS = 3_600_000
_SLACK_MAX_CHARS = 3000


def timestamp(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")


def timelines(alert: Alert, serve_url: str) -> list[str]:
    base = serve_url.rstrip("/")
    return [f"{base}/conversations/{quote(each, safe='')}" for each in alert.conversations]


def description(alert: Alert) -> str:
    if alert.ending and alert.ended_ms:
        lines = [
            f"From {timestamp(alert.started_ms)} to {timestamp(alert.ended_ms)}, "
            f"{alert.peak} at its peak. {_ENDINGS[alert.ending]}"
        ]
    else:
        lines = [f"{alert.count} in the window." + (f" Rate: {alert.rate}." if alert.rate else "")]
    lines += [f"{name.title()}: {', '.join(values)}" for name, values in alert.affected.items()]
    return "\n".join([*lines, f"Latest: {alert.summary}"])


def for_alertmanager(notice: Notice, serve_url: str, now_ms: int) -> list[dict[str, Any]]:
    alert = notice.alert
    link = next(iter(timelines(alert, serve_url)), serve_url)
    # With no end, Alertmanager would announce a false resolve five minutes after our own death.
    ends_ms = now_ms + (_ALERTMANAGER_LEASE_MS if notice.status == "firing" else 0)
    return [
        {
            "labels": {re.sub(r"\W", "_", k, flags=re.ASCII): v for k, v in alert.labels.items()},
            "annotations": {
                "summary": alert.title,
                "description": description(alert),
                "advice": alert.advice,
                "timeline": link,
            },
            "startsAt": timestamp(alert.started_ms),
            "endsAt": timestamp(max(ends_ms, alert.started_ms)),
            "generatorURL": link,
        }
    ]


def for_slack(notice: Notice, serve_url: str) -> dict[str, Any]:
    """Users' text goes only where Slack parses no markup, and is escaped there too."""
    alert = notice.alert
    title = f"[{notice.status.upper()}, {alert.labels['severity']}] {alert.title}"
    texts = [title, description(alert)]
    if notice.status == "firing":
        texts.append(f"What to check: {alert.advice}")
    objects = [{"type": "plain_text", "text": _for_slack(text), "emoji": False} for text in texts]
    links = [f"<{url}|Timeline {n}>" for n, url in enumerate(timelines(alert, serve_url), 1)]
    while len(" ".join(links)) > _SLACK_MAX_CHARS:
        links.pop()
    links_text = " ".join(links) or f"<{serve_url}|Callproof>"
    objects.append({"type": "mrkdwn", "text": links_text, "verbatim": True})
    return {
        "text": _for_slack(title),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [{"type": "section", "text": each} for each in objects],
    }


def _for_slack(text: str) -> str:
    return html.escape(text, quote=False)[:_SLACK_MAX_CHARS]


def for_webhook(notice: Notice, serve_url: str) -> dict[str, Any]:
    alert = notice.alert
    return {
        "version": 1,
        "status": notice.status,
        "id": alert.id,
        "title": alert.title,
        "labels": alert.labels,
        "started_at": timestamp(alert.started_ms),
        "ended_at": alert.ended_ms and timestamp(alert.ended_ms),
        "ending": alert.ending,
        "count": alert.count,
        "peak": alert.peak,
        "description": description(alert),
        "advice": alert.advice,
        "timelines": timelines(alert, serve_url),
    }
