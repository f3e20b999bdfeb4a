"""The domain's enums, described for the schema."""

from api.graphql.common.declaring import describe_enum
from domain.access import IdentityKind, Permission, Role
from domain.catalog.entities import EntityType, ProcessingType
from domain.editing.editors import Action
from domain.editing.problems import ErrorCode
from domain.history.runs import RunState
from domain.identity.assets import AssetKind
from domain.lineage.evidence import Basis, ColumnCoverage
from domain.lineage.view import Origin
from domain.lineage.walk import Direction, Side
from domain.naming.mappings import NamespaceMatch
from domain.naming.name_rules import MappingScope, NameAction
from domain.naming.technologies import TechnologyKind
from domain.previewing.tables import ChangeKind, Verdict
from domain.relations import TransformationType

describe_enum(
    Role,
    "What a token is for.",
    VIEWER="Reads.",
    EDITOR="Reads, and edits virtual entities and annotations.",
    PRODUCER="Only sends OpenLineage events.",
    ADMIN="Holds every permission, and so alone changes mappings.",
)
describe_enum(
    Permission,
    "One thing that a role may do.",
    READ="Run queries.",
    EDIT_VIRTUAL="Change virtual entities and annotations.",
    INGEST="Send OpenLineage events.",
    MANAGE="Change technologies, data sources and mapping rules.",
)
describe_enum(
    Origin,
    "Where an entity comes from.",
    REAL="Reported by a pipeline, and read-only.",
    VIRTUAL="Made by a person.",
)
describe_enum(
    Direction,
    "A way along the links.",
    UPSTREAM="Toward where the data comes from.",
    DOWNSTREAM="Toward where the data goes.",
)
describe_enum(
    Side,
    "Where a node stands, seen from the base of its graph.",
    BASE="Where the walk began.",
    UPSTREAM="It feeds the base, or an upstream expansion found it.",
    DOWNSTREAM="The base feeds it, or a downstream expansion found it.",
    BOTH="It was reached both ways, as on a cycle through the base.",
)
describe_enum(
    AssetKind,
    "What sort of thing an asset is, from its datasetType facet or else its technology.",
    TABLE="A table or collection in a database or catalog.",
    VIEW="A view, materialised or not.",
    FILE="A path in a file system or object store.",
    FOLDER="A path that stands for the files or partitions beneath it.",
    TOPIC="A topic or stream of messages.",
    DASHBOARD="A report or an application that people look at, such as one of dbt's exposures.",
    MODEL="A machine-learning model.",
    OTHER="Anything else, or not known.",
)
describe_enum(
    EntityType,
    "What a search can find.",
    SYSTEM="A system of record.",
    ASSET="A table, view, file, folder, topic, dashboard or model.",
    JOB="A job.",
    COLUMN="A column of an asset.",
)
describe_enum(
    Basis,
    "What a link rests on, strongest first.",
    MANUAL="A person drew it.",
    DECLARED="The producer stated it, in a lineage facet or as a rename.",
    SQL="It was read from the job's SQL.",
    COLUMNS="The target's column lineage names the source.",
    INPUTS_OUTPUTS="A run read the one and wrote the other.",
)
describe_enum(
    ColumnCoverage,
    "Whether a link's column relations are all known.",
    COMPLETE="All are.",
    PARTIAL="Some are missing, so any column may matter.",
    NONE="None are known.",
)
describe_enum(
    TransformationType,
    "How a source column bears on its target. The first three carry its value over.",
    IDENTITY="Copied unchanged.",
    TRANSFORMATION="Computed from one row's value.",
    AGGREGATION="Computed from the values of many rows.",
    JOIN="Used to match rows.",
    GROUP_BY="Used to group rows.",
    FILTER="Used to choose rows.",
    SORT="Used to order rows.",
    WINDOW="Used to partition or order a window.",
    CONDITIONAL="Used to choose between values, as in CASE.",
)
describe_enum(
    ProcessingType,
    "How a job runs, from its jobType facet.",
    BATCH="In runs that end.",
    STREAMING="Continuously; each deployment replaces the lineage of the one before.",
    SERVICE="As a long-lived service.",
)
describe_enum(
    RunState,
    "How far a run has come.",
    RUNNING="No end has been reported.",
    COMPLETED="It ended well.",
    FAILED="It ended with an error.",
    ABORTED="It was stopped.",
)
describe_enum(
    TechnologyKind,
    "A family of technologies.",
    DATABASE="Databases, warehouses and catalogs.",
    STORAGE="File systems and object stores.",
    MESSAGING="Brokers and queues.",
    ETL_TOOL="Tools that run jobs.",
    OTHER="Anything else.",
)
describe_enum(
    ErrorCode,
    "Why a mutation did not succeed.",
    NOT_FOUND="Nothing of the right type has that id, or it was deleted.",
    READ_ONLY="It is real or built in, and nobody may change it.",
    FORBIDDEN="It belongs to a system that names other editors.",
    INVALID="A value cannot be used; the message says why.",
    NAME_TAKEN="Another has that name.",
    IN_USE="Something else depends on it.",
    UNKNOWN_COLUMN="A real table has no such column.",
    OVERWRITE_REQUIRED="The job has relations. Ask the user, and send it again with overwrite.",
    VERSION_CONFLICT="It was changed after expectedVersion.",
    NOT_SAVED="Its operation was stopped, or is @atomic and has other userErrors. The message says why.",
    UNAVAILABLE="The database was busy or away, and it may yet have been saved. Retry with the same Idempotency-Key.",
)
describe_enum(
    IdentityKind,
    "What a system's editor is.",
    PERSON="Someone who signs in through OIDC.",
    TOKEN="A token that Catchment made.",
    GROUP="A value of the groups claim, or of the roles claim, of those who sign in through OIDC.",
)
describe_enum(
    Action,
    "What a viewer may do with an entity.",
    EDIT="Change it, and for a system also its editors and which tables it holds.",
    DELETE="Delete it, or replace a planned table.",
    RESTORE="Undo its deletion.",
    ANNOTATE="Set its annotation.",
    LINK_INTO="Make it the target of a new virtual job.",
)
describe_enum(
    MappingScope,
    "Which namespaces a rule is for.",
    DATASET="Those of inputs and outputs.",
    JOB="Those of jobs.",
)
describe_enum(
    NameAction,
    "What a name rule does.",
    IGNORE="A dataset is no asset, and links pass through it. A job is not listed, and makes no links.",
    GROUP="All that match in one namespace are one asset, or one job.",
)
describe_enum(
    NamespaceMatch,
    "How a rule compares namespaces, each in its normal form.",
    EXACT="The whole namespace.",
    PREFIX="Its beginning.",
)
describe_enum(
    ChangeKind,
    "What a change does to a table or a column.",
    REMOVED="It is dropped or renamed, or nothing writes the table any more.",
    RETYPED="It gets another type. From one family to another, as from a number to text, that breaks its users.",
    RECOMPUTED="It is computed differently. For a table, that may change its rows.",
    UNKNOWN="The table's columns are not known, before the change or after it, so any may go.",
)
describe_enum(
    Verdict,
    "Whether a change may ship.",
    BREAKS="Something uses what it takes away.",
    UNKNOWN="That cannot be told, since columns are not known or SQL was not read.",
    SAFE="Nothing that Catchment knows of breaks.",
)
