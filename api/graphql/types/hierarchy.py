from strawberry import Parent

from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type, resolver
from domain.catalog.entities import Asset, HierarchyEntry, Job


@object_type("HierarchyEntry")
class HierarchyEntryType:
    """One name at one level of a hierarchy, such as a schema or a folder."""

    level: str = attribute("What the level is called in its technology.")
    name: str = attribute("Add it to `path` to go down a level.")

    @resolver()
    @staticmethod
    def count(entry: Parent[HierarchyEntry]) -> int:
        """The assets, or jobs, at or below it. Archived assets are left out."""
        return entry.total

    @resolver(refs.Asset | None)
    @staticmethod
    def asset(entry: Parent[HierarchyEntry]) -> object:
        """The asset that has exactly this path."""
        return entry.entity if isinstance(entry.entity, Asset) else None

    @resolver(refs.Job | None)
    @staticmethod
    def job(entry: Parent[HierarchyEntry]) -> object:
        """The job that has exactly this path."""
        return entry.entity if isinstance(entry.entity, Job) else None
