from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type


@object_type("HierarchyEntry")
class HierarchyEntryType:
    """One name at one level of a hierarchy, such as a schema or a folder."""

    level: str = attribute("What the level is called in its technology.")
    name: str = attribute("Add it to `path` to go down a level.")
    total: int = attribute("The assets, or jobs, at or below it. Archived assets are left out.", name="count")
    asset: refs.Asset | None = attribute("The asset that has exactly this path.")
    job: refs.Job | None = attribute("The job that has exactly this path.")
