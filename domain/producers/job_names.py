"""A run's id inside a job's name makes no new job."""

import re
from collections.abc import Iterable

_RUN_IDS = re.compile(
    r"""(?x) [-_.] (?:
        jr_[0-9a-f]{64} (?: _attempt_\d+ )?                           # Glue
      | (?<=\d.) run[-_]\d{6,}                                        # Databricks, after the job's number
      | application_\d{13}_\d{4,} | app[-_]\d{14}[-_]\d{4,}           # YARN and Spark's own cluster
      | (?: scheduled | manual | backfill ) __ \d{4}-\d\d-\d\dT[\d:]{8} (?: \.\d+ )? (?: \+[\d:]{5} )?  # Airflow
    ) (?! [0-9a-z] )"""
)
_UUID_LENGTH = 36


def without_run_ids(name: str, run_ids: Iterable[str] = ()) -> str:
    """`run_ids` are those of the event. Any other UUID may be a tenant's, and stays."""
    for run_id in map(str.lower, run_ids):
        if len(run_id) == _UUID_LENGTH and run_id[:8] in name.lower():
            name = re.sub("(?i)[-_. ]" + re.escape(run_id).replace(r"\-", "[-_]?"), "", name) or name
    return _RUN_IDS.sub("", name) or name
