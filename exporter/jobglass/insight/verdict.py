"""One job's verdict, whatever its state."""

from jobglass.insight import evidence, words
from jobglass.insight.advice import advise
from jobglass.insight.case import Case, Tone, Verdict, facts
from jobglass.insight.failure import diagnose
from jobglass.insight.waiting import explain_wait
from jobglass.model import State


def judge(case: Case) -> Verdict:
    job = case.job
    if job.state is State.PENDING:
        return explain_wait(case)
    if job.state in (State.RUNNING, State.COMPLETED):
        return advise(case)
    if job.state is State.FAILED or job.exit_reason:
        return diagnose(case)

    ran = job.start_time is not None and job.elapsed_seconds is not None
    when = (
        f"after running for {words.span(job.elapsed_seconds or 0)}" if ran else "before it started"
    )
    tone = Tone.INFO
    if job.state is State.SUSPENDED:
        tone = Tone.WARNING
        # No time is given, since some schedulers keep the run time going while it is suspended.
        text = (
            "It was suspended, by a person or to make way for other work. It keeps its "
            "memory, and carries on from the same point when it is resumed."
        )
    elif job.state is State.CANCELLED:
        text = f"It was cancelled {when}. No failure of the job or of the cluster was recorded."
    elif job.state is State.REQUEUED:
        text = f"This attempt was put back in the queue {when}. The next starts from the beginning."
    else:
        tone = Tone.WARNING
        text = (
            "It left the queue, and how it ended was not recorded. Its output may tell."
            if job.ended
            else "The scheduler reports a state that does not say whether it is running."
        )
    found = facts(
        ("Scheduler says", evidence.scheduler_says(case, job.native_state)),
        ("Message", job.message),
        ("CPU", evidence.cpu_use(job)),
        ("Memory", evidence.memory_use(job)),
        ("Time", evidence.time_use(job)),
        ("Attempts", evidence.other_attempts(case)),
    )
    return Verdict(job.state.capitalize(), text, tone, found)
