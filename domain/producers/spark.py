from domain.history.reports import Report, SqlRole
from domain.producers.base import Described, Producer, RawFacets


class Spark(Producer):
    def replaces(self, job_name: str, change: str, dataset_facets: RawFacets) -> bool:
        # This command says CREATE for every mode but overwrite, so also for an append.
        is_append = change == "CREATE" and "save_into_data_source" in job_name
        is_partial = is_append or "overwrite_partitions" in job_name
        return not is_partial and super().replaces(job_name, change, dataset_facets)

    def amend(self, report: Report, event: Described) -> None:
        # Its sql facet may be the spark.sql() inside a longer chain of DataFrames.
        report.sql_role = SqlRole.FRAGMENT
