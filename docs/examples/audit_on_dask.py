"""Audit a log on a Dask cluster. For a real one, give `Client` the scheduler's address."""

from pathlib import Path

from distributed import Client, LocalCluster
from warehouse import box  # Each worker imports it by this name.

from argguard.testing import audit

LOG = Path(__file__).with_name("calls.jsonl")

if __name__ == "__main__":
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",  # The scheduler's status routes listen here even so.
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        report = audit(LOG, box, executor=client.get_executor(pure=False))
    print(f"{report.calls} calls, {report.accepted_rate:.0%} accepted")
    assert report == audit(LOG, box)
