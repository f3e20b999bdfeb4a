"""The tables, in three kinds: what was received, what people made, and what is derived from both.

Times are instants. Anything that may be long is found by its key, since PostgreSQL cannot index 4 kB.
A `record` is the JSON of a `domain.history` record; the columns beside it repeat what queries need.
"""

from typing import Any

from sqlalchemy import Table
from sqlmodel import SQLModel

from persistence.tables import authored, derived, received, search, upkeep


def _table(model: Any) -> Table:
    return SQLModel.metadata.tables[model.__tablename__]


events = _table(received.Event)
payloads = _table(received.Payload)
blobs = _table(received.Blob)
namespaces = _table(received.Namespace)
names = _table(received.Name)
earlier_symlinks = _table(received.EarlierSymlink)
job_records = _table(received.JobRecord)
jobs = _table(received.Job)
job_aliases = _table(received.JobAlias)
job_redirects = _table(received.JobRedirect)
runs = _table(received.Run)
steps = _table(received.Step)
usages = _table(received.Usage)
lifecycle_entries = _table(received.LifecycleEntry)
run_names = _table(received.RunName)
assertions = _table(received.Assertion)
inventories = _table(received.Inventory)
routines = _table(received.Routine)
unreadable_messages = _table(received.UnreadableMessage)

tokens = _table(authored.Token)
virtual_systems = _table(authored.VirtualSystem)
virtual_assets = _table(authored.VirtualAsset)
virtual_jobs = _table(authored.VirtualJob)
annotations = _table(authored.Annotation)
mappings = _table(authored.Mapping)
audits = _table(authored.Audit)
answers = _table(authored.Answer)

systems = _table(derived.System)
assets = _table(derived.Asset)
schemas = _table(derived.AssetSchema)
added_aliases = _table(derived.AddedAlias)
flows = _table(derived.Flow)
waiting_replays = _table(derived.WaitingReplay)
merged_assets = _table(derived.MergedAsset)
passages = _table(derived.Passage)
relations = _table(derived.Relation)
system_jobs = _table(derived.SystemJob)
system_links = _table(derived.SystemLink)
analyses = _table(derived.Analysis)
analysed_runs = _table(derived.AnalysedRun)
analysed_names = _table(derived.AnalysedName)
analysed_calls = _table(derived.AnalysedCall)
commits = _table(derived.Commit)

unindexed_entities = _table(search.Unindexed)
documents = _table(search.Document)
document_entries = _table(search.DocumentEntry)
document_labels = _table(search.DocumentLabel)
words = _table(search.Word)
SEARCH_INDEX = (unindexed_entities, documents, document_entries, document_labels, words)

rereadings = _table(upkeep.Rereading)
reserved_ids = _table(upkeep.ReservedId)

_NOT_FROM_EVENTS = {
    *(tokens, virtual_systems, virtual_assets, virtual_jobs, annotations, mappings, audits, answers),
    *(unreadable_messages, commits, rereadings, reserved_ids),
}
# A rereading fills these afresh.
DRAFTED = [table for table in SQLModel.metadata.tables.values() if table not in _NOT_FROM_EVENTS]
for _drafted in DRAFTED:
    _drafted.info["drafted"] = True
