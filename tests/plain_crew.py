"""A launch's workers without Ray: one real job after another, in this process."""

from functools import partial

from asqp.tasks import training as worker
from asqp.tasks.attempt import DIED, attempt
from asqp.tasks.task import TaskContext


class Killed(BaseException):
    """Ends a job as the death of its process would."""


class PlainCrew:
    #: Called with the job and the share of its training after each update. It may raise.
    after_step = staticmethod(lambda job, share: None)

    def __init__(self, store, logs, hardware, address, brake, display, board):
        self._place, self._brake = TaskContext(workdir=store.workdir, logs=logs, threads=1, gpu=False), brake

    def score(self, runs, preparation, placement):
        for scoring in preparation.scorings(runs):
            attempt(partial(worker.run_scoring, scoring, self._place), self._place, "orders.log")

    def train(self, dispatcher, placement):
        while not dispatcher.tick(None) and (job := dispatcher.next_job()):
            key, place = job.training_key, self._place.model_copy(update={"deadline": self._brake.deadline})
            dispatcher.placed(key, "here")
            work = partial(worker.run_job, job, place, partial(self.after_step, job), partial(dispatcher.noted, key))
            try:
                outcome = attempt(work, place, f"{key}.log")
            except Killed:
                dispatcher.ended(key, DIED)
            else:
                dispatcher.concluded(key, outcome)
                dispatcher.ended(key, outcome.error)

    def close(self):
        pass
