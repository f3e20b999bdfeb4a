"""The object types by name, so that the modules of a cyclic schema need not import each other."""

from typing import TYPE_CHECKING, Annotated

from strawberry import lazy

if TYPE_CHECKING:
    from api.graphql.types.assets import AssetType
    from api.graphql.types.audit import AuditEntryType
    from api.graphql.types.columns import ColumnRelationType, ColumnType
    from api.graphql.types.graphs import LineageGraphType
    from api.graphql.types.hierarchy import HierarchyEntryType
    from api.graphql.types.jobs import JobType
    from api.graphql.types.links import LinkType
    from api.graphql.types.runs import RunType
    from api.graphql.types.systems import SystemType

Asset = Annotated["AssetType", lazy("api.graphql.types.assets")]
AuditEntry = Annotated["AuditEntryType", lazy("api.graphql.types.audit")]
Column = Annotated["ColumnType", lazy("api.graphql.types.columns")]
ColumnRelation = Annotated["ColumnRelationType", lazy("api.graphql.types.columns")]
HierarchyEntry = Annotated["HierarchyEntryType", lazy("api.graphql.types.hierarchy")]
LineageGraph = Annotated["LineageGraphType", lazy("api.graphql.types.graphs")]
Job = Annotated["JobType", lazy("api.graphql.types.jobs")]
Link = Annotated["LinkType", lazy("api.graphql.types.links")]
Run = Annotated["RunType", lazy("api.graphql.types.runs")]
System = Annotated["SystemType", lazy("api.graphql.types.systems")]
