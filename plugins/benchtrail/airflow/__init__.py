"""The Airflow side: the only part of benchtrail that imports Airflow."""
