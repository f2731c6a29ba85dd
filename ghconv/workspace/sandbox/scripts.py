"""Writes the shell scripts that run inside a sandbox around a command. They need only a POSIX shell.

Process 1 sets the kernel's limits and starts the command, and when it ends the kernel ends all the others.
Its standard input is a socket, on which the scripts report each step and then wait for ghconv's answer:

    started             Nothing else has run yet. If ghconv was killed meanwhile, nothing does.
    ready               `services` has ended well, and the command is next.
    finished STATUS     The command has ended. STATUS is that of a failed background job of `services`, or 0.
    ended STATUS COUNT  All has ended. COUNT is the number of processes and threads that were started.

The command prints to standard output alone. Standard error is for bubblewrap and for `services`.
"""

import shlex
from collections.abc import Sequence

from ghconv.workspace.sandbox.folders import WORK

_REPORTING = 'sandbox_report() { echo "$@" >&9 && read -r sandbox_answer <&9; }'
_NOT_REPORTING = "sandbox_report() { :; }"
_BLOCK = 512

# Dash's name for the limit on processes is -p. Evidence relies on pipefail, which an old dash lacks.
_FIRST_PROCESS = """\
{reporting}
ulimit -c 0 && ulimit -f {blocks} && {{ ulimit -u {processes} 2>/dev/null || ulimit -p {processes}; }} || exit
for shell in /bin/bash /usr/bin/bash /usr/local/bin/bash /bin/sh; do [ -x $shell ] && break; done
if [ $shell = /bin/sh ] && ! (set -o pipefail) 2>/dev/null; then
  echo "there is no bash, and /bin/sh does not know pipefail" >&2; exit 1
fi
sandbox_report started || exit
{start}
status=$?
read -r load load load running count </proc/loadavg
sandbox_report ended $status $count
exit $status
"""
# The command is a child of this shell, so it has the variables that are exported here, and none of the jobs.
_WITH_SERVICES = """\
{reporting}
set -e
eval {services} >&2 9<&- </dev/null
set +eux
sandbox_jobs="$(jobs -p) $!"
cd {work} && sandbox_report ready || exit
exec 2>&1
"$0" {arguments} 9<&-
status=$? failure=0
for job in $sandbox_jobs; do kill -0 $job 2>/dev/null || wait $job 2>/dev/null || failure=$?; done
exec >/dev/null 2>&1
sandbox_report finished $failure
exit $status
"""


def first_process(
    shell_arguments: Sequence[str], *, services: str, file_size: int, processes: int, reports: bool
) -> list[str]:
    """Returns the command line of process 1. Unless it `reports`, standard input is left to the shell."""
    reporting = _REPORTING if reports else _NOT_REPORTING
    start = 'exec 2>&1; $shell "$@" 9<&-'
    if services:
        start = '$shell "$@"'
        script = _WITH_SERVICES.format(
            reporting=reporting,
            services=shlex.quote(services),
            work=WORK,
            arguments=shlex.join(shell_arguments),
        )
        shell_arguments = ["-c", script]
    if reports:
        reporting += "; exec 9<&0 </dev/null"
    script = _FIRST_PROCESS.format(
        reporting=reporting, blocks=file_size // _BLOCK, processes=processes, start=start
    )
    return ["/bin/sh", "-c", script, "sandbox", *shell_arguments]
