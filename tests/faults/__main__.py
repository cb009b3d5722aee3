"""`python -m tests.faults [SCENARIO...]`: the long run. Exits with 1 if a guarantee is missed."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import click

from callproof_cli.terminal import print_table
from tests.faults import scenarios
from tests.faults.runner import COLUMNS, run_scenario
from tests.support.servers import missing_tools

# Longest first. Mostly they wait, so two can run at once.
_SHARING = (
    scenarios.kills,
    scenarios.bad_disk,
    scenarios.broker_restart,
    scenarios.leader_loss,
    scenarios.clickhouse_refuses,
    scenarios.membership,
    scenarios.registry_down,
    scenarios.bad_records,
    scenarios.sasl_over_tls,
)
# It measures a delay.
_ALONE = (scenarios.giant_conversation,)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([s.__name__ for s in _SHARING + _ALONE]))
@click.option("--seed", default=0, help="Of the traffic and of the moments chosen.")
def main(names, seed):
    if missing := missing_tools():
        raise click.ClickException(f"real Apache Kafka needs {' and '.join(missing)} on PATH")
    rows = []
    for group, at_once in ((_SHARING, 2), (_ALONE, 1)):
        chosen = [each for each in group if not names or each.__name__ in names]
        # A process each: chDB opens one folder at a time.
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(at_once, spawn, max_tasks_per_child=1) as pool:
            rows += pool.map(run_scenario, chosen, [seed] * len(chosen))
    print_table(COLUMNS, rows, title="Faults")
    sys.exit(any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    main()
