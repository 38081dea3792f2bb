"""Waits for new results without holding a worker."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from benchtrail.airflow.settings import as_list, scratch_of, setting, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.model.series import moment

if TYPE_CHECKING:
    from benchtrail.ingest.arrivals import Arrivals

_PLACES = ("scratch", "scratch_conn_id", "store", "store_conn_id", "subfolder", "pattern")
_TRYING_AGAIN = "Cannot look now, and will try again: %s"


class NewResultsSensor(BaseSensorOperator):
    """Waits until a run that has ended, well or badly, has arrived in scratch since the DAG run began.

    `scratch`, `store`, `subfolder`, `pattern` and `mappings` are those of IngestBenchmarksOperator.

    :param quiet_seconds: A file counts once nothing has written to it for this long.
    :param deferrable: Wait in the triggerer. Otherwise `mode` applies, as for any sensor.
    """

    template_fields: Sequence[str] = ("scratch", "store", "subfolder", "pattern", "mappings")

    def __init__(
        self,
        *,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        store: str | None = None,
        store_conn_id: str | None = None,
        subfolder: str | None = None,
        pattern: str | None = None,
        mappings: str | Sequence[str] | None = None,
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
        self.mappings = mappings
        self.quiet_seconds = quiet_seconds
        self.deferrable = deferrable

    def poke(self, context: Context) -> bool:
        try:
            return bool(self._trigger(context).look())
        except BenchtrailError as error:
            raise AirflowFailException(str(error)) from None
        except OSError as error:
            self.log.warning(_TRYING_AGAIN, error)
            return False

    def execute(self, context: Context) -> None:
        if not self.deferrable:
            super().execute(context)
        elif not self.poke(context):
            self.defer(trigger=self._trigger(context), method_name="resume", timeout=timedelta(seconds=self.timeout))

    def resume(self, context: Context, event: dict[str, str]) -> None:
        self.log.info("A run has ended in %s", event["file"])

    def _trigger(self, context: Context) -> "NewResultsTrigger":
        places = {name: getattr(self, name) for name in _PLACES}
        began = context["dag_run"].start_date or context["dag_run"].run_after
        since = int(began.timestamp())  # Object stores give times in whole seconds.
        mappings = as_list(self.mappings or setting("mappings"))
        return NewResultsTrigger(places, mappings, since, self.quiet_seconds, self.poke_interval)


class NewResultsTrigger(BaseTrigger):
    def __init__(
        self, places: dict[str, str | None], mappings: list[str], since: float, quiet_seconds: float, interval: float
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.places, self.mappings, self.since = places, mappings, since
        self.quiet_seconds, self.interval = quiet_seconds, interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("places", "mappings", "since", "quiet_seconds", "interval")
        return f"{__name__}.NewResultsTrigger", {name: getattr(self, name) for name in names}

    @cached_property
    def _arrivals(self) -> "Arrivals":
        from benchtrail.ingest.arrivals import Arrivals
        from benchtrail.readers.registry import load_readers

        root, root_conn_id, store, store_conn_id, subfolder, pattern = (self.places[name] for name in _PLACES)
        scratch, readers = scratch_of(root, root_conn_id, subfolder, pattern), load_readers(self.mappings)
        return Arrivals(scratch, store_of(store, store_conn_id), readers, moment(self.since), self.quiet_seconds)

    def look(self) -> str | None:
        return self._arrivals.first()

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while True:
            try:
                # Reading blocks, and all of Airflow's triggers share this event loop.
                if file := await asyncio.to_thread(self.look):
                    break
            except (OSError, BenchtrailError) as error:  # The first poke has refused bad input: this is storage.
                self.log.warning(_TRYING_AGAIN, error)
            await asyncio.sleep(self.interval)
        yield TriggerEvent({"file": file})  # type: ignore[no-untyped-call]
