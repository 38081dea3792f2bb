"""The operator that keeps a warehouse equal to the history."""

from collections.abc import Sequence
from typing import Any

import msgspec
from airflow.sdk import BaseHook, Context
from airflow.sdk.exceptions import AirflowNotFoundException

from benchtrail.airflow.operators.base import StoreOperator
from benchtrail.errors import BenchtrailError


class LoadWarehouseOperator(StoreOperator):
    """Does what `benchtrail warehouse` does, through an Airflow connection. Returns the counts of runs by outcome.

    :param conn_id: Any connection whose hook is a `DbApiHook` with a SQLAlchemy engine.
    :param schema: An existing schema for the tables. Default: the connection's own.
    :param prefix: What the names of the tables start with.
    :param limits: With `min_change`, the rules by which incidents are found, as in RegressionCheckOperator.
    """

    template_fields: Sequence[str] = (
        *StoreOperator.template_fields,
        *("conn_id", "schema", "prefix", "limits", "min_change"),
    )

    def __init__(
        self,
        *,
        conn_id: str = "benchtrail_warehouse",
        schema: str | None = None,
        prefix: str = "benchtrail_",
        limits: str | Sequence[str] | None = None,
        min_change: str = "1%",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.schema = schema
        self.prefix = prefix
        self.limits = limits
        self.min_change = min_change

    def perform(self, context: Context) -> dict[str, int]:
        from airflow.providers.common.sql.hooks.sql import DbApiHook

        try:
            hook = BaseHook.get_hook(self.conn_id)
        except AirflowNotFoundException:
            raise BenchtrailError(f"there is no connection {self.conn_id!r}: add one to your database") from None
        if not isinstance(hook, DbApiHook):
            raise BenchtrailError(f"the connection {self.conn_id!r} is not to a SQL database")
        loaded = self.benchmarks().load_warehouse(
            hook.get_sqlalchemy_engine(),
            self.selection(),
            schema=self.schema,
            prefix=self.prefix,
            limits=self.limits,
            min_change=self.min_change,
        )
        self.say(str(loaded))
        return msgspec.structs.asdict(loaded)
