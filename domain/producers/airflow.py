from domain.producers.base import Producer


class Airflow(Producer):
    # One mapped task may be cleared and run again days after the others.
    runs_workflows = True
