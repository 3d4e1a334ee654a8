"""Batches that are submitted, polled and downloaded."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct

from titra_service.batch import formats
from titra_service.batch.jobs import submit
from titra_service.batch.results import rendered
from titra_service.messages import BatchRequest, BatchResponse, ModelVersion, Time
from titra_service.openapi import described
from titra_service.problems import Refusal
from titra_service.routes.scoring import BATCH_EXAMPLES, Key
from titra_service.store import jobs
from titra_service.web import Name, Running, Scorer, Version, chunks_of, reply

router = APIRouter(prefix="/v1", tags=["jobs"])


class Job(Struct):
    job_id: str
    submitted: Time
    model: ModelVersion
    status: Annotated[str, Meta(description="queued, running, done or failed.")]
    done: Annotated[int, Meta(description="Items that have a result so far.")]
    errors: Annotated[int, Meta(description="Results that are errors.")]
    problem: Annotated[str | None, Meta(description="Why the whole job failed.")]


async def _own_job(service: Running, caller: Scorer, job_id: str) -> jobs.Row:
    return await service.database.reading(jobs.find, job_id, caller.only_own())


OwnJob = Annotated[jobs.Row, Depends(_own_job)]


@router.post(
    "/models/{name}/jobs",
    **described(
        "submit_job",
        Job,
        BatchRequest,
        status=202,
        errors=[409],
        examples=BATCH_EXAMPLES,
        takes=formats.OTHERS,
    ),
)
async def submit_job(
    request: Request,
    service: Running,
    caller: Scorer,
    name: Name,
    version: Version = None,
    key: Key = None,
) -> Response:
    """Store a batch to be scored in the background. Needs the `score` scope."""
    bundle = (await service.model(name, version)).bundle
    job_id = await submit(
        service,
        chunks_of(request, service.settings.max_job_bytes),
        caller=caller.name,
        model=bundle.name,
        version=bundle.version,
        media_type=formats.format_sent(request.headers.get("content-type")),
        idempotency_key=key or None,
    )
    response = reply(_shown(await service.database.reading(jobs.find, job_id)), 202)
    response.headers["location"] = f"/v1/jobs/{job_id}"
    return response


@router.get("/jobs/{job_id}", **described("get_job", Job))
async def get_job(job: OwnJob) -> Response:
    """How far a job has come. Without the `audit` scope, a key finds only its own jobs."""
    return reply(_shown(job))


@router.get(
    "/jobs/{job_id}/results",
    **described("get_job_results", BatchResponse, errors=[409], gives=formats.OTHERS),
)
async def get_job_results(request: Request, service: Running, job: OwnJob) -> Response:
    """A finished job's results, in the format of its input unless `Accept` names another."""
    if job.status != "done":
        raise Refusal(
            409, f"The job failed. {job.problem}" if job.problem else "The job is not done."
        )
    form = formats.format_wanted(request.headers.get("accept"), job.media_type)
    parts = jobs.parts(service.database, job.id, "result")
    return StreamingResponse(rendered(parts, form), media_type=form)


@router.delete("/jobs/{job_id}", **described("delete_job", status=204))
async def delete_job(service: Running, job: OwnJob) -> Response:
    """Stop a job and delete its input and results. Its decisions stay in the audit store."""
    await service.database.writing(jobs.delete, job.id)
    return Response(status_code=204)


def _shown(job: jobs.Row) -> Job:
    model = ModelVersion(job.model, job.version)
    return Job(job.id, job.time, model, job.status, job.done, job.errors, job.problem)
