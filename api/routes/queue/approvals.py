from pydantic import BaseModel, Field

from api.gate import CurrentWorkspace
from api.routes.queue.job_models import JobView, job_view
from api.wire import new_router
from lorewright.db.tables import JobState
from lorewright.queue import jobs
from lorewright.text.strings import Name
from worker.engine import commit

router = new_router("jobs")


class Approval(BaseModel, extra="forbid"):
    jobs: list[Name] = Field(min_length=1, max_length=5000, description="A parent stands for the drafts under it.")


class Approved(BaseModel):
    approved: list[JobView]
    conflicts: list[JobView] = Field(description="Still in review, each with its draft and its error.")


@router.post("/reviews/approve")
def approve_together(workspace: CurrentWorkspace, approval: Approval) -> Approved:
    """Approve the drafts that wait now, oldest first. A conflict holds back only its own draft."""
    with workspace.write() as tx:
        named = {member for job_id in approval.jobs for member in jobs.family(tx, jobs.get(tx, job_id))}
        drafts = sorted((job for job in named if job.state == JobState.NEEDS_REVIEW), key=lambda job: job.seq)
        for job in drafts:
            commit.approve(tx, job, None)
        return Approved(
            approved=[job_view(job) for job in drafts if job.state != JobState.NEEDS_REVIEW],
            conflicts=[job_view(job) for job in drafts if job.state == JobState.NEEDS_REVIEW],
        )
