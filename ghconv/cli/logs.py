"""Sets up logging: readable on a terminal, JSON elsewhere, and with no secret or control character."""

import logging
import sys
from contextlib import suppress
from datetime import datetime

import structlog
from structlog import processors
from structlog.dev import ConsoleRenderer, plain_traceback
from structlog.typing import EventDict, Processor

from ghconv.cli.output import safe
from ghconv.domain.clock import stamp


def log_to_stderr(level: str) -> None:
    on_terminal = sys.stderr.isatty()
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        processors.add_log_level,
        processors.TimeStamper("%H:%M:%S", utc=False) if on_terminal else processors.TimeStamper("iso"),
        processors.format_exc_info,
        _make_safe,
    ]
    renderer: Processor = processors.JSONRenderer(ensure_ascii=False)
    if on_terminal:
        renderer = ConsoleRenderer(sort_keys=False, pad_event_to=0, exception_formatter=plain_traceback)
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
    # Libraries log through the standard library. Their warnings take the same road.
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=shared))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


class _Stderr:
    def msg(self, line: str) -> None:
        with suppress(OSError):  # A full disk or a closed pipe must not stop the work.
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = exception = msg


def _make_safe(_logger: object, _method: str, entry: EventDict) -> EventDict:
    for key, value in entry.items():
        if isinstance(value, datetime):
            entry[key] = stamp(value)
        elif isinstance(value, str):
            entry[key] = safe(str(value))
    return entry
