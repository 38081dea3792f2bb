"""Registers benchtrail as a plugin."""

from airflow.plugins_manager import AirflowPlugin


class BenchtrailPlugin(AirflowPlugin):
    name = "benchtrail"
