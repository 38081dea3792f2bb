"""Waits for new results without holding a worker."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from benchtrail.airflow.settings import scratch_of, store_of
from benchtrail.errors import BenchtrailError

_PLACES = ("scratch", "scratch_conn_id", "store", "store_conn_id", "subfolder", "pattern")


class NewResultsSensor(BaseSensorOperator):
    """Waits until scratch holds a file that the store's ingests have not seen. It lists files and opens none.

    `scratch`, `store`, `subfolder` and `pattern` are those of IngestBenchmarksOperator.

    :param quiet_seconds: A file counts once nothing has written to it for this long.
    :param deferrable: Wait in the triggerer. Otherwise `mode` applies, as for any sensor.
    """

    template_fields: Sequence[str] = ("scratch", "store", "subfolder", "pattern")

    def __init__(
        self,
        *,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        store: str | None = None,
        store_conn_id: str | None = None,
        subfolder: str | None = None,
        pattern: str | None = None,
        quiet_seconds: float = 30,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scratch = scratch
        self.scratch_conn_id = scratch_conn_id
        self.store = store
        self.store_conn_id = store_conn_id
        self.subfolder = subfolder
        self.pattern = pattern
        self.quiet_seconds = quiet_seconds
        self.deferrable = deferrable

    def poke(self, context: Context) -> bool:
        try:
            return self._trigger().count() > 0
        except BenchtrailError as error:
            raise AirflowFailException(str(error)) from None

    def execute(self, context: Context) -> None:
        if not self.deferrable:
            super().execute(context)
        elif not self.poke(context):
            self.defer(trigger=self._trigger(), method_name="resume", timeout=timedelta(seconds=self.timeout))

    def resume(self, context: Context, event: dict[str, int]) -> None:
        self.log.info("%s new files", event["files"])

    def _trigger(self) -> "NewResultsTrigger":
        places = {name: getattr(self, name) for name in _PLACES}
        return NewResultsTrigger(places, self.quiet_seconds, self.poke_interval)


class NewResultsTrigger(BaseTrigger):
    def __init__(self, places: dict[str, str | None], quiet_seconds: float, interval: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.places, self.quiet_seconds, self.interval = places, quiet_seconds, interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"places": self.places, "quiet_seconds": self.quiet_seconds, "interval": self.interval}
        return f"{__name__}.NewResultsTrigger", arguments

    def count(self) -> int:
        from benchtrail.ingest.shards import count_new_files

        root, root_conn_id, store, store_conn_id, subfolder, pattern = (self.places[name] for name in _PLACES)
        scratch = scratch_of(root, root_conn_id, subfolder, pattern)
        return count_new_files(scratch, store_of(store, store_conn_id), self.quiet_seconds)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        # Listing blocks, and all of Airflow's triggers share this event loop.
        while not (files := await asyncio.to_thread(self.count)):
            await asyncio.sleep(self.interval)
        yield TriggerEvent({"files": files})  # type: ignore[no-untyped-call]
