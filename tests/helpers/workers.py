from opencda_marl.runs.sweep.worker import PackedJob, WorkerReporter, attempt


class InThisProcess:
    """A sweep's workers, without the seconds that it takes to start a process for each run."""

    interrupt_at = None

    def __init__(self, capacity):
        self.capacity, self.jobs = 1, []

    def start(self, job):
        if job.name == self.interrupt_at:
            raise KeyboardInterrupt
        self.jobs.append(job)

    def messages(self):
        job, notes = self.jobs.pop(), []
        outcome = attempt(PackedJob.of(job), WorkerReporter(notes.append))
        return [(job, message) for message in (*notes, outcome)]

    def close(self):
        pass
