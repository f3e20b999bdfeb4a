"""The object types by name, so that the modules of a cyclic schema need not import each other."""

from typing import TYPE_CHECKING, Annotated

from strawberry import lazy

if TYPE_CHECKING:
    from api.graphql.assets import AssetType
    from api.graphql.audit import AuditEntryType
    from api.graphql.columns import ColumnRelationType, ColumnType
    from api.graphql.graphs import LineageGraphType
    from api.graphql.hierarchy import HierarchyEntryType
    from api.graphql.jobs import JobType
    from api.graphql.links import LinkType
    from api.graphql.runs import RunType
    from api.graphql.systems import SystemType

Asset = Annotated["AssetType", lazy("api.graphql.assets")]
AuditEntry = Annotated["AuditEntryType", lazy("api.graphql.audit")]
Column = Annotated["ColumnType", lazy("api.graphql.columns")]
ColumnRelation = Annotated["ColumnRelationType", lazy("api.graphql.columns")]
HierarchyEntry = Annotated["HierarchyEntryType", lazy("api.graphql.hierarchy")]
LineageGraph = Annotated["LineageGraphType", lazy("api.graphql.graphs")]
Job = Annotated["JobType", lazy("api.graphql.jobs")]
Link = Annotated["LinkType", lazy("api.graphql.links")]
Run = Annotated["RunType", lazy("api.graphql.runs")]
System = Annotated["SystemType", lazy("api.graphql.systems")]
