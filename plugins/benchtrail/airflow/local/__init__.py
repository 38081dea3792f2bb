"""Airflow on one machine with SQLite, for `make run`, `make ui` and the tests."""
