"""`callproof erase`."""

import click

from callproof_cli.errors import BadInputError
from callproof_cli.masking import masker_options
from callproof_cli.storage import clickhouse_options, connected
from callproof_cli.terminal import print_table
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema, erase
from callproof_formats.masking import Masker


@click.command()
# No variables for these two: one left in a shell must not erase anything.
@click.option("--conversation", "conversations", multiple=True, help="Its id. May be repeated.")
@click.option("--subject", "subjects", multiple=True, help="A `subject` label. May be repeated.")
@masker_options
@clickhouse_options
def command(
    conversations: tuple[str, ...],
    subjects: tuple[str, ...],
    masker: Masker,
    clickhouse: ClickHouseSettings,
) -> None:
    """Erase conversations, or all of a subject's conversations, from ClickHouse for good.

    The sink never stores them again. Kafka keeps its copy until the topics' retention ends.
    """
    if not conversations and not subjects:
        raise BadInputError("name a --conversation or a --subject")

    def as_stored(names: tuple[str, ...]) -> set[str]:
        # Agents replace an id such as an e-mail address with its digest. Other producers may not.
        return {*names, *map(masker.identifier, names)}

    with connected(clickhouse) as client:
        check_schema(client)
        try:
            erased = erase(
                client, conversations=as_stored(conversations), subjects=as_stored(subjects)
            )
        except ValueError as error:
            raise BadInputError(str(error)) from error
    print_table(
        ("Table", "Rows deleted"),
        erased.rows.items(),
        title=f"Conversations erased: {erased.conversations}",
    )
    if not any(erased.rows.values()):
        click.echo(
            "Nothing was stored. Check the spelling, and the agents' --digest-key.", err=True
        )
