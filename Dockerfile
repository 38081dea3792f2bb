FROM apache/airflow:3.4.1-python3.11

# Made here so that a new volume belongs to the user that Airflow runs as.
RUN mkdir /opt/airflow/data
COPY --chown=airflow:root setup.cfg pyproject.toml README.md /tmp/benchtrail/
COPY --chown=airflow:root plugins /tmp/benchtrail/plugins
# Installed, not mounted: Airflow finds the plugin and the provider through their entry points.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/tmp/benchtrail[cluster,onnxruntime]"
