"""Ask for a thread to be worked on. A job carries no work of its own: the tables are the truth."""

from procrastinate import PsycopgConnector
from procrastinate.jobs import DEFAULT_QUEUE, Job
from procrastinate.manager import JobManager

from graph.thread.postgres import Connection

TASK_NAME = "work_through_thread"

# Never opened: a job is always deferred on the caller's connection, in the caller's transaction.
_jobs = JobManager(PsycopgConnector())


async def wake(conn: Connection, thread_id: str, *, priority: int = 0) -> None:
    job = Job(
        queue=DEFAULT_QUEUE,
        task_name=TASK_NAME,
        task_kwargs={"thread_id": thread_id},
        lock=thread_id,
        queueing_lock=None,
        priority=priority,
    )
    await _jobs.defer_job_async(job, connection=conn)
