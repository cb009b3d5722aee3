"""One of most faults, in one seeded run. `make faults` has the rest, and many more of each."""

from tests.faults import faults
from tests.faults.pipeline import Pipeline


def test_faults_change_no_row_and_page_nobody(kafka, tmp_path):
    with Pipeline(kafka, tmp_path, seed=1, rate=150) as pipeline:
        worker, sink = pipeline.start_worker(), pipeline.start_sink()
        faults.send_bad_records(pipeline)
        faults.kill_worker(pipeline, worker, in_a_checkpoint=True)
        faults.restart(sink)
        faults.kill_worker(pipeline, worker, in_a_checkpoint=False)
        faults.sleep_through_a_rebalance(pipeline, worker, pipeline.start_worker())
        outcome = pipeline.finish()
    assert outcome.misses == {}
    assert outcome.rows > 200
