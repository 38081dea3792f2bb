"""The Airflow side: the only part of benchtrail that imports Airflow."""

# Where Airflow's own UI shows the page, and the tab of a DAG run.
PAGE_ROUTE, RUN_TAB_ROUTE = "benchtrail", "benchtrail_run"
