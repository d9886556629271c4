from lorewright.queue import dispatch, leases
from tests.support.hosting.stepping import stepping


def test_jobs_that_only_wait_to_save_do_not_keep_a_catchup_from_starting(tmp_path, model):
    with stepping(tmp_path) as api:
        api.use(model, max_concurrency=10)
        for chat in map(str, range(10)):
            api.put_chat(2, chat)
            job = api.submit("memory", chat)
            with api.write() as tx:
                dispatch.free_slot(tx, leases.claim(tx, job["id"], "a worker", 60))
        api.put_chat(4)
        assert api.job(api.submit("catchup", interval=2))["stage"] == "waiting_for_worker"
