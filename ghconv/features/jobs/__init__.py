"""Jobs, each of which carries one piece of work until its pull request is ready to merge.

`orders.py` starts a job. Its own task, in `handler.py`, only looks and waits, and `steps.py` decides what
follows each look. The model works only in the tasks of `rounds.py`, within `mandate.py`.
"""

KIND = "job"
ROUND_KIND = "round"
COMMENT_KIND = "job_comment"
