"""The lineage in dbt's artifacts, under the names and in the facets that dbt-ol uses."""
