"""The workers of a Dask scheduler. Jobs and results travel over its connections: no disk is shared."""

import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import version

from dynspec.extras import install_command
from dynspec.problem import RunError
from dynspec.problem.errors import bad_input
from dynspec.runs.workers.job import Deliver, Job, perform_received, receive, stop_simulators

_KEPT = "What was finished is kept, and --resume goes on from it."


class ClusterWorkers:
    description = "a Dask cluster"

    def __init__(self, address: str, note: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise bad_input(f"--scheduler needs Dask. Run: {install_command('cluster')}") from None
        self.address, self.note = address, note
        try:
            self.client = distributed.Client(address, set_as_default=False)
        except (ValueError, TypeError) as error:
            remedy = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
            raise bad_input(f"'{address}' is not a scheduler's address: {error}", remedy=remedy) from None
        except (OSError, RuntimeError):
            raise RunError(
                f"no Dask scheduler answers at {address}.\n"
                "  Check the address, and that `dask scheduler` is running and can be reached from here."
            ) from None

    def run(self, job: Job, units: Sequence[int], deliver: Deliver) -> None:
        import distributed

        try:
            self._run(job, units, deliver)
        except distributed.KilledWorker:
            raise RunError(
                f"one unit of work ended several Dask workers in turn.\n  Give them more memory. {_KEPT}"
            ) from None
        except ImportError as error:
            raise RunError(
                f"a Dask worker lacks a package: {error}.\n  Install there what is installed here. {_KEPT}"
            ) from None
        except (CancelledError, OSError, distributed.client.ClosedClientError):
            raise RunError(f"the Dask scheduler at {self.address} was lost.\n  {_KEPT}") from None

    def close(self) -> None:
        if self.client.status == "running":
            with suppress(
                OSError, RuntimeError, CancelledError
            ):  # a cluster that is lost has nothing to stop
                self.client.run(stop_simulators, on_error="ignore", callback_timeout=10)
        self.client.close()

    def _run(self, job: Job, units: Sequence[int], deliver: Deliver) -> None:
        import distributed

        if not self.client.nthreads():
            self.note("The scheduler has no workers yet. Waiting for one to join.")
        token = uuid.uuid4().hex
        with warnings.catch_warnings():
            # As a task, unlike scattered data, the job survives the loss of the worker that holds it.
            warnings.filterwarnings("ignore", "Sending large graph")
            packed = self.client.submit(bytes, job.packed(), key=f"job-{token}")
        keys = [f"unit-{token}-{unit}" for unit in units]
        futures = self.client.map(
            _perform, units, key=keys, token=token, packed=packed, wanted=version("dynspec")
        )
        finished = distributed.as_completed(futures, loop=self.client.loop, with_results=True)
        del futures  # so that the cluster forgets each result once it is here
        for _, answer in finished:
            if isinstance(answer, BaseException):
                raise answer
            deliver(*answer)


def _perform(unit: int, token: str, packed: bytes, wanted: str) -> tuple[int, str]:
    if version("dynspec") != wanted:
        raise RunError(f"a Dask worker has dynspec {version('dynspec')}.\n  Install {wanted} there. {_KEPT}")
    receive(token, packed)
    return unit, perform_received(unit)
