FROM apache/airflow:3.4.1-python3.11

# Made here so that a new volume belongs to the user that Airflow runs as.
RUN mkdir /opt/airflow/data
COPY --chown=airflow:root setup.cfg pyproject.toml constraints.txt README.md /tmp/benchtrail/
COPY --chown=airflow:root plugins /tmp/benchtrail/plugins
# Installed, not mounted: Airflow finds the plugin and the provider through their entry points.
# The constraints are the versions that the tests ran with, Airflow's among them.
RUN pip install --no-cache-dir -c /tmp/benchtrail/constraints.txt "/tmp/benchtrail[cluster,onnxruntime]"
