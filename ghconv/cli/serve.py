"""Defines `serve` and `sweep`, which run the bot."""

from typing import Annotated

from typer import Option

from ghconv.cli.options import Config, Json, load, run, running
from ghconv.cli.output import print_json, progress
from ghconv.cli.views import entry_json, raise_if_unfinished
from ghconv.domain.errors import UsageError

Verbose = Annotated[bool, Option("--verbose", "-v", help="Also log the deliveries that are dropped.")]
MetricsPort = Annotated[
    int | None,
    Option(min=1, max=65535, metavar="PORT", help="Serve Prometheus metrics on this loopback port."),
]


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0 takes any free one.")] = 8080,
    metrics_port: MetricsPort = None,
    verbose: Verbose = False,
    config: Config = None,
) -> None:
    """Answer webhooks, and sweep for missed ones.

    \b
    Examples:
      ghconv serve
      ghconv serve --host 0.0.0.0 --port 8080
    """
    settings = load(config)
    from ghconv.ops.serve import serve

    with running("debug" if verbose else "info", serving=True) as loop:
        loop.run(serve(settings, host, port, metrics_port))


def sweep(
    loop: Annotated[bool, Option("--loop", help="Keep going. A second loop exits at once.")] = False,
    interval: Annotated[float | None, Option(help="Seconds between sweeps, with --loop.")] = None,
    metrics_port: MetricsPort = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Poll GitHub and answer what is due. Needs no public URL.

    A repository's first sweep only notes the time: what is already there is never answered.

    \b
    Examples:
      ghconv sweep
      ghconv sweep --loop --interval 15
    """
    settings = load(config, sweep_interval=interval)
    if not loop and (interval or metrics_port):
        raise UsageError("--interval and --metrics-port are for --loop.")
    from ghconv.ops.serve import sweep_forever, sweep_once

    if loop:
        run(sweep_forever(settings, metrics_port), log_level="info")
        return

    with progress("Sweeping"):
        report, unfinished = run(sweep_once(settings), log_level="info")
    if as_json:
        facts = {
            "swept": sorted(report.swept),
            "first_sweep": sorted(report.started),
            "put_off": sorted(report.put_off),
            "stored": report.stored,
            "failures": {name: str(error) for name, error in report.failures.items()},
            "unfinished": [entry_json(entry) for entry in unfinished],
        }
        print_json(facts)
    raise_if_unfinished(unfinished, report.failures)
