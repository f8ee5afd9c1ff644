"""Structured logging. A line holds ids, addresses and counts, never anything from inside a parcel."""

import json
import logging
from datetime import UTC, datetime

logger = logging.getLogger("tieline.mesh")


def note(event: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, "%s %s", event, fields, extra={"event": event, "fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", None) or record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
