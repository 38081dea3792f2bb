"""The views of a store, served as a page or written as one HTML file. Nothing here imports Airflow."""
