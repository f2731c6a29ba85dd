"""What Prometheus can read on `--metrics-port`. No label names a person, a repository or a thread."""

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from ghconv.domain.errors import UsageError

DELIVERIES = Counter("ghconv_deliveries", "Webhook requests, by the status of their answer.", ["status"])
MESSAGES = Counter("ghconv_messages", "Messages that came to an end.", ["state", "verdict"])
_BUCKETS = (1, 2, 5, 10, 30, 60, 300, 900, 3600)
REPLY_SECONDS = Histogram("ghconv_reply_seconds", "From storing a request to its reply.", buckets=_BUCKETS)
TOOL_CALLS = Counter("ghconv_tool_calls", "Calls by the agent.", ["tool"])
TOKENS = Counter("ghconv_model_tokens", "Tokens that the model read and wrote.")
SWEEP_FAILURES = Counter("ghconv_sweep_failures", "Repositories that could not be swept.")

QUEUE = Gauge("ghconv_queue", "Messages that need work or have failed.", ["state"])
PROBLEMS = Gauge("ghconv_problems", "What `ghconv status` lists as not done, other than requests.")
WAITING = Gauge("ghconv_waiting_for_a_person", "Approvals and held findings.", ["kind"])
JOBS = Gauge("ghconv_jobs", "The jobs that /finish has started.", ["state"])
SPENT_USD = Gauge("ghconv_spent_today_usd", "Of the calls that have a price.")
LAST_SWEEP = Gauge("ghconv_last_sweep_timestamp_seconds", "When a sweep last ended.")
QUOTA = Gauge("ghconv_quota_remaining", "Requests left of GitHub's hourly quota, at the last sweep.")


def expose(port: int) -> None:
    try:
        start_http_server(port, addr="127.0.0.1")
    except OSError as error:
        remedy = "Choose another --metrics-port."
        raise UsageError(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. {remedy}") from None
