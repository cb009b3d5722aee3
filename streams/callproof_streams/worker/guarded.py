"""An engine in which a bug met in one conversation costs that conversation, not the partition."""

import logging
from collections.abc import Callable

from callproof_schemas import Record
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.questions import Moment
from callproof_streams.engine.session import Session

log = logging.getLogger(__name__)


class GuardedEngine(Engine):
    """A restart would only meet the same bug again. So the conversation is dropped, and reported.

    Its events stay on their topics. Later ones find a hole in `seq`, and accuse nobody.
    """

    def __init__(
        self,
        policy: Policy | None,
        *,
        extractor: ClaimExtractor | None,
        durable: bool,
        on_dropped: Callable[[], None],
    ) -> None:
        super().__init__(policy, extractor=extractor, durable=durable)
        self._on_dropped = on_dropped
        self._broken: list[str] = []

    def advance(self, now_ms: int) -> list[Record]:
        records = super().advance(now_ms)
        while self._broken:
            self.forget(self._broken.pop())
            self._on_dropped()
        return records

    def _update(self, conversation: Session, moment: Moment) -> list[Record]:
        try:
            return super()._update(conversation, moment)
        except Exception:
            log.exception("The engine failed on conversation %r, and drops it", conversation.id)
            self._broken.append(conversation.id)
            return []
